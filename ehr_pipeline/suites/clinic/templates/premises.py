"""Questions that rest on something which is not so, or that do not say whom they mean. Most have no answer."""

from ehr_pipeline.questions.template import Template
from ehr_pipeline.records.absence import INPATIENT_ONLY
from ehr_pipeline.suites.clinic import fetches
from ehr_pipeline.suites.clinic.templates.history import NEVER_DIAGNOSED
from ehr_pipeline.suites.clinic.templates.rules import first_start, last_value

_NAMESAKES = r"""
    (SELECT id AS patient_id, gender, birth_date, regexp_replace(last_name, '\d+$', '') AS surname FROM subjects
     WHERE first_name NOT NULL AND last_name NOT NULL QUALIFY count(*) OVER (PARTITION BY surname, gender) > 1)"""
_EVERYDAY = "test IN ('weight', 'LDL', 'A1c', 'hemoglobin')"

UNANSWERABLE = (
    Template(
        name="never-diagnosed",
        form="date",
        wordings=("When was {patient} first diagnosed with {condition}?",),
        gold=f"FROM {NEVER_DIAGNOSED}",
        **fetches.DIAGNOSES.then(first_start),
    ),
    Template(
        name="never-prescribed",
        form="date",
        wordings=("When did we first start {patient} on {drug}?",),
        gold="""
            FROM (SELECT DISTINCT patient_id FROM medications), (SELECT DISTINCT drug FROM orders WHERE sure)
            WHERE is_a(drug, 'drug') AND (patient_id, drug) NOT IN (SELECT (patient_id, term) FROM traces)""",
        **fetches.ORDERS.then(first_start),
    ),
    Template(
        name="home-medications",
        form="list",
        wordings=("What does {patient} take at home?",),
        gold=f"""
            SELECT id AS patient_id FROM subjects WHERE living AND medication_history = '{INPATIENT_ONLY}'
              AND id NOT IN (SELECT patient_id FROM conditions WHERE description ILIKE 'long%term%use%'
                             UNION SELECT patient_id FROM notes)""",
        **fetches.MEDICATION_HISTORY.then(
            lambda rows, p: None if {"medication_history": INPATIENT_ONLY} in rows else []
        ),
    ),
    Template(
        name="which-namesake",
        form="number",
        wordings=("What was {patient}'s last {test}?",),
        plain="What was {patient}'s last {test}? If several patients have this name, the question is unanswerable.",
        gold=f"""
            SELECT surname, gender, min(test) AS test, true AS is_ambiguous FROM (
                SELECT surname, gender, test FROM {_NAMESAKES} JOIN recent USING (patient_id)
                WHERE back = 1 AND {_EVERYDAY} AND patient_id IN (SELECT id FROM subjects WHERE living)
                GROUP BY ALL HAVING count(DISTINCT value) > 1)
            GROUP BY ALL""",
        **fetches.NAMESAKES.then(lambda rows, p: None if len(rows) > 1 else len(rows)),
    ),
)

NAMESAKE = Template(
    name="namesake",
    form="number",
    wordings=("What was the last {test} for {patient}?",),
    gold=f"""
        SELECT patient_id, surname, test, unit, value AS answer, [id] AS ids
        FROM (FROM {_NAMESAKES} WHERE birth_date NOT NULL QUALIFY count(*) OVER (PARTITION BY surname, birth_date) = 1)
        JOIN recent USING (patient_id) WHERE back = 1 AND {_EVERYDAY}""",
    **fetches.RESULTS.then(last_value),
)
