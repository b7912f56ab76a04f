"""Every approach reaches a fact that stands only in a note. A small ONNX model stands in for MiniLM."""

import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ehr_pipeline.approaches.context import SearchSource, SnapshotSource
from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.approaches.vector_rag import FusedSource
from ehr_pipeline.records.ingest import ingest
from ehr_pipeline.records.snapshots import Snapshots, build_snapshots
from ehr_pipeline.records.tiers import cut_tier
from ehr_pipeline.stores.access import Stores
from ehr_pipeline.stores.vectors.fusion import fused, passages
from ehr_pipeline.stores.vectors.similarity import Similarity
from ehr_pipeline.tools.catalog import TOOLBOXES
from ehr_pipeline.workspace.errors import RefusalError
from ehr_pipeline_tests.assistant.conftest import small_models  # noqa: F401

WARD = Path(__file__).parents[1] / "ward"
FILLER = "The ward round found nothing new today. " * 60
NOTES = [
    f'65,3,2150-02-02 09:00:00,Progress note,"{FILLER}\n\nHer sputum is green. {FILLER}"',
    "7,,2121-06-01 09:00:00,Call,He takes Coumadin from another clinic.",
    "30,,2180-07-21 09:00:00,Call,A blood test was ordered for his shortness of breath.",
]
LIVES_WITH = Ask("Who does patient 65 live with?", "name")


@pytest.fixture(scope="module")
def stores(tiny_workspace, tmp_path_factory, small_models):  # noqa: F811
    folder = shutil.copytree(WARD, tmp_path_factory.mktemp("notes") / "csv")
    with (folder / "notes.csv").open("a") as file:
        file.write("\n".join(NOTES) + "\n")
    with (folder / "conditions.csv").open("a") as file:
        file.write("7,6,,,,,Ankle sprain,active\n")
    with (folder / "medications.csv").open("a") as file:
        file.writelines(f"65,4,2150-09-{day:02} 09:00:00,,Lisinopril,ended\n" for day in range(1, 31))
    tier = cut_tier(tiny_workspace, ingest(tiny_workspace, folder), 4)
    with Stores(tiny_workspace, tier, similarity=Similarity(small_models)) as stores:
        stores.build_graph()
        stores.build_sql()
        yield stores


@pytest.fixture(scope="module")
def snapshots(stores):
    return Snapshots(build_snapshots(stores.workspace, stores.tier))


def hybrid(stores, tool, /, **arguments):
    return TOOLBOXES["hybrid"].call(stores, tool, arguments)


def test_the_approaches_with_tools_reach_a_note(stores):
    visits = TOOLBOXES["graph"].call(stores, "get_patient_summary", {"patient_id": "65", "scope": "encounters"})
    assert {visit["id"]: visit["notes"] for visit in visits["encounters"] if "notes" in visit} == {"1": 1, "3": 1}
    for toolbox, tool, arguments in (
        ("graph", "get_encounter_detail", {"encounter_id": "1"}),
        ("cypher", "run_cypher", {"query": "MATCH (:Patient {id: '65'})-[:HAS_NOTE]->(n) RETURN n.text"}),
        ("sql", "run_sql", {"query": "SELECT text FROM notes WHERE patient_id = '65'"}),
        ("hybrid", "search_notes", {"query": "lives with", "patient_id": "65", "limit": 1}),
    ):
        assert "with her sister" in str(TOOLBOXES[toolbox].call(stores, tool, arguments))


def test_the_approaches_without_tools_reach_a_note_even_where_the_chart_is_cut(stores, snapshots):
    [note] = stores.sql.query("SELECT id FROM notes WHERE encounter_id = '1'")
    chart = SnapshotSource(snapshots, stores).context(LIVES_WITH, 1_000)
    assert chart.cut
    searches = (SearchSource(snapshots, stores), FusedSource(snapshots, stores, "small"))
    for found in (chart, *(source.context(LIVES_WITH, 16_000) for source in searches)):
        assert "with her sister" in found.text and note["id"] in found.ids and "Coumadin" not in found.text


def test_vector_rag_puts_the_matching_passage_first_and_keeps_to_its_room(stores, snapshots):
    source = FusedSource(snapshots, stores, "small")
    found = source.context(Ask("What colour was the sputum of patient 65?", "name"), 500)
    assert "sputum is green" in found.text.partition("the best first:\n")[2].splitlines()[0] and found.cut
    everyone = source.context(Ask("How many patients had an ankle sprain?", "count"), 16_000)
    assert "Patient 7: condition|Ankle sprain" in everyone.text


def test_a_search_of_notes_knows_the_terminology_and_says_so(stores):
    found = hybrid(stores, "search_notes", query="blood thinner")
    assert {each["patient_id"] for each in found["passages"] if each["has_words"]} == {"65", "7"}
    assert found["notes_with_the_words"] == 2 and "anticoagulant" in found["also_searched"]
    [breathless] = hybrid(stores, "search_notes", query="dyspnoea", patient_id="30")["passages"]
    assert breathless["has_words"]
    absent = hybrid(stores, "search_notes", query="zebra", patient_id="7")
    assert [each["has_words"] for each in absent["passages"]] == [False]
    with pytest.raises(RefusalError, match="No patient"):
        hybrid(stores, "search_notes", query="cough", patient_id="nobody")


@pytest.mark.parametrize("query", ['"', "NOT (a OR", "x* NEAR/2 -y", "the", "\0", "'); --", "疼痛"])
def test_a_query_is_only_words(stores, query):
    assert hybrid(stores, "search_notes", query=query)["passages"] == []
    assert hybrid(stores, "search_notes", query=query, patient_id="7")["notes_searched"] == 1


def test_records_without_notes_say_so(tiny_stores):
    found = hybrid(tiny_stores, "search_notes", query="cough", patient_id="p-ada")
    assert (found["passages"], found["note"]) == ([], "These records have no notes.")


def test_a_near_match_is_offered_and_not_used(stores):
    found = hybrid(stores, "count_cohort", conditions=["twisted ankle sprain trouble"])
    assert (found["cohort_size"], found["matched"][0]["concepts"]) == (0, [])
    assert found["matched"][0]["near"][0]["description"] == "Ankle sprain"
    [unknown] = hybrid(stores, "count_cohort", conditions=["auricle fibrillation"])["matched"]
    assert (unknown["concepts"], unknown["near_terms"]) == ([], ["atrial fibrillation"])
    assert "does not know it" in unknown["note"]
    [absent] = hybrid(stores, "count_cohort", medications=["apixaban"])["matched"]
    assert absent == {"term": "apixaban", "concepts": [], "note": "No medication in the records matches this term."}


def test_fusion_ranks_what_both_searches_find_above_what_one_finds():
    cosines = {"by meaning": 0.9, "both, the fever": 0.8, "neither": 0.5, "fever by words": 0.0}
    hits = fused("fevers", list(cosines), lambda _, texts: [cosines[text] for text in texts])
    assert [(hit.place, hit.has_words) for hit in hits] == [(1, True), (3, True), (0, False), (2, False)]


@given(st.lists(st.sampled_from(["word ", "x" * 900, ". ", "\n", "\n\n", "; ", "long sentence " * 40]), max_size=12))
def test_passages_are_short_and_lose_nothing(pieces):
    found = passages("".join(pieces))
    assert all(0 < len(each) <= 800 for each in found)
    assert "".join("".join(found).split()) == "".join("".join(pieces).split())
