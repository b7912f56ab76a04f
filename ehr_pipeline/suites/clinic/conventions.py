"""What every contestant is told once, so that no question has to say it. The gold follows these conventions."""

CONVENTIONS = """\
The questions are a colleague's, who expects you to know these conventions.
- Patients are called by name, without any digits that the records add to it. If a name fits several patients, or a \
question assumes something that the chart does not show, the question is unanswerable.
- "Now" and "the past year" count from the day that you are told to take as today, never from the clock. Where \
dates are shifted, each patient has their own today, which is their as_of.
- A lab is the blood test, unless another specimen is named. Give a result in its recorded unit, a blood pressure as \
120/80, and a diagnosis, drug or organism by its name in the chart. An allergy entry that names no allergen, such as \
"Allergic disposition", may be given or left out.
- A drug means any of its products and brands. An order counts as given, and a dose is a single dose. A patient is on \
what is active now. Inpatient orders are not home medications, so where the chart has no others, those are unanswerable.
- An admission is an inpatient encounter, and its main diagnosis is its recorded reason. A stay's length in days is \
the date of leaving less the date of arriving.
- With diabetes an A1c is due every 6 months, and from 45 to 75 a colonoscopy is due every 10 years. What the chart \
does not show was not done. For CHA2DS2-VASc, coronary disease is vascular disease.
- A patient's notes, if there are any, may add to the other records or correct them.
- Counts of patients go by the coded records, and include those who have died unless they ask about now."""
