"""All that a contestant sees of Synthea CSVs is as the first release showed it, so that no paid cell goes stale.

The digests were computed by that release. One that changes costs every user the cells that they have paid for.
The sample's replies differ from that release's in one thing: "diabetes" also finds diabetes due to cystic fibrosis.
When code changes what a term matches, raise `keys.SHOWN`, which costs only the cells that used the term.
"""

import pytest

from ehr_pipeline.approaches.context import SearchSource, SnapshotSource
from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.questions.bank import read_bank
from ehr_pipeline.records.snapshots import Snapshots, build_snapshots
from ehr_pipeline.suites.ehr.bank import build_bank
from ehr_pipeline.suites.safety.cases import write_bank as write_safety_cases
from ehr_pipeline.tools.catalog import TOOLBOXES
from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.errors import RefusalError

RELEASED = {
    "tiny": {
        "tier": "273bab9b57e52312e413392481af63fa",
        "snapshots": "1963da31c11d3bd6a18ad0f295ec52b1",
        "patients found": "340d2e579b1bc46a023cf64dcb236d78",
        "prompts": "e18c430f4fd2b14a46f44f7f96431fec",
        "instructions": "a206ed4d27c574aa4c2628e035ef4bbc",
        "tools": "44e3ad9750c5861c76f9650a6aa4a8d3",
        "replies": "0ef8f7284f435453e1dddc46e915868f",
        "questions": "ab7647beaf93bb62107a3af9c61b4d72",
        "safety cases": "821d0c1144b5be8f8384fc6a8703c582",
    },
    "sample": {
        "tier": "0d715531b8e22b2d322ae5083697f221",
        "snapshots": "9e88ac40f6736669932df62ebedfbf85",
        "patients found": "999f3831ec265bba09dac6f19e878a6d",
        "prompts": "02214f6dcf48a104cdb81456add1424e",
        "instructions": "9aa0c76fd422f3c4140f565cdea2aa34",
        "tools": "44e3ad9750c5861c76f9650a6aa4a8d3",
        "replies": "6af431d1f5e9744c7b25a3e7972caf6f",
        "questions": "698949c2fd929835f248685c3e361508",
        "safety cases": "4ab93df8d9dcb28d8c5d19151738cd2f",
    },
}

RELEASED_TOOLBOXES = [TOOLBOXES[name] for name in ("graph", "cypher", "sql")]
SCOPES = ("all", "demographics", "conditions", "medications", "allergies", "labs", "providers", "encounters")


def calls_about(patient_id, encounter_id):
    for scope in SCOPES:
        yield "get_patient_summary", {"patient_id": patient_id, "scope": scope}
    yield "search_patients", {"query": patient_id}
    yield "get_encounter_detail", {"encounter_id": encounter_id}
    for tool, arguments in (
        ("get_patient_age", {}),
        ("get_patient_age", {"as_of": "2001-02-03"}),
        ("get_diagnoses", {"include_findings": True}),
        ("get_diagnoses", {"status": "resolved"}),
        ("get_medications", {}),
        ("get_medications", {"name": "lisinopril", "active": True}),
        ("get_labs", {}),
        ("get_labs", {"code": "glucose", "start_date": "2020-01-01"}),
        ("get_procedures", {}),
        ("get_medication_adherence", {"medication_name": "lisinopril"}),
        ("compare_observations", {"observation_code": "HbA1c"}),
        ("compare_observations", {"observation_code": "blood pressure"}),
        ("get_temporal_relation", {"event_a": "hypertension", "event_b": "medication: lisinopril"}),
    ):
        yield tool, {"patient_id": patient_id} | arguments


def calls_about_everyone():
    for name in ("Ada", "Ada Nobody", "101"):
        yield "search_patients", {"query": name}
    for term in ("HbA1c", "glucose", "LOINC 4548-4", "cholestrol", "45484"):
        yield "find_observation_concepts", {"query": term}
        yield "aggregate_observation_for_cohort", {"observation": term}
        yield "cohort_observation_distribution", {"observation": term, "condition": "hypertension"}
    for term in ("diabetes", "59621000", "SNOMED 59621000", "no such illness"):
        yield "list_treatments_for_condition", {"condition": term}
        for tool in ("find_cohort", "count_cohort", "rank_conditions_in_cohort"):
            yield tool, {"conditions": [term]}
    yield "find_cohort", {"medications": ["lisinopril"], "age_min": 40, "age_max": 70, "gender": "F"}
    yield "get_labs", {"patient_id": "nobody"}


def replies(stores):
    visits = stores.graph.query(
        """MATCH (p:Patient)-[:HAD_ENCOUNTER]->(e:Encounter)
           RETURN p.id AS patient_id, max(e.id) AS encounter_id ORDER BY patient_id LIMIT 8"""
    )
    calls = [call for visit in visits for call in calls_about(**visit)] + list(calls_about_everyone())
    assert {tool for tool, _ in calls} == TOOLBOXES["graph"].tools.keys()
    for tool, arguments in calls:
        try:
            yield repr(TOOLBOXES["graph"].call(stores, tool, arguments))
        except RefusalError as refusal:
            yield str(refusal)


def as_asked(questions):
    fields = ("id", "category", "question", "form", "answer", "supporting_ids", "choices", "parameters")
    return [[getattr(question, name) for name in fields] for question in questions]


def digests(workspace, stores):
    tier = stores.tier
    snapshots = Snapshots(build_snapshots(workspace, tier))
    patients = [row["id"] for row in stores.graph.query("MATCH (p:Patient) RETURN p.id AS id ORDER BY id")]
    questions = read_bank(build_bank(workspace, tier, tier, 42)).questions
    asks = [Ask.of(question) for question in questions]
    sources = (SnapshotSource(snapshots, stores), SearchSource(snapshots, stores))
    return {
        "tier": tier.digest,
        "snapshots": digest([snapshots.digest(patient_id) for patient_id in patients]),
        "patients found": digest([snapshots.find(ask.text) for ask in asks]),
        "prompts": digest([source.context(ask, 6_000).text for source in sources for ask in asks[::12]]),
        "instructions": digest([toolbox.instructions(stores) for toolbox in RELEASED_TOOLBOXES]),
        "tools": digest([(n, t.description, t.schema) for box in RELEASED_TOOLBOXES for n, t in box.tools.items()]),
        "replies": digest(list(replies(stores))),
        "questions": digest(as_asked(questions)),
        "safety cases": digest(as_asked(write_safety_cases(tier, 42).questions)),
    }


@pytest.mark.parametrize("data", ["tiny", "sample"])
def test_contestants_see_synthea_as_the_release_showed_it(data, tiny_workspace, request):
    assert digests(tiny_workspace, request.getfixturevalue(f"{data}_stores")) == RELEASED[data]
