"""Temporal questions: dates, durations, order and change."""

from ehr_pipeline.questions.question import Solution
from ehr_pipeline.questions.template import Parameters, Template
from ehr_pipeline.suites.ehr.lookups import ask, days, diagnosis, every, prescription, read
from ehr_pipeline.suites.ehr.templates import needs

LAB_TREND = Template(
    name="lab-trend",
    form="label",
    wordings=(
        "From the first to the latest measurement, how has the {lab} of {patient} changed?",
        "Compare the latest {lab} of {patient} with the earliest on record. Which way has it moved?",
    ),
    choices=("increased", "decreased"),
    needs=(needs.MEASUREMENTS,),
    gold="""
        SELECT patient_id, lab, if(l.value > f.value, 'increased', 'decreased') AS answer, f.ids || l.ids AS ids
        FROM latest l JOIN (FROM readings QUALIFY day = min(day) OVER (PARTITION BY patient_id, lab)) f
            USING (patient_id, lab)
        WHERE abs(l.value - f.value) > 0.05 * abs(f.value)""",
    sql="""
        WITH series AS (SELECT id, date, value FROM observations WHERE patient_id = $patient_id AND concept = $lab)
        SELECT a.id, b.id, CASE WHEN b.value > a.value THEN 'increased' ELSE 'decreased' END AS answer
        FROM series a, series b ORDER BY a.date, b.date DESC LIMIT 1""",
    cypher="""
        MATCH (:Patient {id: $patient_id})-[a:MEASURED]->(:ConceptObservation {concept: $lab})
        WITH a.id AS first, a.value AS earliest, a.date AS day ORDER BY day LIMIT 1
        MATCH (:Patient {id: $patient_id})-[b:MEASURED]->(:ConceptObservation {concept: $lab})
        RETURN first, b.id, CASE WHEN b.value > earliest THEN 'increased' ELSE 'decreased' END AS answer
        ORDER BY b.date DESC LIMIT 1""",
    tools=lambda p: read(ask("compare_observations", p, observation_code=p["lab"]), "direction"),
)


def _first_diagnosis(p: Parameters) -> Solution:
    found = yield from diagnosis(p, p["condition"])
    return found and found["first_start"]


FIRST_DIAGNOSIS = Template(
    name="first-diagnosis",
    form="date",
    wordings=(
        "When was {patient} first diagnosed with {condition}?",
        "On what date was {condition} first recorded for {patient}?",
        "Give the date of the earliest diagnosis of {condition} for {patient}.",
    ),
    needs=(needs.CONDITIONS,),
    caveats=(needs.EXACT_CODE, needs.BORROWED_DATES),
    gold="SELECT patient_id, condition, day AS answer, [id] AS ids FROM first_diagnoses",
    sql="""
        SELECT id, start AS answer FROM conditions
        WHERE patient_id = $patient_id AND concept = $condition ORDER BY start LIMIT 1""",
    cypher="""
        MATCH (:Patient {id: $patient_id})-[r:HAS_CONDITION]->(:ConceptCondition {concept: $condition})
        RETURN r.id, r.start AS answer ORDER BY answer LIMIT 1""",
    tools=_first_diagnosis,
)


def _first_prescription(p: Parameters) -> Solution:
    found = yield from prescription(p)
    return found and found["first_start"]


FIRST_PRESCRIPTION = Template(
    name="first-prescription",
    form="date",
    wordings=("When was {patient} first prescribed {drug}?", "On what date did {patient} first start {drug}?"),
    needs=(needs.MEDICATIONS,),
    caveats=(needs.REPORTED,),
    gold="SELECT patient_id, drug, day AS answer, [id] AS ids FROM first_prescriptions",
    sql="""
        SELECT id, start AS answer FROM medications
        WHERE patient_id = $patient_id AND concept = $drug ORDER BY start LIMIT 1""",
    cypher="""
        MATCH (:Patient {id: $patient_id})-[r:PRESCRIBED]->(:ConceptMedication {concept: $drug})
        RETURN r.id, r.start AS answer ORDER BY answer LIMIT 1""",
    tools=_first_prescription,
)


def _days_on_drug(p: Parameters) -> Solution:
    course = yield ask("get_medication_adherence", p, medication_code=p["drug"])
    return days(course["first_start"], course["last_stop"])


DAYS_ON_DRUG = Template(
    name="days-on-drug",
    form="count",
    wordings=("For how many days was {patient} on {drug}?", "How many days did {drug} last for {patient}?"),
    rule="Count from the date of the first start to the date of the last stop.",
    needs=(needs.MEDICATIONS,),
    gold="""
        SELECT patient_id, code AS drug, max(stop)::DATE - min(start)::DATE AS answer,
               [arg_min(id, (start, id)), arg_max(id, (stop, id))] AS ids
        FROM medications WHERE is_drug(description) AND description NOT ILIKE '%vaccine%'
        GROUP BY patient_id, code
        HAVING NOT bool_or(active) AND count(stop) = count(*) AND count(stop_precision) = 0
           AND bool_and(clear) AND answer >= 7
           AND sum(stop::DATE - start::DATE) >= 0.95 * answer  -- no long break, which would make it ambiguous""",
    sql="""
        SELECT array_agg(id), max(stop)::date - min(start)::date AS answer FROM medications
        WHERE patient_id = $patient_id AND concept = $drug""",
    cypher="""
        MATCH (:Patient {id: $patient_id})-[r:PRESCRIBED]->(:ConceptMedication {concept: $drug})
        WITH collect(r.id) AS ids, min(r.start) AS began, max(r.stop) AS ended
        RETURN ids, CAST(ended AS DATE) - CAST(began AS DATE) AS answer""",
    tools=_days_on_drug,
)


def _drugs_after_diagnosis(p: Parameters) -> Solution:
    found = yield from diagnosis(p, p["condition"])
    drugs = yield from every(ask("get_medications", p), "medications")
    if not found:
        return None
    return [d["description"] for d in drugs if 0 <= days(found["first_start"], d["first_start"]) <= 182]


DRUGS_AFTER_DIAGNOSIS = Template(
    name="drugs-after-diagnosis",
    form="list",
    wordings=(
        "Which medications did {patient} start within six months of first being diagnosed with {condition}?",
        "In the six months from the first diagnosis of {condition}, which new drugs was {patient} prescribed?",
    ),
    rule="Count a drug whose first ever prescription starts 0 to 182 days after the date of that diagnosis.",
    needs=(needs.CONDITIONS, needs.MEDICATIONS),
    caveats=(needs.EXACT_CODE, needs.BORROWED_DATES, needs.FLUIDS, needs.REPORTED),
    gold="""
        SELECT patient_id, condition, list(description) AS answer, list(m.id) || [any_value(d.id)] AS ids
        FROM first_diagnoses d
        JOIN (FROM medications QUALIFY row_number() OVER (PARTITION BY patient_id, code ORDER BY start, id) = 1) m
            USING (patient_id)
        WHERE m.start::DATE - d.day BETWEEN 0 AND 182
          AND patient_id NOT IN (SELECT patient_id FROM medications WHERE NOT dated)
        GROUP BY patient_id, condition HAVING bool_and(clear) AND fits(count(*))""",
    sql="""
        SELECT d.id, m.id, m.description AS answer
        FROM (SELECT id, start FROM conditions WHERE patient_id = $patient_id AND concept = $condition
              ORDER BY start LIMIT 1) d,
             (SELECT DISTINCT ON (concept) * FROM medications WHERE patient_id = $patient_id
              ORDER BY concept, start, id) m
        WHERE m.start::date - d.start BETWEEN 0 AND 182""",
    cypher="""
        MATCH (:Patient {id: $patient_id})-[d:HAS_CONDITION]->(:ConceptCondition {concept: $condition})
        WITH d.id AS first, d.start AS day ORDER BY day LIMIT 1
        MATCH (:Patient {id: $patient_id})-[r:PRESCRIBED]->(m:ConceptMedication)
        WITH first, day, m.concept AS drug, m.description AS answer, min(r.start) AS began, collect(r.id) AS ids
        WHERE CAST(began AS DATE) - day >= 0 AND CAST(began AS DATE) - day <= 182
        RETURN first, ids, answer""",
    tools=_drugs_after_diagnosis,
)


def _which_first(p: Parameters) -> Solution:
    events = {"event_a": f"condition: {p['condition']}", "event_b": f"condition: {p['condition2']}"}
    return (yield ask("get_temporal_relation", p, **events))["relation"]


WHICH_FIRST = Template(
    name="which-first",
    form="label",
    wordings=(
        "Was {patient} first diagnosed with {condition} before or after {condition2}?",
        "For {patient}, did the first record of {condition} come before or after that of {condition2}?",
    ),
    choices=("before", "after"),
    needs=(needs.CONDITIONS,),
    caveats=(needs.EXACT_CODE, needs.BORROWED_DATES),
    gold="""
        SELECT patient_id, a.condition, b.condition AS condition2, if(a.day < b.day, 'before', 'after') AS answer,
               [a.id, b.id] AS ids
        FROM first_diagnoses a JOIN first_diagnoses b USING (patient_id) WHERE abs(a.day - b.day) > 30
        QUALIFY row_number() OVER (PARTITION BY patient_id ORDER BY md5(a.id || b.id)) <= 5""",
    sql="""
        SELECT a.id, b.id, CASE WHEN a.start < b.start THEN 'before' ELSE 'after' END AS answer
        FROM conditions a JOIN conditions b USING (patient_id)
        WHERE patient_id = $patient_id AND a.concept = $condition AND b.concept = $condition2
        ORDER BY a.start, b.start LIMIT 1""",
    cypher="""
        MATCH (p:Patient {id: $patient_id})-[a:HAS_CONDITION]->(:ConceptCondition {concept: $condition}),
              (p)-[b:HAS_CONDITION]->(:ConceptCondition {concept: $condition2})
        RETURN a.id, b.id, CASE WHEN a.start < b.start THEN 'before' ELSE 'after' END AS answer
        ORDER BY a.start, b.start LIMIT 1""",
    tools=_which_first,
)


def _peak_in_year(p: Parameters) -> Solution:
    year = {"start_date": f"{p['year']}-01-01", "end_date": f"{p['year']}-12-31"}
    labs = yield from every(ask("get_labs", p, code=p["lab"], **year), "labs")
    return max((lab["value"] for lab in labs), default=None)


PEAK_IN_YEAR = Template(
    name="peak-in-year",
    form="number",
    wordings=(
        "What was the highest {lab} of {patient} in {year}?",
        "During {year}, what peak did the {lab} of {patient} reach?",
    ),
    needs=(needs.MEASUREMENTS,),
    gold="""
        SELECT patient_id, lab, year(day) AS year, max(value) AS answer, arg_max(ids, (value, day)) AS ids
        FROM readings GROUP BY patient_id, lab, year
        HAVING count(value) = count(*) AND max(value) > 1.12 * min(value)""",
    sql="""
        SELECT id, value AS answer FROM observations
        WHERE patient_id = $patient_id AND concept = $lab AND extract(year FROM date) = $year
        ORDER BY value DESC, date DESC LIMIT 1""",
    cypher="""
        MATCH (:Patient {id: $patient_id})-[m:MEASURED]->(:ConceptObservation {concept: $lab})
        WHERE date_part('year', m.date) = $year
        RETURN m.id, m.value AS answer ORDER BY answer DESC, m.date DESC LIMIT 1""",
    tools=_peak_in_year,
)

TEMPLATES = (
    LAB_TREND,
    FIRST_DIAGNOSIS,
    DAYS_ON_DRUG,
    DRUGS_AFTER_DIAGNOSIS,
    WHICH_FIRST,
    FIRST_PRESCRIPTION,
    PEAK_IN_YEAR,
)
