"""Cohort questions: counts, means and rankings over everyone in the tier, so their gold differs by tier."""

from ehr_pipeline.questions.question import Call, Solution
from ehr_pipeline.questions.template import Caveat, Parameters, Template
from ehr_pipeline.suites.ehr.lookups import Row, read
from ehr_pipeline.suites.ehr.templates import needs
from ehr_pipeline.tools.codes import concept_key

EVERYONE = "Include everyone in the records, living or dead, who ever met the criteria."
_LATEST = "Use each patient's latest numeric value; of several at one time, the one with the greatest record id."
_AGE = "Age is in whole years on {as_of}, or at death."
_TIES = "Rank by number of patients; a tie goes to the smaller code, compared as text."
_BORN = Caveat("Leave out patients with no date of birth.", "FROM people WHERE birth_date IS NULL")
_SURE = Caveat(
    "Pass over a value that is marked with a doubt.",
    "FROM observations JOIN labs ON lab = code WHERE doubt NOT NULL AND high NOT NULL",
)
_UNSURE = Caveat("A diagnosis that is unconfirmed counts too.", "FROM conditions WHERE doubt NOT NULL")
_PARTS = Caveat("An encounter that is part of another counts too.", "FROM encounters WHERE part_of NOT NULL")

_TOP_THREE_SQL = """
        GROUP BY code, concept, description
        ORDER BY count(DISTINCT patient_id) DESC, code COLLATE "C", concept COLLATE "C" LIMIT 3"""

_HAS = "SELECT patient_id FROM diagnosed WHERE condition = $condition"
_HAS_SQL = "SELECT patient_id FROM conditions WHERE concept = $condition"
_HAS_CYPHER = "MATCH (p:Patient)-[:HAS_CONDITION]->(:ConceptCondition {concept: $condition}) WITH DISTINCT p"
_COMMON = "(SELECT patient_id, condition FROM diagnosed SEMI JOIN common_conditions USING (condition))"

_AGED_SQL = """
        SELECT id FROM patients WHERE gender = $gender
        AND extract(year FROM age(coalesce(death_date, DATE $as_of), birth_date)) BETWEEN $age_min AND $age_max"""
_AGED_CYPHER = """
        MATCH (p:Patient {gender: $gender})
        WITH p, p.birth_date AS born, coalesce(p.death_date, date($as_of)) AS day
        WITH p, ((date_part('year', day) - date_part('year', born)) * 10000
                 + (date_part('month', day) - date_part('month', born)) * 100
                 + date_part('day', day) - date_part('day', born)) / 10000 AS age
        WHERE age >= $age_min AND age <= $age_max"""
_AGED = "SELECT id FROM people WHERE gender = $gender AND age BETWEEN $age_min AND $age_max"
_BANDS = (
    "people JOIN (VALUES (18, 49), (50, 64), (65, 79), (50, 99)) t(age_min, age_max) ON age BETWEEN age_min AND age_max"
)


def _count_conditions(name: str, names: tuple[str, ...], *wordings: str) -> Template:
    """A template that counts the patients who have every condition that the parameters in `names` hold."""

    def all_of(query: str) -> str:
        return " INTERSECT ".join(query.replace("$condition", f"${each}") for each in names)

    columns = ", ".join(f"t{n}.condition AS {each}" for n, each in enumerate(names))
    joins = "".join(
        f" JOIN {_COMMON} t{n} ON t{n}.patient_id = t0.patient_id AND t{n}.condition > t{n - 1}.condition"
        for n in range(1, len(names))
    )
    return Template(
        name=name,
        form="count",
        wordings=wordings,
        rule=EVERYONE,
        needs=(needs.CONDITIONS,),
        caveats=(_UNSURE, needs.EXACT_CODE),
        candidates=f"SELECT {columns} FROM {_COMMON} t0{joins} GROUP BY ALL HAVING count(*) >= 3",
        gold=f"SELECT count(*) AS answer, list(patient_id) AS ids FROM ({all_of(_HAS)})",
        sql=f"SELECT count(DISTINCT patient_id) AS answer FROM ({all_of(_HAS_SQL)}) cohort",
        cypher="\n".join(_HAS_CYPHER.replace("$condition", f"${each}") for each in names)
        + "\nRETURN count(*) AS answer",
        tools=lambda p: read(Call("count_cohort", {"conditions": [p[each] for each in names]}), "cohort_size"),
    )


COUNT_ONE = _count_conditions(
    "count-condition",
    ("condition",),
    "How many patients have been diagnosed with {condition}?",
    "What is the number of patients with a record of {condition}?",
)
COUNT_TWO = _count_conditions(
    "count-two-conditions",
    ("condition", "condition2"),
    "How many patients have had both {condition} and {condition2}?",
    "Among patients with {condition}, how many also have a record of {condition2}?",
)
COUNT_THREE = _count_conditions(
    "count-three-conditions",
    ("condition", "condition2", "condition3"),
    "How many patients have had all of {condition}, {condition2} and {condition3}?",
    "Count the patients with {condition} who also have records of both {condition2} and {condition3}.",
)


COUNT_DRUG = Template(
    name="count-drug",
    form="count",
    wordings=("How many patients have been prescribed {drug}?", "To how many different patients was {drug} given?"),
    rule=EVERYONE,
    needs=(needs.MEDICATIONS,),
    caveats=(needs.EXACT_DRUG, needs.ORDERS, needs.REPORTED),
    candidates="SELECT drug FROM prescribed WHERE is_drug(description) GROUP BY drug HAVING count(*) >= 3",
    gold="SELECT count(*) AS answer, list(patient_id) AS ids FROM prescribed WHERE drug = $drug",
    sql="SELECT count(DISTINCT patient_id) AS answer FROM medications WHERE concept = $drug",
    cypher="""
        MATCH (p:Patient)-[:PRESCRIBED]->(:ConceptMedication {concept: $drug}) RETURN count(DISTINCT p.id) AS answer""",
    tools=lambda p: read(Call("count_cohort", {"medications": [p["drug"]]}), "cohort_size"),
)

_LATEST_SQL = f"""
        FROM (SELECT DISTINCT ON (patient_id) value, unit FROM observations
              WHERE concept = $lab AND value IS NOT NULL AND date IS NOT NULL AND doubt IS NULL
                AND patient_id IN ({_HAS_SQL})
              ORDER BY patient_id, date DESC, id DESC) latest
        WHERE coalesce(unit, '') = $unit"""
# With WITH in place of UNWIND, Kuzu takes the aggregate that follows for a nested one.
_LATEST_CYPHER = f"""
        {_HAS_CYPHER}
        MATCH (p)-[m:MEASURED]->(:ConceptObservation {{concept: $lab}})
        WHERE m.value IS NOT NULL AND m.date IS NOT NULL AND m.doubt IS NULL
        WITH p.id AS patient, max(concat(CAST(m.date AS STRING), ' |', m.id, '|', CAST(m.value AS STRING), '|',
                                         coalesce(m.unit, ''))) AS latest
        WHERE ends_with(latest, concat('|', $unit))
        UNWIND [CAST(split_part(latest, '|', 3) AS DOUBLE)] AS value"""
_MEASURED = f"FROM {_COMMON} JOIN latest USING (patient_id) JOIN labs USING (lab)"
_ONE_UNIT = "count(*) >= 3 AND bool_and(in_unit(latest.unit, labs.unit))"


def _is_in_unit(reply: Row, p: Parameters) -> bool:
    """Whether a tool took the values in the question's unit. It takes the commonest, which may be another."""
    return list(reply["units"]) == [p["unit"]]


def _mean_lab(p: Parameters) -> Solution:
    arguments = {"condition": p["condition"], "observation_code": p["lab"]}
    found = yield Call("aggregate_observation_for_cohort", arguments)
    return found["value"] if _is_in_unit(found, p) else None


MEAN_LAB = Template(
    name="mean-latest-lab",
    form="number",
    wordings=(
        "What is the mean latest {lab} of patients with {condition}?",
        "Among patients diagnosed with {condition}, what is the average of their most recent {lab}?",
    ),
    rule=f"{EVERYONE} {_LATEST}",
    needs=(needs.CONDITIONS, needs.MEASUREMENTS),
    caveats=(_UNSURE, needs.EXACT_CODE, needs.ONE_UNIT, _SURE),
    candidates=f"SELECT condition, lab {_MEASURED} GROUP BY ALL HAVING {_ONE_UNIT}",
    gold=f"SELECT avg(value) AS answer, list(id) AS ids FROM latest WHERE lab = $lab AND patient_id IN ({_HAS})",
    sql=f"SELECT avg(value) AS answer {_LATEST_SQL}",
    cypher=f"{_LATEST_CYPHER} RETURN avg(value) AS answer",
    tools=_mean_lab,
)


def _share_over(p: Parameters) -> Solution:
    arguments = {"condition": p["condition"], "observation_code": p["lab"], "thresholds": [p["threshold"]]}
    found = yield Call("cohort_observation_distribution", arguments)
    return 100 * found["thresholds"][0]["above"] / found["patients_with_value"] if _is_in_unit(found, p) else None


SHARE_OVER = Template(
    name="share-over-threshold",
    form="number",
    wordings=(
        "What percentage of patients with {condition} have a latest {lab} above {threshold}?",
        "Among patients with {condition}, in what percentage is the most recent {lab} over {threshold}?",
    ),
    rule=f"{EVERYONE} {_LATEST} Leave out patients with no value.",
    needs=(needs.CONDITIONS, needs.MEASUREMENTS),
    caveats=(_UNSURE, needs.EXACT_CODE, needs.ONE_UNIT, _SURE),
    candidates=f"""
        SELECT condition, lab, high AS threshold {_MEASURED} GROUP BY ALL
        HAVING {_ONE_UNIT} AND avg((value > high)::INT) BETWEEN 0.1 AND 0.85""",
    gold=f"""
        SELECT 100 * avg((value > $threshold)::INT) AS answer, list(id) AS ids
        FROM latest WHERE lab = $lab AND patient_id IN ({_HAS})""",
    sql=f"SELECT 100 * avg((value > $threshold)::int) AS answer {_LATEST_SQL}",
    cypher=f"{_LATEST_CYPHER} RETURN avg(CASE WHEN value > $threshold THEN 100.0 ELSE 0.0 END) AS answer",
    tools=_share_over,
)


def _top_three(reply: Row, name: str) -> list[str] | None:
    """The first three of a reply's ranking, or None if it was cut within a tie for one of their places."""
    rows = sorted(reply[name], key=lambda row: (-row["patients"], row["code"], concept_key(row)))
    if len(rows) < reply["totals"][name] and rows[-1]["patients"] == rows[:3][-1]["patients"]:
        return None
    return [row["description"] for row in rows[:3]]


def _top_conditions(p: Parameters) -> Solution:
    arguments = {name: p[name] for name in ("gender", "age_min", "age_max")} | {"limit": 100}
    found = yield Call("rank_conditions_in_cohort", arguments)
    return None if "aged_by_year_of_birth" in found else _top_three(found, "conditions")


TOP_CONDITIONS = Template(
    name="top-conditions",
    form="list",
    wordings=(
        "What are the three most common conditions among {gender} patients aged {age_min} to {age_max}?",
        "Among {gender} patients from {age_min} to {age_max} years old, which three diagnoses have the most had?",
    ),
    rule=f"{EVERYONE} {_AGE} {needs.NO_FINDINGS} {_TIES}",
    needs=(needs.CONDITIONS, needs.BIRTH_DATES, needs.CALENDAR),
    caveats=(needs.NO_TAGS, needs.EACH_CODE, _BORN),
    candidates=f"""
        SELECT gender, age_min, age_max FROM {_BANDS} JOIN diagnosed ON patient_id = id
        WHERE clinical(description) AND gender IN ('F', 'M')
        GROUP BY ALL HAVING count(DISTINCT id) >= 3 AND count(DISTINCT condition) > 3""",
    gold=f"""
        SELECT list(description) AS answer, flatten(list(ids)) AS ids
        FROM (SELECT condition, bare_code, description, list(patient_id) AS ids FROM diagnosed
              WHERE clinical(description) AND patient_id IN ({_AGED})
              GROUP BY ALL ORDER BY len(ids) DESC, bare_code, condition LIMIT 3)""",
    sql=f"""
        SELECT description AS answer FROM conditions
        WHERE description !~ '[(](finding|situation|person)[)]$' AND patient_id IN ({_AGED_SQL}){_TOP_THREE_SQL}""",
    cypher=f"""{_AGED_CYPHER}
        MATCH (p)-[:HAS_CONDITION]->(c:ConceptCondition) WHERE NOT c.description =~ '.*[(](finding|situation|person)[)]'
        RETURN c.code AS code, c.concept AS concept, c.description AS answer, count(DISTINCT p.id) AS n
        ORDER BY n DESC, code, concept LIMIT 3""",
    tools=_top_conditions,
)


def _top_drugs(p: Parameters) -> Solution:
    found = yield Call("list_treatments_for_condition", {"condition": p["condition"], "limit": 100})
    return _top_three(found, "cohort_medications")


TOP_DRUGS = Template(
    name="top-drugs",
    form="list",
    wordings=(
        "Which three medications have the most patients with {condition} been prescribed, for any reason?",
        "Among patients with {condition}, what are the three most widely prescribed drugs, whatever they were for?",
    ),
    rule=f"{EVERYONE} {_TIES}",
    needs=(needs.CONDITIONS, needs.MEDICATIONS),
    caveats=(_UNSURE, needs.EXACT_CODE, needs.EACH_CODE, needs.FLUIDS, needs.REPORTED),
    candidates=f"""
        SELECT condition FROM {_COMMON} JOIN prescribed USING (patient_id)
        GROUP BY ALL HAVING count(DISTINCT drug) > 3""",
    gold=f"""
        SELECT list(description) AS answer, flatten(list(ids)) AS ids
        FROM (SELECT drug, bare_code, description, list(patient_id) AS ids FROM prescribed WHERE patient_id IN ({_HAS})
              GROUP BY ALL ORDER BY len(ids) DESC, bare_code, drug LIMIT 3)""",
    sql=f"""
        SELECT description AS answer FROM medications WHERE patient_id IN ({_HAS_SQL}){_TOP_THREE_SQL}""",
    cypher=f"""
        {_HAS_CYPHER}
        MATCH (p)-[:PRESCRIBED]->(m:ConceptMedication)
        RETURN m.code AS code, m.concept AS concept, m.description AS answer, count(DISTINCT p.id) AS n
        ORDER BY n DESC, code, concept LIMIT 3""",
    tools=_top_drugs,
)


MEAN_VISITS = Template(
    name="mean-visits",
    form="number",
    wordings=(
        "What is the mean number of encounters per patient among those with {condition}?",
        "On average, how many visits of any kind does a patient with {condition} have on record?",
    ),
    rule=EVERYONE,
    needs=(needs.CONDITIONS, needs.ENCOUNTERS),
    caveats=(_UNSURE, needs.EXACT_CODE, _PARTS),
    candidates="SELECT condition FROM common_conditions",
    gold=f"""
        SELECT (SELECT count(*) FROM encounters WHERE patient_id IN ({_HAS})) / count(*) AS answer,
               list(patient_id) AS ids
        FROM ({_HAS})""",
    sql=f"""
        SELECT count(e.id)::float / count(DISTINCT p.id) AS answer
        FROM patients p LEFT JOIN encounters e ON e.patient_id = p.id WHERE p.id IN ({_HAS_SQL})""",
    cypher=f"""
        {_HAS_CYPHER}
        OPTIONAL MATCH (p)-[e:HAD_ENCOUNTER]->(:Encounter)
        WITH p.id AS patient, count(e) AS visits RETURN avg(visits) AS answer""",
    tools=lambda p: read(Call("count_cohort", {"conditions": [p["condition"]]}), "visits_mean"),
)

EMERGENCY_USERS = Template(
    name="count-emergency-users",
    form="count",
    wordings=(
        "How many patients with {condition} had an emergency encounter that started in {year}?",
        "Of the patients ever diagnosed with {condition}, how many began an emergency visit during {year}?",
    ),
    rule=EVERYONE,
    needs=(needs.CONDITIONS, needs.EMERGENCIES, needs.CALENDAR),
    caveats=(_UNSURE, needs.EXACT_CODE),
    candidates=f"""
        SELECT condition, year(start) AS year FROM {_COMMON} JOIN encounters USING (patient_id)
        WHERE encounter_class = 'emergency' GROUP BY ALL HAVING count(DISTINCT patient_id) >= 3""",
    gold=f"""
        SELECT count(DISTINCT patient_id) AS answer, list(patient_id) AS ids FROM encounters
        WHERE encounter_class = 'emergency' AND year(start) = $year AND patient_id IN ({_HAS})""",
    sql=f"""
        SELECT count(DISTINCT patient_id) AS answer FROM encounters
        WHERE encounter_class = 'emergency' AND extract(year FROM start) = $year AND patient_id IN ({_HAS_SQL})""",
    cypher=f"""
        {_HAS_CYPHER}
        MATCH (p)-[:HAD_ENCOUNTER]->(e:Encounter {{encounter_class: 'emergency'}})
        WHERE date_part('year', e.start) = $year RETURN count(DISTINCT p.id) AS answer""",
    tools=None,  # no curated tool selects a cohort by its visits
)

TEMPLATES = (
    COUNT_ONE,
    COUNT_TWO,
    COUNT_THREE,
    COUNT_DRUG,
    MEAN_LAB,
    SHARE_OVER,
    TOP_CONDITIONS,
    TOP_DRUGS,
    MEAN_VISITS,
    EMERGENCY_USERS,
)
