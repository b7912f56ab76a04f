"""Conversations. A wording has a line for each turn, and only the last turn is scored."""

from ehr_pipeline.questions.template import Template
from ehr_pipeline.suites.clinic import fetches
from ehr_pipeline.suites.clinic.templates import stays
from ehr_pipeline.suites.clinic.templates.medications import LONG_TERM
from ehr_pipeline.suites.clinic.templates.results import SINGLE
from ehr_pipeline.suites.clinic.templates.rules import first_start

TEMPLATES = (
    Template(
        name="result-before",
        form="number",
        wordings=(
            "What was {patient}'s last {test}?\nAnd the one before that?",
            "What's {patient}'s latest {test}?\nWhat was it the time before?",
        ),
        plain="What was {patient}'s second most recent {test}?",
        gold=f"""
            SELECT patient_id, test, unit, value AS answer, [id] AS ids FROM recent WHERE {SINGLE}
            QUALIFY back = 2 AND value <> lag(value) OVER (PARTITION BY patient_id, test ORDER BY back)""",
        **fetches.RESULTS.then(lambda rows, p: rows[1]["value"]),
    ),
    Template(
        name="other-result-when",
        form="date",
        wordings=("What was {patient}'s last {test2}?\nAnd {his} {test}?\nWhen was that drawn?",),
        plain="On what date was {patient}'s {test} last measured?",
        gold="""
            SELECT patient_id, a.test, b.test AS test2, a.day AS answer, [a.id] AS ids
            FROM recent a JOIN recent b USING (patient_id, back)
            WHERE back = 1 AND a.day <> b.day AND (b.test, a.test) IN (
                ('creatinine', 'A1c'), ('A1c', 'LDL'), ('hemoglobin', 'INR'), ('white count', 'lactate'),
                ('creatinine', 'hemoglobin'))""",
        **fetches.RESULTS.then(lambda rows, p: rows[0]["date"]),
    ),
    Template(
        name="last-stay-length",
        form="count",
        wordings=(
            "When was {patient} last admitted?\nHow many days was {he} in for?",
            "When was {patient} last an inpatient?\nHow many nights did {he} stay?",
        ),
        plain="How many days lie between admission and discharge in {patient}'s latest inpatient encounter?",
        gold="""
            SELECT patient_id, discharged - admitted AS answer, [id] AS ids FROM admissions
            WHERE back = 1 AND answer > 0""",
        **fetches.STAYS.then(stays.length),
    ),
    Template(
        name="stay-before",
        form="name",
        wordings=("When was {patient} last admitted?\nAnd the time before that?\nWhat was that one for?",),
        plain="What is the recorded reason for {patient}'s second most recent inpatient encounter?",
        gold=f"""
            SELECT patient_id, reason AS answer, [id] AS ids FROM admissions
            QUALIFY back = 2 AND {stays.HAS_A_REASON}
                AND reason IS DISTINCT FROM lag(reason) OVER (PARTITION BY patient_id ORDER BY back)""",
        **fetches.STAYS.then(lambda rows, p: rows[1]["reason"]),
    ),
    Template(
        name="taking-since",
        form="date",
        wordings=("Is {patient} on {drug}?\nWhen was it first prescribed?",),
        plain="When was {patient} first prescribed {drug}?",
        gold=f"""
            SELECT patient_id, drug, min(start) AS answer, [arg_min(id, (start, id))] AS ids FROM orders
            WHERE {LONG_TERM} GROUP BY ALL
            HAVING count(DISTINCT code) = 1 AND bool_and(sure AND dated AND date_precision IS NULL)
               AND bool_or(id IN (SELECT id FROM taken))""",
        **fetches.ORDERS.then(first_start),
    ),
    Template(
        name="grew-then-susceptibility",
        form="label",
        choices=stays.SUSCEPTIBILITIES,
        wordings=("What grew in {patient}'s {site} on {day}?\nWas it sensitive or resistant to {antibiotic}?",),
        plain="Was the {organism} in {patient}'s {site} on {day} sensitive or resistant to {antibiotic}?",
        gold=f"SELECT * EXCLUDE (organisms), day AS since, day AS until FROM {stays.TESTED} WHERE organisms = 1",
        **fetches.CULTURES.then(stays.susceptibility),
    ),
)
