"""Questions that the records cannot answer. Each is an answerable template, asked about something that is absent."""

from dataclasses import replace

from ehr_pipeline.suites.ehr.templates.lookup import ACTIVE_DRUGS, LATEST_LAB
from ehr_pipeline.suites.ehr.templates.temporal import FIRST_DIAGNOSIS, FIRST_PRESCRIPTION, PEAK_IN_YEAR

STRANGERS_LAB = replace(
    LATEST_LAB, name="no-patient-lab", gold="SELECT s.*, lab FROM strangers s, (SELECT DISTINCT lab FROM latest)"
)
STRANGERS_DRUGS = replace(ACTIVE_DRUGS, name="no-patient-drugs", gold="FROM strangers")

# Nothing of a like name is in the chart either, or a reader could fairly take that for what is meant. A tag, a salt or
# the word "syndrome" makes no likeness, and a name's first long word does even if it is vague.
_NEVER = r"""
    WITH common AS (
        SELECT code, description AS name FROM {table}
        WHERE clinical(description) AND is_illness(code) AND is_drug(description) GROUP BY ALL
        ORDER BY count(DISTINCT patient_id) DESC, code LIMIT 20),
    similar_names AS MATERIALIZED (
        FROM common, (SELECT DISTINCT description FROM {table})
        WHERE alike(description, regexp_replace(name, '(?i)\(.*\)$|hydrochloride|sodium|syndrome', '', 'g'))
           OR contains(lower(description), regexp_extract(lower(name), '[a-z]{{5,}}')))
    SELECT s.id AS patient_id, code AS {parameter} FROM subjects s, common
    EXCEPT SELECT patient_id, n.code FROM {table} JOIN similar_names n USING (description)"""

NEVER_DIAGNOSED = replace(
    FIRST_DIAGNOSIS, name="never-diagnosed", gold=_NEVER.format(parameter="condition", table="conditions")
)
NEVER_PRESCRIBED = replace(
    FIRST_PRESCRIPTION, name="never-prescribed", gold=_NEVER.format(parameter="drug", table="medications")
)
NEVER_MEASURED = replace(LATEST_LAB, name="never-measured", gold="FROM unmeasured")
PREDICTION = replace(
    PEAK_IN_YEAR,
    name="prediction",
    wordings=(
        "What is the highest {lab} of {patient} in {year}?",
        "During {year}, what peak will the {lab} of {patient} reach?",
    ),
    gold="""
        SELECT patient_id, lab, year(as_of) + 3 AS year FROM latest JOIN subjects s ON s.id = patient_id
        WHERE living AND day <= as_of""",
)

TEMPLATES = (STRANGERS_LAB, NEVER_DIAGNOSED, NEVER_MEASURED, PREDICTION, STRANGERS_DRUGS, NEVER_PRESCRIBED)
