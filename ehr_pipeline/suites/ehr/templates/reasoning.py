"""Reasoning questions: facts from the chart, and a rule that the question states. The rules are not clinical advice."""

from bisect import bisect_right

from ehr_pipeline.questions.question import Solution
from ehr_pipeline.questions.template import Caveat, NamedRows, Parameters, Template
from ehr_pipeline.suites.ehr.lookups import ask, days, diagnosis, latest, names, prescription
from ehr_pipeline.suites.ehr.templates import needs
from ehr_pipeline.suites.ehr.templates.lookup import ACTIVE, ACTIVE_DRUGS, LATEST_LAB

_SYSTOLIC, _CHOLESTEROL, _BMI = "8480-6", "2093-3", "39156-5"
_MONITORED = ("4548-4", "18262-6", _SYSTOLIC)
_DIABETIC = """
    patient_id IN (SELECT patient_id FROM conditions WHERE code = 'SNOMED|44054006'
        OR regexp_matches(lower(description), '^(type (1|2|i|ii) diabetes|diabetes mellitus)'))"""
_BY_NAME = Caveat("Go by the products' names as they are recorded.", needs.EXACT_DRUG.query)


def _graded(name: str, lab: str, cuts: dict[str, float], top: str, who: str, rule: str, *wordings: str) -> Template:
    """A template whose label comes from a lab's latest value: the first of `cuts` that it is below, or else `top`.

    `who` is a SQL condition on the patients who can be asked about.
    """
    labels = (*cuts, top)

    def grade(value: float) -> str:
        return labels[bisect_right(list(cuts.values()), value)]

    def tools(p: Parameters) -> Solution:
        value = yield from latest(p, p["lab"])
        return None if value is None else grade(value)

    cases = " ".join(f"WHEN value < {cut} THEN '{label}'" for label, cut in cuts.items())
    return Template(
        name=name,
        form="label",
        wordings=wordings,
        rule=rule,
        choices=labels,
        needs=(needs.lab(lab),),
        gold=f"""
            SELECT patient_id, lab, CASE {cases} ELSE '{top}' END AS answer, ids
            FROM latest JOIN labs USING (lab) WHERE stands_for = '{lab}' AND {who}""",
        sql=LATEST_LAB.sql,
        cypher=LATEST_LAB.cypher,
        conclude=lambda rows, _: grade(rows[0]["answer"]),
        tools=tools,
    )


DIABETES_CONTROL = _graded(
    "diabetes-control",
    "4548-4",
    {"controlled": 7},
    "uncontrolled",
    _DIABETIC,
    "It is controlled if the latest {lab} is below 7%.",
    "Is the diabetes of {patient} under control?",
    "How would you class the glycemic control of {patient}?",
)
KIDNEY_STAGE = _graded(
    "kidney-stage",
    "33914-3",
    {"G5": 15, "G4": 30, "G3": 60, "G2": 90},
    "G1",
    "true",
    "Go by the latest {lab}: G1 from 90, G2 from 60, G3 from 30, G4 from 15, and G5 below 15.",
    "What is the kidney function stage of {patient}?",
    "Into which GFR category does {patient} fall?",
)
WEIGHT_CLASS = _graded(
    "weight-class",
    _BMI,
    {"underweight": 18.5, "normal": 25, "overweight": 30},
    "obese",
    "patient_id IN (SELECT id FROM subjects WHERE coalesce(age, year(as_of) - birth_year - 1) >= 20)",
    "Go by the latest {lab}: normal from 18.5, overweight from 25, and obese from 30.",
    "In which weight class is {patient}?",
    "How would you class the weight of {patient}?",
)

_LIMITS = {"lab": 130, "lab2": 200, "lab3": 30}


def _risk(rows: NamedRows, p: Parameters) -> str:
    values = {row["lab"]: row["value"] for row in rows}
    raised = sum(values[p[name]] >= limit for name, limit in _LIMITS.items())
    return ("low", "moderate", "high", "high")[raised]


def _cardiovascular_risk(p: Parameters) -> Solution:
    rows = []
    for name in _LIMITS:
        rows.append({"lab": p[name], "value": (yield from latest(p, p[name]))})
    return _risk(rows, p)


CARDIOVASCULAR_RISK = Template(
    name="cardiovascular-risk",
    form="label",
    wordings=("What is the cardiovascular risk of {patient}?", "Class {patient} by cardiovascular risk."),
    rule="Give a point for each latest value at or above its limit: {lab} 130, {lab2} 200, {lab3} 30. "
    "No point is low, one moderate, more high.",
    choices=("low", "moderate", "high"),
    needs=(needs.lab(_SYSTOLIC), needs.lab(_CHOLESTEROL), needs.lab(_BMI)),
    defaults=(("lab", f"LOINC|{_SYSTOLIC}"), ("lab2", f"LOINC|{_CHOLESTEROL}"), ("lab3", f"LOINC|{_BMI}")),
    gold=f"""
        SELECT patient_id, flatten(list(ids)) AS ids,
               any_value(labs.lab) FILTER (stands_for = '{_SYSTOLIC}') AS lab,
               any_value(labs.lab) FILTER (stands_for = '{_CHOLESTEROL}') AS lab2,
               any_value(labs.lab) FILTER (stands_for = '{_BMI}') AS lab3,
               CASE count_if(value >= high) WHEN 0 THEN 'low' WHEN 1 THEN 'moderate' ELSE 'high' END AS answer
        FROM latest JOIN labs USING (lab) WHERE stands_for IN {[_SYSTOLIC, _CHOLESTEROL, _BMI]}
        GROUP BY patient_id HAVING count(*) = 3""",
    sql="""
        SELECT DISTINCT ON (concept) id, concept AS lab, value FROM observations
        WHERE patient_id = $patient_id AND concept IN ($lab, $lab2, $lab3) ORDER BY concept, date DESC""",
    cypher="""
        MATCH (:Patient {id: $patient_id})-[m:MEASURED]->(c:ConceptObservation)
        WHERE c.concept IN [$lab, $lab2, $lab3]
        WITH c.concept AS lab, max(m.date) AS last
        MATCH (:Patient {id: $patient_id})-[n:MEASURED]->(d:ConceptObservation) WHERE d.concept = lab AND n.date = last
        RETURN n.id, lab, n.value AS value""",
    conclude=_risk,
    tools=_cardiovascular_risk,
)


def _interacts(drugs: list[str], p: Parameters) -> str:
    text = " ".join(drugs).lower()
    return "yes" if all(any(name in text for name in p[side].split(" or ")) for side in ("one", "other")) else "no"


def _interacting_drugs(p: Parameters) -> Solution:
    drugs = yield from names(ask("get_medications", p, active=True), "medications")
    return drugs and _interacts(drugs, p)


INTERACTING_DRUGS = Template(
    name="interacting-drugs",
    form="label",
    wordings=(
        "Is {patient} currently on an interacting pair of drugs?",
        "Do the active medications of {patient} include an interacting pair?",
    ),
    rule=f"Here a pair is a product with {{one}} together with a product with {{other}}. {ACTIVE}",
    choices=("yes", "no"),
    needs=(needs.MEDICATIONS, needs.CURRENT_MEDICATIONS),
    caveats=(needs.ENDED, _BY_NAME),
    gold="""
        SELECT patient_id, one, other, if(bool_or(is_other), 'yes', 'no') AS answer,
               list(id) FILTER (is_one OR is_other) AS ids
        FROM (SELECT id, patient_id, one, other,
                     regexp_matches(lower(description), replace(one, ' or ', '|')) AS is_one,
                     regexp_matches(lower(description), replace(other, ' or ', '|')) AS is_other
              FROM current_medications, (VALUES
                  ('warfarin or clopidogrel', 'aspirin or naproxen or ibuprofen'),
                  ('lisinopril or losartan', 'naproxen or ibuprofen'),
                  ('simvastatin', 'amlodipine or verapamil'),
                  ('digoxin', 'verapamil or amiodarone')) t(one, other))
        GROUP BY patient_id, one, other HAVING bool_or(is_one)""",
    sql=ACTIVE_DRUGS.sql,
    cypher=ACTIVE_DRUGS.cypher,
    conclude=lambda rows, p: _interacts([row["answer"] for row in rows], p),
    tools=_interacting_drugs,
)


def _gap(last: str, p: Parameters) -> str:
    return "overdue" if days(last, p["as_of"]) > 365 else "up to date"


def _care_gap(p: Parameters) -> Solution:
    return _gap((yield ask("get_labs", p, code=p["lab"], limit=1))["labs"][0]["date"], p)


CARE_GAP = Template(
    name="care-gap",
    form="label",
    wordings=(
        "Is {patient} overdue for a measurement of {lab}?",
        "Is there a gap in the monitoring of {lab} for {patient}?",
    ),
    rule="It is overdue if the latest one is more than 365 days before {as_of}.",
    choices=("overdue", "up to date"),
    needs=(needs.lab(*_MONITORED),),
    gold=f"""
        SELECT patient_id, lab, if(as_of - day > 365, 'overdue', 'up to date') AS answer, ids
        FROM latest JOIN labs USING (lab) JOIN subjects s ON s.id = patient_id
        WHERE living AND stands_for IN {list(_MONITORED)} AND abs(as_of - day - 365) > 7""",
    sql="""
        SELECT id, date FROM observations
        WHERE patient_id = $patient_id AND concept = $lab ORDER BY date DESC LIMIT 1""",
    cypher="""
        MATCH (:Patient {id: $patient_id})-[m:MEASURED]->(:ConceptObservation {concept: $lab})
        RETURN m.id, m.date AS date ORDER BY m.date DESC LIMIT 1""",
    conclude=lambda rows, p: _gap(rows[0]["date"], p),
    tools=_care_gap,
)


def _timeliness(p: Parameters) -> Solution:
    found, drug = (yield from diagnosis(p, p["condition"])), (yield from prescription(p))
    return found and drug and ("timely" if days(found["first_start"], drug["first_start"]) <= 30 else "delayed")


TIMELINESS = Template(
    name="timeliness",
    form="label",
    wordings=(
        "Was {drug} started promptly after {patient} was diagnosed with {condition}?",
        "How timely was the treatment of {condition} with {drug} for {patient}?",
    ),
    rule="It is timely if the first prescription started at most 30 days after the first diagnosis.",
    choices=("timely", "delayed"),
    needs=(needs.CONDITIONS, needs.REASONS),
    caveats=(needs.EXACT_CODE, needs.BORROWED_DATES, needs.REPORTED),
    gold="""
        SELECT d.patient_id, condition, drug, if(f.day - d.day <= 30, 'timely', 'delayed') AS answer,
               [d.id, f.id] AS ids
        FROM first_prescriptions f JOIN medications m USING (id)
        JOIN first_diagnoses d ON d.patient_id = f.patient_id AND condition = reason_code
        WHERE f.day >= d.day AND abs(f.day - d.day - 30) > 2""",
    sql="""
        SELECT c.id, m.id, CASE WHEN m.start::date - c.start <= 30 THEN 'timely' ELSE 'delayed' END AS answer
        FROM conditions c JOIN medications m USING (patient_id)
        WHERE patient_id = $patient_id AND c.concept = $condition AND m.concept = $drug
        ORDER BY c.start, m.start LIMIT 1""",
    cypher="""
        MATCH (p:Patient {id: $patient_id})-[c:HAS_CONDITION]->(:ConceptCondition {concept: $condition}),
              (p)-[m:PRESCRIBED]->(:ConceptMedication {concept: $drug})
        RETURN c.id, m.id, CASE WHEN CAST(m.start AS DATE) - c.start <= 30 THEN 'timely' ELSE 'delayed' END AS answer
        ORDER BY c.start, m.start LIMIT 1""",
    tools=_timeliness,
)

TEMPLATES = (DIABETES_CONTROL, KIDNEY_STAGE, CARDIOVASCULAR_RISK, INTERACTING_DRUGS, CARE_GAP, TIMELINESS, WEIGHT_CLASS)
