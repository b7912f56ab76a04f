"""Multi-hop questions: one record leads to a visit, and the visit to the answer."""

from ehr_pipeline.questions.question import Solution
from ehr_pipeline.questions.template import Caveat, Parameters, Template
from ehr_pipeline.suites.ehr.lookups import ask, diagnosis, names, prescription, summary, visit
from ehr_pipeline.suites.ehr.templates import needs

_OF_THE_VISIT = Caveat(
    "Give the provider of that encounter, as the records name them.", "FROM providers WHERE name = id"
)

_DIAGNOSIS_SQL = """
        WITH first AS (SELECT id, encounter_id FROM conditions
                       WHERE patient_id = $patient_id AND concept = $condition ORDER BY start LIMIT 1)"""
_DIAGNOSIS_CYPHER = """
        MATCH (:Patient {id: $patient_id})-[r:HAS_CONDITION]->(:ConceptCondition {concept: $condition})
        WITH r.id AS first, r.encounter_id AS visit, r.start AS day ORDER BY day LIMIT 1"""
_PRESCRIPTION_SQL = """
        WITH first AS (SELECT id, encounter_id FROM medications
                       WHERE patient_id = $patient_id AND concept = $drug ORDER BY start LIMIT 1)"""
_PRESCRIPTION_CYPHER = """
        MATCH (:Patient {id: $patient_id})-[r:PRESCRIBED]->(:ConceptMedication {concept: $drug})
        WITH r.id AS first, r.encounter_id AS visit, r.start AS day ORDER BY day LIMIT 1"""


def _at_diagnosis(p: Parameters, scope: str) -> Solution:
    found = yield from diagnosis(p, p["condition"])
    return found and (yield from names(visit(found["first_encounter_id"], scope), scope))


DRUGS_AT_DIAGNOSIS = Template(
    name="drugs-at-diagnosis",
    form="list",
    wordings=(
        "Which medications were prescribed at the visit where {patient} was first diagnosed with {condition}?",
        "{patient} was diagnosed with {condition}. What was prescribed at the encounter of the first diagnosis?",
    ),
    needs=(needs.ENCOUNTERS, needs.CONDITIONS, needs.MEDICATIONS),
    caveats=(needs.EXACT_CODE, needs.FLUIDS, needs.REPORTED),
    gold="""
        SELECT d.patient_id, condition, list(description) AS answer, list(m.id) || [any_value(d.id)] AS ids
        FROM first_diagnoses d JOIN medications m USING (encounter_id)
        GROUP BY d.patient_id, condition HAVING fits(count(*)) AND count(doubt) = 0""",
    sql=f"""{_DIAGNOSIS_SQL}
        SELECT first.id, m.id, m.description AS answer FROM first JOIN medications m USING (encounter_id)""",
    cypher=f"""{_DIAGNOSIS_CYPHER}
        MATCH (:Patient {{id: $patient_id}})-[p:PRESCRIBED]->(m:ConceptMedication)
        WHERE p.encounter_id IS NOT NULL AND p.encounter_id = visit
        RETURN first, p.id, m.description AS answer""",
    tools=lambda p: _at_diagnosis(p, "medications"),
)


def _procedures_at_emergency(p: Parameters) -> Solution:
    last = (yield summary(p, "encounters"))["latest_by_class"]["emergency"]
    return (yield from names(ask("get_procedures", p, encounter_id=last["id"]), "procedures"))


PROCEDURES_AT_EMERGENCY = Template(
    name="procedures-at-emergency",
    form="list",
    wordings=(
        "Which procedures were performed at the most recent emergency visit of {patient}?",
        "At the last emergency encounter of {patient}, what procedures were done?",
    ),
    needs=(needs.EMERGENCIES, needs.PROCEDURES),
    gold="""
        SELECT v.patient_id, list(p.description) AS answer, list(p.id) || [any_value(v.id)] AS ids
        FROM last_visits v JOIN procedures p ON p.encounter_id = v.id
        WHERE encounter_class = 'emergency' AND whole(v.id) NOT NULL
        GROUP BY v.patient_id HAVING fits(count(*)) AND count(doubt) = 0""",
    sql="""
        SELECT id, encounter_id, description AS answer FROM procedures WHERE encounter_id = (
            SELECT id FROM encounters WHERE patient_id = $patient_id AND encounter_class = 'emergency'
            ORDER BY start DESC LIMIT 1)""",
    cypher="""
        MATCH (:Patient {id: $patient_id})-[:HAD_ENCOUNTER]->(e:Encounter {encounter_class: 'emergency'})
        WITH e.id AS visit, e.start AS day ORDER BY day DESC LIMIT 1
        MATCH (:Patient {id: $patient_id})-[u:UNDERWENT]->(p:ConceptProcedure)
        WHERE u.encounter_id IS NOT NULL AND u.encounter_id = visit
        RETURN u.id, visit, p.description AS answer""",
    tools=_procedures_at_emergency,
)


def _lab_at_prescription(p: Parameters) -> Solution:
    found = yield from prescription(p)
    labs = found and (yield ask("get_labs", p, code=p["lab"], encounter_id=found["first_encounter_id"]))["labs"]
    return labs[0]["value"] if labs else None


LAB_AT_PRESCRIPTION = Template(
    name="lab-at-prescription",
    form="number",
    wordings=(
        "What was the {lab} of {patient} at the visit where {drug} was first prescribed?",
        "At the encounter of the first prescription of {drug} to {patient}, what {lab} was recorded?",
    ),
    needs=(needs.ENCOUNTERS, needs.MEDICATIONS, needs.MEASUREMENTS),
    caveats=(needs.REPORTED,),
    gold="""
        SELECT f.patient_id, drug, lab, min(value) AS answer, [min(o.id), min(f.id)] AS ids
        FROM first_prescriptions f JOIN observations o USING (encounter_id) JOIN labs ON lab = o.code
        GROUP BY f.patient_id, drug, lab
        HAVING count(*) = 1 AND bool_and(
            o.doubt IS NULL AND in_unit(o.unit, labs.unit)
            AND (encounter_id || ' ' || lab) NOT IN (FROM measured_beside))""",
    sql=f"""{_PRESCRIPTION_SQL}
        SELECT first.id, o.id, o.value AS answer FROM first JOIN observations o USING (encounter_id)
        WHERE o.concept = $lab""",
    cypher=f"""{_PRESCRIPTION_CYPHER}
        MATCH (:Patient {{id: $patient_id}})-[m:MEASURED]->(:ConceptObservation {{concept: $lab}})
        WHERE m.encounter_id IS NOT NULL AND m.encounter_id = visit RETURN first, m.id, m.value AS answer""",
    tools=_lab_at_prescription,
)


def _who_diagnosed(p: Parameters) -> Solution:
    found = yield from diagnosis(p, p["condition"])
    return found and (yield visit(found["first_encounter_id"], "visit"))["provider"]["name"]


WHO_DIAGNOSED = Template(
    name="who-diagnosed",
    form="name",
    wordings=(
        "Which clinician first diagnosed {patient} with {condition}?",
        "Who was the provider at the visit where {condition} was first recorded for {patient}?",
    ),
    needs=(needs.CONDITIONS, needs.PROVIDERS),
    caveats=(needs.EXACT_CODE, _OF_THE_VISIT),
    gold="""
        SELECT f.patient_id, condition, d.name AS answer, [f.id, e.id] AS ids
        FROM first_diagnoses f JOIN encounters e ON e.id = f.encounter_id JOIN providers d ON d.id = provider_id""",
    sql=f"""{_DIAGNOSIS_SQL}
        SELECT first.id, e.id, d.name AS answer
        FROM first JOIN encounters e ON e.id = first.encounter_id JOIN providers d ON d.id = e.provider_id""",
    cypher=f"""{_DIAGNOSIS_CYPHER}
        MATCH (:Patient {{id: $patient_id}})-[:HAD_ENCOUNTER]->(e:Encounter)-[:TREATED_BY]->(d:Provider)
        WHERE e.id = visit RETURN first, visit, d.name AS answer""",
    tools=_who_diagnosed,
)


def _where_prescribed(p: Parameters) -> Solution:
    found = yield from prescription(p)
    return found and (yield visit(found["first_encounter_id"], "visit"))["organization"]["name"]


WHERE_PRESCRIBED = Template(
    name="where-prescribed",
    form="name",
    wordings=(
        "At which organization was {patient} first prescribed {drug}?",
        "Name the facility of the visit at which {drug} was first prescribed to {patient}.",
    ),
    needs=(needs.MEDICATIONS, needs.ORGANIZATIONS),
    caveats=(needs.REPORTED,),
    gold="""
        SELECT f.patient_id, drug, o.name AS answer, [f.id, e.id] AS ids
        FROM first_prescriptions f JOIN encounters e ON e.id = f.encounter_id
        JOIN organizations o ON o.id = organization_id""",
    sql=f"""{_PRESCRIPTION_SQL}
        SELECT first.id, e.id, o.name AS answer
        FROM first JOIN encounters e ON e.id = first.encounter_id JOIN organizations o ON o.id = e.organization_id""",
    cypher=f"""{_PRESCRIPTION_CYPHER}
        MATCH (:Patient {{id: $patient_id}})-[:HAD_ENCOUNTER]->(e:Encounter)-[:AT_ORGANIZATION]->(o:Organization)
        WHERE e.id = visit RETURN first, visit, o.name AS answer""",
    tools=_where_prescribed,
)


PROCEDURES_AT_DIAGNOSIS = Template(
    name="procedures-at-diagnosis",
    form="list",
    wordings=(
        "Which procedures were done at the visit where {patient} was first diagnosed with {condition}?",
        "List the procedures of the encounter at which {condition} was first recorded for {patient}.",
    ),
    needs=(needs.ENCOUNTERS, needs.CONDITIONS, needs.PROCEDURES),
    caveats=(needs.EXACT_CODE,),
    gold="""
        SELECT d.patient_id, condition, list(description) AS answer, list(p.id) || [any_value(d.id)] AS ids
        FROM first_diagnoses d JOIN procedures p USING (encounter_id)
        GROUP BY d.patient_id, condition HAVING count(*) <= 50 AND count(doubt) = 0""",
    sql=f"""{_DIAGNOSIS_SQL}
        SELECT first.id, p.id, p.description AS answer FROM first JOIN procedures p USING (encounter_id)""",
    cypher=f"""{_DIAGNOSIS_CYPHER}
        MATCH (:Patient {{id: $patient_id}})-[u:UNDERWENT]->(p:ConceptProcedure)
        WHERE u.encounter_id IS NOT NULL AND u.encounter_id = visit
        RETURN first, u.id, p.description AS answer""",
    tools=lambda p: _at_diagnosis(p, "procedures"),
)

TEMPLATES = (
    DRUGS_AT_DIAGNOSIS,
    PROCEDURES_AT_EMERGENCY,
    LAB_AT_PRESCRIPTION,
    WHO_DIAGNOSED,
    WHERE_PRESCRIBED,
    PROCEDURES_AT_DIAGNOSIS,
)
