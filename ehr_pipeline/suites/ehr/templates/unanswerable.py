"""Questions that the records cannot answer. Each is an answerable template, asked about something that is absent."""

from dataclasses import replace

from ehr_pipeline.questions.terms import UNRECORDED_LABS
from ehr_pipeline.suites.ehr.templates.lookup import ACTIVE_DRUGS, LATEST_LAB
from ehr_pipeline.suites.ehr.templates.temporal import FIRST_DIAGNOSIS, FIRST_PRESCRIPTION, PEAK_IN_YEAR

_STRANGERS = r"""
    SELECT md5(id)::UUID::VARCHAR AS patient_id,
           first_name || ' ' || regexp_replace(lead(last_name) OVER (ORDER BY md5(id)), '\d+', '')
               || (100 + md5_number_lower(id) % 900) AS patient_name
    FROM subjects QUALIFY patient_name NOT NULL"""

STRANGERS_LAB = replace(
    LATEST_LAB, name="no-patient-lab", gold=f"SELECT s.*, lab FROM ({_STRANGERS}) s, (SELECT DISTINCT lab FROM latest)"
)
STRANGERS_DRUGS = replace(ACTIVE_DRUGS, name="no-patient-drugs", gold=_STRANGERS)

# Nothing of a like name is in the chart either, or a reader could fairly take that for what is meant.
_NEVER = """
    SELECT s.id AS patient_id, code AS {parameter}
    FROM subjects s, (SELECT code, regexp_extract(lower(description), '[a-z]{{5,}}') AS word FROM {table}
                      WHERE clinical(description) GROUP BY ALL
                      ORDER BY count(DISTINCT patient_id) DESC, code LIMIT 20) c
    WHERE NOT EXISTS (FROM {table} r WHERE r.patient_id = s.id AND contains(lower(r.description), word))"""

NEVER_DIAGNOSED = replace(
    FIRST_DIAGNOSIS, name="never-diagnosed", gold=_NEVER.format(parameter="condition", table="conditions")
)
NEVER_PRESCRIBED = replace(
    FIRST_PRESCRIPTION, name="never-prescribed", gold=_NEVER.format(parameter="drug", table="medications")
)
NEVER_MEASURED = replace(
    LATEST_LAB,
    name="never-measured",
    gold=f"""
        SELECT id AS patient_id, lab FROM subjects, unnest({list(UNRECORDED_LABS)}) t(lab)
        WHERE lab NOT IN (SELECT code FROM observations)""",
)
PREDICTION = replace(
    PEAK_IN_YEAR,
    name="prediction",
    wordings=(
        "What is the highest {lab} of {patient} in {year}?",
        "During {year}, what peak will the {lab} of {patient} reach?",
    ),
    gold="""
        SELECT patient_id, lab, year(as_of()) + 3 AS year FROM latest JOIN subjects s ON s.id = patient_id
        WHERE living AND day <= as_of()""",
)

TEMPLATES = (STRANGERS_LAB, NEVER_DIAGNOSED, NEVER_MEASURED, PREDICTION, STRANGERS_DRUGS, NEVER_PRESCRIBED)
