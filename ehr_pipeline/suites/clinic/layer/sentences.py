"""All that the layer's notes can say. The sentences are model-written, and no real note is among them."""

STATEMENTS = {
    "result": (
        "Outside results received: {thing} {value}, taken {when}.",
        "{He} brought a printout from another practice. It gives {thing} as {value}, measured {when}.",
        "While visiting family {he} was seen by a local doctor {when}, who found {thing} to be {value}.",
        "The visiting nurse's report lists {thing} of {value}, obtained {when}.",
        "Occupational health checked {thing} {when}. It came back at {value}.",
        "{thing} was {value} at the specialist's office {when}; this is not in our system.",
        "We had hoped for {thing} of {other}, but the outside check {when} showed {value}.",
        "A fax from the county clinic has {value} for {thing}, from a visit {when}.",
        "Urgent care got {value} for {thing} {when}. {His} partner's, the same day, was normal.",
        "{He} recalled {thing} as {other}. The outside report, from a check {when}, actually says {value}.",
    ),
    "corrected": (
        "Amended report: {thing} of {day} should read {value}.",
        "The {thing} filed for {day} was keyed in wrongly. The source sheet has {value}.",
        "On review of the {day} results, the right figure for {thing} is {value}, and not what the system shows.",
        "{thing} from {day} has been reissued as {value}, which supersedes the first figure.",
    ),
    "void": (
        "The {thing} filed for {day} belongs to someone else with a similar name.",
        "Please disregard {thing} of {day}; it was never measured and was entered by mistake.",
        "An audit traced the {day} {thing} to a labeling mix-up. It is not {his} result.",
        "{thing} shown under {day} is a test entry from the software upgrade, and no real measurement.",
    ),
    "started": (
        "The outside specialist put {him} on {thing}, first dose {when}.",
        "{He} has been taking {thing} since a visit elsewhere. The first dose was {when}.",
        "New to the list, from another prescriber: {thing}, begun {when}.",
        "After some hesitation over {thing}, {he} did begin it {when}, and takes it daily.",
        "The bag of bottles includes {thing}, which we did not prescribe. {He} began it {when}.",
        "{thing} was commenced {when} by the VA, and is to go on long term.",
        "{He} had refused {thing} at first. That changed {when}, and {he} has taken it every day since.",
        "A housemate's bottle of {thing}, I assumed. In fact it is {his} own, taken daily, and begun {when}.",
    ),
    "resumed": (
        "{He} went back on {thing} {when}.",
        "The break from {thing} is over; daily doses began again {when}.",
        "{thing} was reinstated {when}, and is going well.",
    ),
    "stopped": (
        "{He} came off the {thing} {when}.",
        "We went over the {thing}. {He} gave it up {when} because of the cost.",
        "The specialist discontinued the {thing} {when}; our list may not show this.",
        "No more {thing}: {he} quit it {when} and does not want to go back.",
        "The {thing} did not agree with {him}, and was dropped {when}.",
        "Though advised to continue the {thing}, {he} abandoned it {when}.",
        "{He} told the nurse that {he} still takes the {thing}. To me {he} owned up to quitting it {when}.",
        "{His} neighbor came off the {thing} long ago. {He} followed suit {when}.",
    ),
    "uncollected": (
        "The pharmacy says that the {thing} fill of {day} was never picked up.",
        "{thing} dispensed for {day} went back on the shelf, unclaimed.",
        "The {day} supply of {thing} was lost in the mail, so {he} never had it.",
    ),
    "diagnosed": (
        "Outside records show that {he} was diagnosed with {thing} {when}.",
        "A letter from another hospital confirms {thing}, diagnosed there {when}.",
        "There had been doubt about {thing}. The specialist settled it {when}: the diagnosis stands.",
        "While abroad {he} was found to have {thing}. The report, which I have read, dates this {when}.",
        "{His} previous doctor established {thing} {when}, and the papers bear that out.",
        "Workup elsewhere {when} left no doubt of {thing}.",
        "{He} denied ever having had {thing}. The outside papers prove otherwise: it was diagnosed {when}.",
        "The referral was meant to rule out {thing}. Instead it was confirmed {when}.",
    ),
    "refuted": (
        "The chart's mention of {thing} is mistaken. {He} has never had this.",
        "On second opinion, what was called {thing} was a misdiagnosis from the start.",
        "I went through the old papers on {thing}. The label was wrong, and should never have been applied.",
        "Coding review: {thing} was recorded against this patient in error.",
    ),
    "relative": (
        "{His} {who} was diagnosed with {thing} at {age}.",
        "Family: {thing} in {his} {who}, at age {age}.",
        "{He} worries about {thing}. {His} {who} was {age} when given that diagnosis.",
        "At {age}, {his} {who} was found to have {thing}.",
    ),
    "relative_of_no_age": (
        "{His} {who} had {thing}; nobody recalls at what age.",
        "There is {thing} in the family, namely {his} {who}, age at onset unknown.",
    ),
    "done": (
        "{He} had a {thing} at another center {when}.",
        "Report received of a {thing}, performed {when}.",
        "After two cancellations, the {thing} finally went ahead {when}.",
        "I asked about the {thing}. It was done privately {when}, and I have seen the report.",
    ),
    "admitted": (
        "{He} was an inpatient at another hospital from {day} to {until}.",
        "Outside summary: admitted {day}, home on {until}.",
        "{He} fell ill on a trip and was kept on a hospital ward from {day} until discharge on {until}.",
        "County General discharged {him} on {until}, having taken {him} in on {day}.",
        "{He} went into St Luke's on {day}, and was kept on the ward for {number} nights.",
        "Discharged on {until}, after {number} nights as an inpatient out of state.",
    ),
    "attended": (
        "{He} went to an outside ER {when}, and was sent home after a few hours.",
        "Seen {when} in the emergency department at County General; not admitted.",
        "An ambulance took {him} to another hospital's ED {when}. {He} was home the same day.",
    ),
    "allergic": (
        "{He} broke out in hives and wheezed after {thing}, and must avoid it from now on.",
        "New allergy, confirmed by the allergist: {thing}.",
        "Exposure to {thing} elsewhere ended in anaphylaxis. The alert list has not been updated.",
        "{thing} made {his} lips and tongue swell. This was a true hypersensitivity.",
    ),
    "delabelled": (
        "A supervised challenge with {thing} was uneventful, and the allergist has lifted the label.",
        "The {thing} alert is wrong. Formal testing shows that {he} is not allergic.",
        "The allergy clinic has cleared {him} for {thing}; the old warning no longer applies.",
    ),
    "also_filed": (
        "{He} was once registered a second time, under a former surname, as record {who}. Results there are {hers}.",
        "Some of {his} results went to a duplicate chart, {who}, which has not been merged.",
    ),
    "belongs_to": ("This is a duplicate registration under a former surname. The main chart is {who}.",),
}
"""For each kind of fact, the ways in which a note states it."""

LOOKALIKES = {
    "result": (
        "{His} partner's {thing} was {value} {when}, which has worried them both.",
        "At the talk {when} we agreed on a goal for {thing} of {value}.",
        "{thing} was to be checked elsewhere {when}, but {he} did not go. {He} guesses that it is about {value}.",
        "{He} brought a printout giving {thing} as {value}, measured {when}. The name on it is a neighbor's.",
        "A leaflet handed out {when} uses {thing} of {value} as its example.",
    ),
    "corrected": (
        "{He} thought that {thing} of {day} should read {value}. I checked, and the filed figure is right.",
        "A query whether {thing} from {day} was really {value} is closed, with no change to the result.",
    ),
    "started": (
        "The outside specialist offered {thing} {when}. {He} declined.",
        "{His} partner was put on {thing}, first dose {when}.",
        "{thing} was prescribed elsewhere {when}, but {he} never took a dose, and it was cancelled.",
        "{He} saw an advertisement for {thing} {when} and asked about it. Not indicated.",
        "The bag of bottles includes {thing}, begun {when}. It turns out to be a housemate's.",
        "Per the outside list, {thing} was begun {when}. That list is wrong, as {he} has never taken it.",
    ),
    "stopped": (
        "{He} thought {when} of giving up the {thing}, but has not missed a dose.",
        "The specialist considered {when} whether to discontinue the {thing}, and decided against it.",
        "{His} neighbor came off the {thing} {when}. I told {him} to carry on with {his} own, and {he} has.",
        "A plan made {when} to stop the {thing} for a procedure was never needed.",
        "Per the front desk, {he} quit the {thing} {when}. They misheard, and there has been no break.",
    ),
    "diagnosed": (
        "Workup elsewhere {when} ruled out {thing}.",
        "Asked {when}, {he} denied ever having had {thing}.",
        "There had been talk of {thing}. The specialist settled it {when}: nothing of the kind.",
        "A close friend was diagnosed with {thing} {when}, and {he} has been helping out.",
        "{He} read about {thing} {when} and feared the worst. Reassured, as there is no sign of it.",
        "An insurer's form of {day} asks about {thing}. Answered no.",
        "A letter says that {thing} was diagnosed {when}. Its author has since apologized for mixing up two patients.",
    ),
    "refuted": (
        "{He} wondered whether {thing} was recorded in error. It was not.",
        "A second opinion on {thing} found no misdiagnosis.",
    ),
    "relative": STATEMENTS["relative"],
    "done": (
        "A {thing} was booked at another center for {day}. {He} did not attend.",
        "{He} drove a friend to a {thing} {when}.",
        "The {thing} of {day} was called off before it began, as the equipment had failed.",
    ),
    "admitted": (
        "{His} partner was an inpatient at another hospital from {day} to {until}.",
        "An admission was planned from {day} to {until}, and then cancelled.",
        "{He} stayed at a hotel by the hospital from {day} to {until}, to be near a friend who was admitted.",
    ),
    "allergic": (
        "{His} partner broke out in hives after {thing}, so {he} asked about it.",
        "Asked about an allergy to {thing}, {he} has none.",
        "A rash was at first blamed on {thing}. It proved to be shingles.",
    ),
    "delabelled": ("A supervised challenge with {thing} was offered, to lift the label. {He} declined, so it stays.",),
}
"""The sentences that a hasty reader takes for each kind of fact. A `relative` is then one of `OTHER_KIN`."""

CLOSE_KIN = ("mother", "father", "sister", "brother")
OTHER_KIN = ("stepfather", "mother-in-law", "aunt", "cousin", "grandfather", "brother-in-law", "stepsister")

TITLES = ("Telephone encounter", "Progress note", "Chart review", "Care coordination", "Nurse note", "Addendum")

OPENINGS = (
    "Spoke with the patient for {number} minutes.",
    "Chart reviewed ahead of the next visit.",
    "Returned {his} call after {number} minutes.",
    "Message received through the portal.",
    "Routine check-in.",
    "{He} stopped by the front desk.",
    "Mail and faxes of the last {number} days reviewed.",
    "Call made at the family's request.",
)
SMALL_TALK = (
    "{He} walks about {number} minutes on most days.",
    "Sleep has been fair.",
    "Appetite is unchanged.",
    "Transport remains a difficulty.",
    "{He} has started going to a weekly choir.",
    "{He} stopped driving at night.",
    "The insurance card on file was out of date, and has been corrected.",
    "We talked about salt, portions and exercise.",
    "{He} asked for a letter for the housing office.",
    "No fever, cough or rash this week.",
    "{His} glasses were replaced {number} days ago.",
    "The parking permit form was signed.",
    "{He} admitted to skipping breakfast.",
    "Contact details were checked.",
)
CLOSINGS = (
    "Follow up in {number} days.",
    "{He} will call with any concern.",
    "Routed to the primary clinician.",
    "No other questions today.",
    "Reminder set for {number} days.",
)

PHRASES = (
    *(*CLOSE_KIN, *OTHER_KIN, *OPENINGS, *SMALL_TALK, *CLOSINGS),
    *(phrase for phrases in (*STATEMENTS.values(), *LOOKALIKES.values()) for phrase in phrases),
)
"""All the wording that this file gives to the text of a note."""
