"""Questions whose chief obstacle is finding the patient: among namesakes, or under a former surname."""

from ehr_pipeline.suites.clinic.template import Template, each
from ehr_pipeline.suites.clinic.templates import parts

TEMPLATES = (
    Template(
        name="latest-result",
        category="patient",
        form="number",
        wordings=("What was the last {test} for {patient}, in {unit}?", "Latest {test} on {patient}, in {unit}?"),
        over=each(test=parts.TESTS),
        reads="test",
        gold="SELECT n, value AS answer, ids FROM asked JOIN latest USING (patient_id, test)",
        solve=lambda chart, p: chart.latest(p["test"]),
    ),
    Template(
        name="last-admission",
        category="patient",
        form="date",
        wordings=(
            "When was {patient} last admitted to a hospital?",
            "On what day did the last hospital stay of {patient} begin?",
        ),
        rule=parts.ONE_STAY,
        reads="stays",
        gold="""
            SELECT n, admitted AS answer, stay_ids AS ids
            FROM asked JOIN stays USING (patient_id) WHERE stay_place = 1""",
        solve=lambda chart, p: max((stay.start for stay in chart.stays()), default=None),
    ),
    Template(
        name="last-tested",
        category="patient",
        form="date",
        wordings=(
            "When was {test} last measured for {patient}?",
            "What is the date of the most recent {test} of {patient}?",
        ),
        over=each(test=(*parts.TESTS, "potassium")),
        reads="test",
        gold="SELECT n, day AS answer, ids FROM asked JOIN latest USING (patient_id, test)",
        solve=lambda chart, p: max((result.day for result in chart.results(p["test"])), default=None),
    ),
    Template(
        name="first-diagnosed",
        category="patient",
        form="date",
        wordings=("When was {patient} first diagnosed with {a_condition}?",),
        over=each(condition=("diabetes", "hypertension", "heart_failure", "afib", "copd", "sleep_apnea")),
        reads="condition",
        gold="""
            SELECT n, diagnosed AS answer, diagnosis_ids AS ids
            FROM asked JOIN diagnoses USING (patient_id, condition)""",
        solve=lambda chart, p: chart.diagnosed(p["condition"]),
    ),
)
