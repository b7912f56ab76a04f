"""Templates that cross from one graph to another, and those on trials' adverse events."""

from functools import partial

from ehr_pipeline.questions.question import Call, Solution
from ehr_pipeline.questions.template import Parameters, Template
from ehr_pipeline.suites.biomed.questions.parts import one_call

_hard = partial(one_call, difficulty="hard")
_TO_PATHWAYS = """-[:INTERACTS_WITH_GENE]->(:Gene)-[:ENCODES]->(:Protein)-[:PARTICIPATES_IN]->(x:Pathway)
            RETURN DISTINCT x.name AS answer"""
_TO_TRIALS = "MATCH (:Drug {name: $drug})<-[:IS_DRUG]-(:Intervention)<-[:TESTS]-(t:ClinicalTrial)"


def _trial_pathways(p: Parameters) -> Solution:
    found = []
    for name in (yield Call("trial_details", {"nct_id": p["nct_id"]}))["drugs"]:
        found += [row["pathway"] for row in (yield Call("drug_pathways", {"drug_name": name}))["pathways"]]
    return found


CROSS_GRAPH = (
    _hard(
        "drug-pathways",
        (
            "In which pathways do the gene targets of {drug} directly take part?",
            "Which lowest-level pathways does {drug} reach through its targets?",
        ),
        gold="SELECT drug, list(pathway) AS answer FROM known JOIN reached USING (drug_id) GROUP BY drug",
        cypher=f"MATCH (:Drug {{name: $drug}}){_TO_PATHWAYS}",
        tool="drug_pathways",
        arguments={"drug_name": "drug"},
        read="pathways",
        graphs=("drugs", "pathways"),
    ),
    _hard(
        "indication-pathways",
        (
            'In which pathways do the gene targets of the drugs indicated for "{indication}" directly take part?',
            'Which lowest-level pathways do the drugs indicated for "{indication}" reach through their targets?',
        ),
        gold="""
            SELECT name AS indication, list(DISTINCT pathway) AS answer FROM indications JOIN reached USING (drug_id)
            GROUP BY name""",
        cypher=f"MATCH (:Indication {{name: $indication}})<-[:HAS_INDICATION]-(:Drug){_TO_PATHWAYS}",
        tool="indication_pathways",
        arguments={"indication": "indication"},
        read="pathways",
        graphs=("drugs", "pathways"),
    ),
    _hard(
        "drug-trials",
        (
            "Which trials test {drug}? Give their NCT ids.",
            "List the NCT ids of the trials with {drug} as an intervention.",
        ),
        gold="SELECT drug, list(nct_id) AS answer FROM named JOIN trial_drugs USING (drug_id) GROUP BY drug",
        cypher=f"{_TO_TRIALS} RETURN DISTINCT t.nct_id AS answer",
        tool="drug_trials",
        arguments={"drug_name": "drug"},
        read="trials",
        graphs=("drugs", "trials"),
    ),
    _hard(
        "drug-trial-count",
        ("How many trials test {drug}, under any of its names?", "In how many trials is {drug} an intervention?"),
        gold="SELECT drug, count(*) AS answer FROM known JOIN trial_drugs USING (drug_id) GROUP BY drug",
        cypher=f"{_TO_TRIALS} RETURN count(DISTINCT t.nct_id) AS answer",
        tool="drug_trials",
        arguments={"drug_name": "drug"},
        read="trials",
        form="count",
        graphs=("drugs", "trials"),
    ),
    Template(
        name="trial-pathways",
        form="list",
        wordings=(
            "In which pathways do the gene targets of the drugs tested in {nct_id} directly take part?",
            "Which lowest-level pathways are reached by the targets of the drugs in trial {nct_id}?",
        ),
        gold="""
            SELECT nct_id, list(DISTINCT pathway) AS answer
            FROM (SELECT nct_id FROM trial_drugs GROUP BY nct_id
                  HAVING count(*) <= 4 AND bool_and(drug_id IN (SELECT drug_id FROM named))
                  ORDER BY md5(nct_id) LIMIT 3000)
            JOIN trial_drugs USING (nct_id) JOIN reached USING (drug_id) GROUP BY nct_id""",
        cypher=f"""
            MATCH (:ClinicalTrial {{nct_id: $nct_id}})-[:TESTS]->(:Intervention)-[:IS_DRUG]->(:Drug){_TO_PATHWAYS}""",
        tools=_trial_pathways,
        difficulty="hard",
        graphs=("trials", "drugs", "pathways"),
        expected_tools=("trial_details", "drug_pathways"),
    ),
)

_of_trials = partial(one_call, graphs=("trials",), difficulty="medium")
_EVENTS = "(FROM events SEMI JOIN (SELECT DISTINCT {0} FROM events ORDER BY md5({0}) LIMIT 3000) USING ({0}))"
_BY_TRIAL, _BY_TERM = _EVENTS.format("nct_id"), _EVENTS.format("term")
_REPORTED = "MATCH (t:ClinicalTrial {nct_id: $nct_id})-[r:REPORTED]->(e:AdverseEvent)"
_REPORTING = "MATCH (t:ClinicalTrial)-[r:REPORTED]->(:AdverseEvent {term: $term})"

ADVERSE_EVENTS = (
    _of_trials(
        "trial-serious-events",
        (
            "Which serious adverse events were reported in {nct_id}?",
            "List the serious adverse events of trial {nct_id}.",
        ),
        gold=f"SELECT nct_id, coalesce(list(term) FILTER (serious), []) AS answer FROM {_BY_TRIAL} GROUP BY 1",
        cypher=f"{_REPORTED} WHERE r.serious RETURN e.term AS answer",
        tool="trial_adverse_events",
        arguments={"nct_id": "nct_id"},
        read="serious_events",
        may_be_empty=True,
    ),
    _of_trials(
        "trial-event-count",
        (
            "How many different adverse events affected someone in {nct_id}?",
            "Count the adverse event terms with a case in trial {nct_id}.",
        ),
        gold=f"SELECT nct_id, count(*) AS answer FROM {_BY_TRIAL} GROUP BY nct_id",
        cypher=f"{_REPORTED} RETURN count(e) AS answer",
        tool="trial_adverse_events",
        arguments={"nct_id": "nct_id"},
        read="events",
        form="count",
    ),
    _of_trials(
        "event-trials",
        (
            'Which trials reported a case of "{term}"? Give their NCT ids.',
            'List the NCT ids of the trials in which "{term}" affected someone.',
        ),
        gold=f"SELECT term, list(nct_id) AS answer FROM {_BY_TERM} GROUP BY term",
        cypher=f"{_REPORTING} RETURN t.nct_id AS answer",
        tool="adverse_event_trials",
        arguments={"term": "term"},
        read="trials",
    ),
    _of_trials(
        "event-serious-in",
        (
            'In which trials was "{term}" a serious adverse event? Give their NCT ids.',
            'List the NCT ids of the trials with a serious case of "{term}".',
        ),
        gold=f"SELECT term, coalesce(list(nct_id) FILTER (serious), []) AS answer FROM {_BY_TERM} GROUP BY 1",
        cypher=f"{_REPORTING} WHERE r.serious RETURN t.nct_id AS answer",
        tool="adverse_event_trials",
        arguments={"term": "term"},
        read="serious_in",
        may_be_empty=True,
    ),
)
