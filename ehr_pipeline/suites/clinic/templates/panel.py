"""Counts over all patients. The gold is null, and the question is not asked, if any patient may or may not count."""

from ehr_pipeline.questions.question import Call, Lookup, Solution
from ehr_pipeline.questions.template import Parameters, Template

_MOST_CODES = 16
"""The tools take one code for each criterion, so a term with more codes takes more calls than a cell has."""

_DIAGNOSED = "(SELECT patient_id, bool_or(sure) AS sure FROM diagnoses WHERE condition = $condition GROUP BY ALL)"
_COUNT = "SELECT CASE WHEN bool_and(sure) THEN count(*) END AS answer, list(patient_id) AS ids FROM"


def _holders(kind: str, codes: list[str], **narrowed: object) -> Lookup[set[str] | None]:
    """The ids of the patients with any of the codes, or None if they do not fit in a reply."""
    found: set[str] = set()
    for code in codes:
        reply = yield Call("find_cohort", {kind: [code], **narrowed})
        if reply["truncated"]:
            return None
        found |= {patient["id"] for patient in reply["patients"]}
    return found


def _count(p: Parameters, **narrowed: object) -> Solution:
    nouns = {"conditions": "condition_codes", "medications": "drug_codes"}
    criteria = {kind: p[name] for kind, name in nouns.items() if name in p}
    if all(len(codes) == 1 for codes in criteria.values()):
        return (yield Call("count_cohort", criteria | narrowed))["cohort_size"]
    if sum(map(len, criteria.values())) > _MOST_CODES:
        return None
    groups = []
    for kind, codes in criteria.items():
        if (found := (yield from _holders(kind, codes, **narrowed))) is None:
            return None
        groups.append(found)
    return len(set.intersection(*groups))


TEMPLATES = (
    Template(
        name="patients-diagnosed",
        form="count",
        wordings=("How many of our patients have ever been diagnosed with {condition}?",),
        candidates="""
            SELECT DISTINCT condition FROM diagnoses WHERE is_a(condition, 'chronic') OR is_a(condition, 'acute')""",
        gold=f"{_COUNT} {_DIAGNOSED}",
        sql="SELECT count(DISTINCT patient_id) AS answer FROM conditions WHERE concept = ANY(ARRAY$condition_codes)",
        cypher="""
        MATCH (p:Patient)-[:HAS_CONDITION]->(c) WHERE c.concept IN $condition_codes
        RETURN count(DISTINCT p.id) AS answer""",
        tools=_count,
    ),
    Template(
        name="patients-taking",
        form="count",
        wordings=("How many of our patients are on {drug} right now?",),
        candidates="SELECT DISTINCT drug FROM orders WHERE status = 'active' AND is_a(drug, 'drug')",
        gold=f"""{_COUNT} (SELECT patient_id, bool_or(sure AND status = 'active') AS sure FROM orders
                           WHERE drug = $drug AND status <> 'ended' GROUP BY ALL)""",
        sql="""
        SELECT count(DISTINCT patient_id) AS answer FROM medications
        WHERE concept = ANY(ARRAY$drug_codes) AND status = 'active'""",
        cypher="""
        MATCH (p:Patient)-[r:PRESCRIBED]->(c) WHERE c.concept IN $drug_codes AND r.status = 'active'
        RETURN count(DISTINCT p.id) AS answer""",
        tools=lambda p: _count(p, current=True),
    ),
    Template(
        name="patients-given-iv",
        form="count",
        wordings=("How many patients have had an order for IV {drug}?",),
        candidates="SELECT DISTINCT drug FROM orders WHERE route = 'IV' AND is_a(drug, 'drug')",
        gold=f"""{_COUNT} (SELECT patient_id, bool_or(sure AND route NOT NULL) AS sure FROM orders
                           WHERE drug = $drug AND coalesce(route, 'IV') = 'IV' GROUP BY ALL)""",
        sql="""
        SELECT count(DISTINCT patient_id) AS answer FROM medications
        WHERE concept = ANY(ARRAY$drug_codes) AND route = 'IV'""",
        cypher="""
        MATCH (p:Patient)-[r:PRESCRIBED]->(c) WHERE c.concept IN $drug_codes AND r.route = 'IV'
        RETURN count(DISTINCT p.id) AS answer""",
        tools=lambda p: _count(p, route="IV"),
    ),
    Template(
        name="patients-treated",
        form="count",
        wordings=("How many of our patients with {condition} have ever been prescribed {drug}?",),
        candidates="""
            FROM (VALUES ('atrial fibrillation', 'warfarin'), ('atrial fibrillation', 'a beta blocker'),
                         ('heart failure', 'furosemide'), ('hypertension', 'an ACE inhibitor or ARB'),
                         ('hypertension', 'amlodipine'), ('diabetes', 'metformin'), ('diabetes', 'a statin'),
                         ('sepsis', 'vancomycin'), ('cirrhosis', 'spironolactone'), ('migraine', 'topiramate'),
                         ('COPD', 'prednisone')) pairs(condition, drug)""",
        gold=f"""{_COUNT} (SELECT patient_id, d.sure AND bool_or(o.sure) AS sure
                           FROM {_DIAGNOSED} d JOIN orders o USING (patient_id)
                           WHERE drug = $drug GROUP BY patient_id, d.sure)""",
        sql="""
        SELECT count(DISTINCT patient_id) AS answer FROM medications WHERE concept = ANY(ARRAY$drug_codes)
        AND patient_id IN (SELECT patient_id FROM conditions WHERE concept = ANY(ARRAY$condition_codes))""",
        cypher="""
        MATCH (p:Patient)-[:HAS_CONDITION]->(c) WHERE c.concept IN $condition_codes
        WITH DISTINCT p MATCH (p)-[:PRESCRIBED]->(d) WHERE d.concept IN $drug_codes
        RETURN count(DISTINCT p.id) AS answer""",
        tools=_count,
    ),
)
