"""Questions about a patient's history, about screening that is due, and about named scores."""

from ehr_pipeline.questions.question import Value
from ehr_pipeline.questions.template import NamedRows, Need, Parameters, Template
from ehr_pipeline.suites.clinic.fetches import ALLERGIES, DIAGNOSES, PROCEDURES, RESULTS
from ehr_pipeline.suites.clinic.templates.rules import YES_OR_NO, first_start, is_recorded, last_start, names, yes_or_no
from ehr_pipeline.suites.clinic.terms import RISK_FACTORS, TERMS
from ehr_pipeline.suites.ehr.lookups import days

NEVER_DIAGNOSED = """
    (SELECT id AS patient_id, condition FROM subjects, (SELECT DISTINCT condition FROM diagnoses WHERE sure)
     WHERE is_a(condition, 'chronic') AND condition_history IS NULL AND id IN (SELECT patient_id FROM conditions)
       AND (id, condition) NOT IN (SELECT (patient_id, term) FROM traces))"""

_IN_PRIMARY_CARE = """
    (SELECT id AS patient_id, as_of, age FROM subjects WHERE living AND id IN (
        SELECT patient_id FROM encounters WHERE encounter_class IN ('wellness', 'ambulatory', 'outpatient')))"""
_PRIMARY_CARE = Need(
    "the records have no outpatient visits, so screening may be done elsewhere", f"FROM {_IN_PRIMARY_CARE}"
)
_ADULTS = """
    (SELECT id AS patient_id, gender, as_of, coalesce(age, year(as_of) - birth_year) AS age FROM subjects
     WHERE living AND birth_precision IS NULL AND year(as_of) - birth_year > 18)"""
"""Where only the year of birth is known, the age may be one too high."""

HISTORY = (
    Template(
        name="has-history",
        form="label",
        choices=YES_OR_NO,
        wordings=(
            "Does {patient} have a history of {condition}?",
            "Has {patient} ever been diagnosed with {condition}?",
        ),
        gold=f"""
            SELECT patient_id, condition, 'yes' AS answer, [min(id)] AS ids FROM diagnoses
            WHERE sure AND is_a(condition, 'chronic') GROUP BY ALL
            UNION ALL SELECT *, 'no', [] FROM {NEVER_DIAGNOSED}""",
        **DIAGNOSES.then(is_recorded),
    ),
    Template(
        name="first-diagnosed",
        form="date",
        wordings=("When was {patient} first diagnosed with {condition}?",),
        gold="""
            SELECT patient_id, condition, min(start) AS answer, [arg_min(id, (start, id))] AS ids FROM diagnoses
            WHERE is_a(condition, 'chronic') GROUP BY ALL
            HAVING bool_and(dated AND date_precision IS NULL) AND min(start) = min(start) FILTER (sure)""",
        **DIAGNOSES.then(first_start),
    ),
    Template(
        name="allergies",
        form="list",
        wordings=("What is {patient} allergic to?", "What allergies do we have on file for {patient}?"),
        gold="""
            SELECT patient_id, list(description) AS answer, list(id) AS ids FROM allergies GROUP BY ALL
            HAVING bool_and(status = 'active' AND doubt IS NULL) AND bool_or(description NOT ILIKE 'allergic disp%')""",
        **ALLERGIES.then(names),
    ),
    Template(
        name="last-procedure",
        form="date",
        wordings=("When was {patient}'s last {procedure}?", "What's the date of {patient}'s most recent {procedure}?"),
        gold="""
            SELECT patient_id, procedure, max(start) AS answer, [arg_max(id, (start, id))] AS ids FROM done
            WHERE procedure <> 'stool test' GROUP BY ALL
            HAVING count(start) = count(*) AND max(start)::DATE = max(start::DATE) FILTER (sure)""",
        **PROCEDURES.then(last_start),
    ),
)


def _chads_vasc(rows: NamedRows, p: Parameters) -> Value:
    had = (name for name in RISK_FACTORS if any(TERMS[name].is_surely(row["description"]) for row in rows))
    return sum(RISK_FACTORS[name] for name in had) + (p["age"] >= 65) + (p["age"] >= 75) + (p["gender"] == "F")


def _ckd_epi(rows: NamedRows, p: Parameters) -> Value:
    kappa, alpha, factor = (0.7, -0.241, 1.012) if p["gender"] == "F" else (0.9, -0.302, 1.0)
    ratio = rows[0]["value"] / kappa
    return 142 * min(ratio, 1) ** alpha * max(ratio, 1) ** -1.2 * 0.9938 ** p["age"] * factor


SCORES = (
    Template(
        name="a1c-due",
        form="label",
        choices=YES_OR_NO,
        wordings=("{patient} has diabetes. Is {he} overdue for an {test}?",),
        needs=(_PRIMARY_CARE,),
        gold=f"""
            SELECT patient_id, test, if(as_of - day > 182, 'yes', 'no') AS answer, [id] AS ids
            FROM recent SEMI JOIN {_IN_PRIMARY_CARE} USING (patient_id)
            WHERE test = 'A1c' AND back = 1 AND abs(as_of - day - 182) > 10
              AND patient_id IN (SELECT patient_id FROM diagnoses WHERE condition = 'diabetes' AND sure)""",
        **RESULTS.then(lambda rows, p: yes_or_no(days(rows[0]["date"], p["as_of"]) > 182)),
    ),
    Template(
        name="colonoscopy-due",
        form="label",
        choices=YES_OR_NO,
        wordings=("Is {patient} overdue for a screening {procedure}?", "Is {patient} due for a {procedure}?"),
        needs=(_PRIMARY_CARE,),
        gold=f"""
            SELECT p.patient_id, 'colonoscopy' AS procedure,
                   if(max(start) > as_of - INTERVAL 10 YEAR, 'no', 'yes') AS answer, list(id) AS ids
            FROM {_IN_PRIMARY_CARE} p LEFT JOIN done d ON d.patient_id = p.patient_id AND d.procedure = 'colonoscopy'
            WHERE age BETWEEN 46 AND 74 AND EXISTS (FROM done WHERE procedure = 'colonoscopy' AND sure)
              AND p.patient_id NOT IN (SELECT patient_id FROM traces WHERE term IN ('colon disease', 'stool test')
                                       UNION SELECT patient_id FROM mentions WHERE term = 'colonoscopy')
            GROUP BY p.patient_id, as_of
            HAVING count(id) = 0 OR bool_and(sure) AND abs(as_of - max(start)::DATE - 3652) > 30""",
        **PROCEDURES.then(lambda rows, p: yes_or_no(not rows or days(rows[0]["start"], p["as_of"]) > 3652)),
    ),
    Template(
        name="chads-vasc",
        form="count",
        wordings=("{patient} has afib. What's {his} CHA2DS2-VASc?",),
        gold=f"""
            WITH factors AS (
                SELECT patient_id, map_extract_value(MAP {RISK_FACTORS}, condition) AS points, bool_or(sure) AS sure,
                       min(id) AS id
                FROM diagnoses WHERE points NOT NULL GROUP BY patient_id, condition)
            SELECT patient_id, age, 'stroke risk' AS condition, list(id) AS ids,
                   coalesce(sum(points), 0) + (age >= 65)::INT + (age >= 75)::INT + (gender = 'F')::INT AS answer
            FROM {_ADULTS} LEFT JOIN factors USING (patient_id)
            WHERE age NOT IN (65, 75)
              AND patient_id IN (SELECT patient_id FROM diagnoses WHERE condition = 'atrial fibrillation' AND sure)
            GROUP BY patient_id, age, gender HAVING bool_and(coalesce(sure, true))""",
        **DIAGNOSES.then(_chads_vasc),
    ),
    Template(
        name="ckd-epi",
        form="number",
        tolerance=1.5,
        wordings=("Work out {patient}'s eGFR from {his} last {test}, using CKD-EPI 2021.",),
        gold=f"""
            SELECT patient_id, age, test, 'mL/min' AS unit, [id] AS ids,
                   142 * least(ratio, 1) ** if(gender = 'F', -0.241, -0.302) * greatest(ratio, 1) ** -1.2
                   * 0.9938::DOUBLE ** age * if(gender = 'F', 1.012, 1) AS answer
            FROM (SELECT *, value / if(gender = 'F', 0.7, 0.9) AS ratio
                  FROM recent JOIN {_ADULTS} USING (patient_id, as_of))
            WHERE test = 'creatinine' AND back = 1 AND lower(unit) = 'mg/dl' AND value BETWEEN 0.5 AND 8
              AND as_of - day < 180""",
        **RESULTS.then(_ckd_epi),
    ),
)
