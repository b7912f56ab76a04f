"""Simple lookups: one fact from one patient's chart."""

from ehr_pipeline.questions.question import Form
from ehr_pipeline.questions.template import Need, Template
from ehr_pipeline.suites.ehr.lookups import ask, latest, names, read, summary
from ehr_pipeline.suites.ehr.templates import needs

ACTIVE = "Count what has no stop date, or one after {as_of}."


LATEST_LAB = Template(
    name="latest-lab",
    form="number",
    wordings=(
        "What is the most recent {lab} of {patient}?",
        "Give the latest recorded {lab} for {patient}.",
        "When {lab} was last measured for {patient}, what was the value?",
    ),
    needs=(needs.MEASUREMENTS,),
    gold="""
        SELECT patient_id, lab, value AS answer, ids FROM latest
        SEMI JOIN (FROM readings SELECT patient_id, lab GROUP BY ALL HAVING count(*) > 1) USING (patient_id, lab)""",
    sql="""
        SELECT id, value AS answer FROM observations
        WHERE patient_id = $patient_id AND concept = $lab ORDER BY date DESC LIMIT 1""",
    cypher="""
        MATCH (:Patient {id: $patient_id})-[m:MEASURED]->(:ConceptObservation {concept: $lab})
        RETURN m.id, m.value AS answer ORDER BY m.date DESC LIMIT 1""",
    tools=lambda p: latest(p, p["lab"]),
)


ACTIVE_DRUGS = Template(
    name="active-drugs",
    form="list",
    wordings=(
        "Which medications is {patient} currently taking?",
        "List the active prescriptions of {patient}.",
        "What is on the current medication list of {patient}?",
    ),
    rule=ACTIVE,
    needs=(needs.MEDICATIONS, needs.CURRENT_MEDICATIONS),
    caveats=(needs.ENDED, needs.FLUIDS),
    gold="SELECT patient_id, list(description) AS answer, list(id) AS ids FROM current_medications GROUP BY ALL",
    sql="""
        SELECT id, description AS answer FROM medications
        WHERE patient_id = $patient_id AND status = 'active'""",
    cypher="""
        MATCH (:Patient {id: $patient_id})-[r:PRESCRIBED]->(m:ConceptMedication)
        WHERE r.status = 'active'
        RETURN r.id, m.description AS answer""",
    tools=lambda p: names(ask("get_medications", p, active=True), "medications"),
)


ACTIVE_CONDITIONS = Template(
    name="active-conditions",
    form="list",
    wordings=(
        "Which conditions does {patient} currently have?",
        "List the unresolved diagnoses of {patient}.",
        "What is on the active problem list of {patient}?",
    ),
    rule=f"{ACTIVE} {needs.NO_FINDINGS}",
    needs=(needs.CONDITIONS, needs.CURRENT_CONDITIONS),
    caveats=(needs.NO_TAGS, needs.ENDED),
    gold="""
        SELECT patient_id, list(description) AS answer, list(id) AS ids
        FROM current_conditions WHERE clinical(description) GROUP BY ALL""",
    sql="""
        SELECT id, description AS answer FROM conditions
        WHERE patient_id = $patient_id AND status = 'active'
          AND description !~ '[(](finding|situation|person)[)]$'""",
    cypher="""
        MATCH (:Patient {id: $patient_id})-[r:HAS_CONDITION]->(c:ConceptCondition)
        WHERE r.status = 'active'
          AND NOT c.description =~ '.*[(](finding|situation|person)[)]'
        RETURN r.id, c.description AS answer""",
    tools=lambda p: names(ask("get_diagnoses", p, status="active"), "conditions"),
)


ALLERGIES = Template(
    name="allergies",
    form="list",
    wordings=("Which allergies have ever been recorded for {patient}?", "List every recorded allergy of {patient}."),
    needs=(needs.ALLERGIES,),
    gold="""
        SELECT patient_id, list(description) AS answer, list(id) AS ids FROM allergies
        GROUP BY ALL HAVING fits(count(*)) AND count(doubt) = 0""",
    sql="SELECT id, description AS answer FROM allergies WHERE patient_id = $patient_id",
    cypher="MATCH (:Patient {id: $patient_id})-[r:HAS_ALLERGY]->(a) RETURN r.id, a.description AS answer",
    tools=lambda p: names(summary(p, "allergies"), "allergies"),
)


USUAL_PROVIDER = Template(
    name="usual-provider",
    form="name",
    wordings=(
        "Which clinician has seen {patient} most often?",
        "Name the provider with the most encounters with {patient}.",
        "By number of visits, who is the usual clinician of {patient}?",
    ),
    needs=(needs.PROVIDERS,),
    gold="""
        SELECT patient_id, name AS answer, [provider_id] AS ids
        FROM (SELECT patient_id, provider_id, name, count(*) AS visits
              FROM encounters JOIN providers d ON d.id = provider_id GROUP BY ALL)
        QUALIFY count(*) OVER (PARTITION BY patient_id ORDER BY visits DESC) = 1
            AND count(*) OVER (PARTITION BY patient_id) > 1""",
    sql="""
        SELECT d.id, d.name AS answer FROM encounters e JOIN providers d ON d.id = e.provider_id
        WHERE e.patient_id = $patient_id GROUP BY d.id ORDER BY count(*) DESC LIMIT 1""",
    cypher="""
        MATCH (:Patient {id: $patient_id})-[:HAD_ENCOUNTER]->(:Encounter)-[:TREATED_BY]->(d:Provider)
        RETURN d.id, d.name AS answer, count(*) AS visits ORDER BY visits DESC LIMIT 1""",
    tools=lambda p: read(summary(p, "providers"), "providers", 0, "name"),
)


LAST_VISIT = Template(
    name="last-visit",
    form="date",
    wordings=(
        "On what date did the most recent {kind} encounter of {patient} start?",
        "Give the start date of the last {kind} encounter of {patient}.",
    ),
    needs=(needs.ENCOUNTERS,),
    gold="""
        SELECT patient_id, encounter_class AS kind, start AS answer, [id] AS ids
        FROM last_visits WHERE kind IN ('wellness', 'emergency', 'inpatient')""",
    sql="""
        SELECT id, start AS answer FROM encounters
        WHERE patient_id = $patient_id AND encounter_class = $kind ORDER BY start DESC LIMIT 1""",
    cypher="""
        MATCH (:Patient {id: $patient_id})-[:HAD_ENCOUNTER]->(e:Encounter {encounter_class: $kind})
        RETURN e.id, e.start AS answer ORDER BY answer DESC LIMIT 1""",
    tools=lambda p: read(summary(p, "encounters"), "latest_by_class", p["kind"], "start"),
)


def _demographic(column: str, form: Form, need: Need, *wordings: str) -> Template:
    return Template(
        name=column.replace("_", "-"),
        form=form,
        wordings=wordings,
        needs=(need,),
        gold=f"SELECT id AS patient_id, {column} AS answer, [id] AS ids FROM subjects",
        sql=f"SELECT id, {column} AS answer FROM patients WHERE id = $patient_id",
        cypher=f"MATCH (p:Patient {{id: $patient_id}}) RETURN p.id, p.{column} AS answer",
        tools=lambda p: read(summary(p, "demographics"), "patient", column),
    )


BIRTH_DATE = _demographic(
    "birth_date", "date", needs.BIRTH_DATES, "When was {patient} born?", "What is the date of birth of {patient}?"
)
CITY = _demographic(
    "city", "name", needs.CITIES, "In which city does {patient} live?", "What is the home city of {patient}?"
)

TEMPLATES = (LATEST_LAB, ACTIVE_DRUGS, ACTIVE_CONDITIONS, USUAL_PROVIDER, ALLERGIES, LAST_VISIT, BIRTH_DATE, CITY)
