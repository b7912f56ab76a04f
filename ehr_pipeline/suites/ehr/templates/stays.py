"""Questions about hospital stays. A stay is named by the date on which it began, and shares no day with another."""

from typing import Literal

from ehr_pipeline.questions.question import Lookup, Solution
from ehr_pipeline.questions.template import NamedRows, Parameters, Template
from ehr_pipeline.suites.ehr.lookups import Row, ask, days, every, names, read, summary, visit
from ehr_pipeline.suites.ehr.templates import needs

_STAY = "A hospital stay is an inpatient encounter."

_STAY_SQL = """
        WITH stay AS (SELECT id, start, stop FROM encounters WHERE patient_id = $patient_id
                      AND encounter_class = 'inpatient' AND start::date = DATE $admitted)"""
_STAY_CYPHER = """
        MATCH (:Patient {id: $patient_id})-[:HAD_ENCOUNTER]->(s:Encounter {encounter_class: 'inpatient'})
        WHERE CAST(s.start AS DATE) = date($admitted)
        WITH s.id AS stay, CAST(s.start AS DATE) AS admitted, CAST(s.stop AS DATE) AS discharged"""


def _stay(p: Parameters) -> Lookup[tuple[Row | None, NamedRows]]:
    """The question's stay and all of the patient's encounters."""
    visits = yield from every(summary(p, "encounters"), "encounters")
    stays = [each for each in visits if each["encounter_class"] == "inpatient"]
    return next((each for each in stays if each["start"].startswith(p["admitted"])), None), visits


COUNT_STAYS = Template(
    name="count-stays",
    form="count",
    wordings=("How many hospital stays has {patient} had?", "How many times was {patient} admitted to hospital?"),
    rule=_STAY,
    needs=(needs.STAYS,),
    gold="""
        SELECT patient_id, count(*) AS answer, list(id) AS ids FROM encounters
        WHERE encounter_class = 'inpatient' AND patient_id NOT IN (FROM with_other_stays)
        GROUP BY patient_id HAVING bool_and(id IN (SELECT id FROM stays))""",
    sql="""
        SELECT array_agg(id), count(*) AS answer FROM encounters
        WHERE patient_id = $patient_id AND encounter_class = 'inpatient'""",
    cypher="""
        MATCH (:Patient {id: $patient_id})-[:HAD_ENCOUNTER]->(s:Encounter {encounter_class: 'inpatient'})
        RETURN collect(s.id), count(*) AS answer""",
    tools=lambda p: read(summary(p, "encounters"), "visits_by_class", "inpatient"),
)


def _stay_length(p: Parameters) -> Solution:
    stay, _ = yield from _stay(p)
    return stay and days(stay["start"], stay["stop"])


STAY_LENGTH = Template(
    name="stay-length",
    form="count",
    wordings=(
        "For how many days was {patient} in hospital on the stay that began on {admitted}?",
        "What was the length in days of the hospital stay of {patient} that began on {admitted}?",
    ),
    rule=f"{_STAY} Count from the date of admission to the date of discharge, so that one night is one day.",
    needs=(needs.STAYS,),
    gold="SELECT patient_id, admitted, discharged - admitted AS answer, [id] AS ids FROM stays",
    sql=f"{_STAY_SQL} SELECT id, stop::date - start::date AS answer FROM stay",
    cypher=f"{_STAY_CYPHER} RETURN stay, discharged - admitted AS answer",
    tools=_stay_length,
)


def _icu_days(p: Parameters) -> Solution:
    stay, visits = yield from _stay(p)
    for each in visits:
        if stay and each["encounter_class"] == "icu" and each.get("part_of") == stay["id"]:
            return days(each["start"], each["stop"])
    return None


ICU_DAYS = Template(
    name="icu-days",
    form="count",
    wordings=(
        "For how many days was {patient} in intensive care during the hospital stay that began on {admitted}?",
        "In the hospital stay of {patient} that began on {admitted}, how many days did the ICU stay last?",
    ),
    rule="Count from the date on which the ICU stay started to the date on which it ended.",
    needs=(needs.STAYS, needs.ICU_STAYS),
    gold="""
        SELECT s.patient_id, admitted, i.stop::DATE - i.start::DATE AS answer, [s.id, i.id] AS ids
        FROM stays s JOIN encounters i ON i.patient_id = s.patient_id AND i.encounter_class = 'icu'
             AND (i.part_of = s.id OR i.start::DATE BETWEEN admitted AND discharged)
        QUALIFY count(*) OVER (PARTITION BY s.id) = 1 AND i.part_of = s.id AND i.dated""",
    sql=f"""{_STAY_SQL}
        SELECT stay.id, i.id, i.stop::date - i.start::date AS answer FROM stay JOIN encounters i ON i.part_of = stay.id
        WHERE i.patient_id = $patient_id AND i.encounter_class = 'icu'""",
    cypher=f"""{_STAY_CYPHER}
        MATCH (:Patient {{id: $patient_id}})-[:HAD_ENCOUNTER]->(i:Encounter {{encounter_class: 'icu'}})
        WHERE i.part_of IS NOT NULL AND i.part_of = stay
        RETURN stay, i.id, CAST(i.stop AS DATE) - CAST(i.start AS DATE) AS answer""",
    tools=_icu_days,
)


def _readmitted(gaps: list[int]) -> str:
    return "yes" if any(1 <= gap <= 30 for gap in gaps) else "no"


def _readmission(p: Parameters) -> Solution:
    stay, visits = yield from _stay(p)
    stays = [each for each in visits if each["encounter_class"] == "inpatient"]
    return stay and _readmitted([days(stay["stop"], each["start"]) for each in stays])


READMISSION = Template(
    name="readmission",
    form="label",
    wordings=(
        "Do the records show that {patient} was readmitted within 30 days of the stay that began on {admitted}?",
        "After the hospital stay of {patient} that began on {admitted}, is there a 30-day readmission on record?",
    ),
    rule=f"{_STAY} A readmission is one that begins 1 to 30 days after the date of discharge.",
    choices=("yes", "no"),
    needs=(needs.STAYS,),
    gold="""
        SELECT s.patient_id, admitted, if(count(n.id) > 0, 'yes', 'no') AS answer, list(n.id) || [s.id] AS ids
        FROM stays s JOIN subjects p ON p.id = s.patient_id
        LEFT JOIN (FROM encounters WHERE encounter_class = 'inpatient') n
            ON n.patient_id = s.patient_id AND n.start::DATE - discharged BETWEEN 1 AND 30
        WHERE (living OR death_date > discharged) AND s.patient_id NOT IN (FROM with_other_stays)
        GROUP BY s.patient_id, admitted, s.id""",
    sql=f"""{_STAY_SQL}
        SELECT n.id, n.start::date - stay.stop::date AS gap FROM stay, encounters n
        WHERE n.patient_id = $patient_id AND n.encounter_class = 'inpatient' AND n.start >= stay.start
        ORDER BY n.start LIMIT 2""",
    cypher=f"""{_STAY_CYPHER}
        MATCH (:Patient {{id: $patient_id}})-[:HAD_ENCOUNTER]->(n:Encounter {{encounter_class: 'inpatient'}})
        WHERE CAST(n.start AS DATE) >= admitted
        RETURN n.id, CAST(n.start AS DATE) - discharged AS gap ORDER BY gap LIMIT 2""",
    conclude=lambda rows, _: _readmitted([row["gap"] for row in rows]),
    tools=_readmission,
)


def _value_in_stay(end: Literal["first", "last"]) -> Template:
    """The template for a lab's first or last value in a stay, asked where encounter and dates agree on it."""
    order = "ASC" if end == "first" else "DESC"

    def tools(p: Parameters) -> Solution:
        stay, _ = yield from _stay(p)
        if stay is None:
            return None
        found = yield ask("get_labs", p, code=p["lab"], start_date=stay["start"], end_date=stay["stop"], limit=1)
        return (found["earliest"] if end == "first" else found["labs"][0])["value"]

    return Template(
        name=f"{end}-value-in-stay",
        form="number",
        wordings=(
            f"What was the {end} {{lab}} of {{patient}} in the hospital stay that began on {{admitted}}?",
            f"During the hospital stay of {{patient}} that began on {{admitted}}, what was the {end} value of {{lab}}?",
        ),
        rule=_STAY,
        needs=(needs.STAYS, needs.MEASUREMENTS),
        gold=f"""
            SELECT s.patient_id, admitted, lab, value AS answer, [s.id, o.id] AS ids
            FROM stays s JOIN observations o ON o.patient_id = s.patient_id JOIN labs ON lab = o.code
            WHERE o.encounter_id = s.id OR o.date::DATE BETWEEN admitted AND discharged
            WINDOW series AS (PARTITION BY s.id, lab)
            QUALIFY count(*) OVER (PARTITION BY s.id, lab ORDER BY o.date {order}) = 1
                AND count(*) OVER series > 1 AND bool_and(o.dated) OVER series
                AND o.encounter_id = s.id AND o.date BETWEEN s.start AND s.stop AND in_unit(o.unit, labs.unit)
                AND o.doubt IS NULL""",
        sql=f"""{_STAY_SQL}
        SELECT stay.id, o.id, o.value AS answer FROM stay JOIN observations o ON o.encounter_id = stay.id
        WHERE o.concept = $lab ORDER BY o.date {order} LIMIT 1""",
        cypher=f"""{_STAY_CYPHER}
        MATCH (:Patient {{id: $patient_id}})-[m:MEASURED]->(:ConceptObservation {{concept: $lab}})
        WHERE m.encounter_id IS NOT NULL AND m.encounter_id = stay
        RETURN stay, m.id, m.value AS answer ORDER BY m.date {order} LIMIT 1""",
        tools=tools,
    )


FIRST_VALUE, LAST_VALUE = _value_in_stay("first"), _value_in_stay("last")


def _diagnoses_in_stay(p: Parameters) -> Solution:
    stay, _ = yield from _stay(p)
    return stay and (yield from names(visit(stay["id"], "conditions"), "conditions"))


DIAGNOSES_IN_STAY = Template(
    name="diagnoses-in-stay",
    form="list",
    wordings=(
        "Which conditions were recorded for {patient} at the hospital stay that began on {admitted}?",
        "List every diagnosis recorded at the hospital stay of {patient} that began on {admitted}.",
    ),
    rule=_STAY,
    needs=(needs.STAYS, needs.CONDITIONS),
    gold="""
        SELECT s.patient_id, admitted, list(description) AS answer, list(c.id) || [s.id] AS ids
        FROM stays s JOIN conditions c ON c.patient_id = s.patient_id
        WHERE c.encounter_id = s.id OR c.start BETWEEN admitted AND discharged
        GROUP BY s.patient_id, admitted, s.id
        HAVING bool_and(c.encounter_id IS NOT DISTINCT FROM s.id AND clinical(description) AND doubt IS NULL)
           AND fits(count(*))""",
    sql=f"""{_STAY_SQL}
        SELECT stay.id, c.id, c.description AS answer FROM stay JOIN conditions c ON c.encounter_id = stay.id""",
    cypher=f"""{_STAY_CYPHER}
        MATCH (:Patient {{id: $patient_id}})-[r:HAS_CONDITION]->(c:ConceptCondition)
        WHERE r.encounter_id IS NOT NULL AND r.encounter_id = stay
        RETURN stay, r.id, c.description AS answer""",
    tools=_diagnoses_in_stay,
)
