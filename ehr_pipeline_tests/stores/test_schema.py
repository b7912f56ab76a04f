"""The one schema in the stores: every column is there, a prompt names those with values, and provenance is in none."""

import pytest

from ehr_pipeline.records import schema
from ehr_pipeline.records.ingest import ingest
from ehr_pipeline.records.snapshots import Snapshots, build_snapshots
from ehr_pipeline.records.tiers import Tier, cut_tier
from ehr_pipeline.stores import verify
from ehr_pipeline.stores.access import Stores
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.folder import Workspace
from ehr_pipeline_tests.conftest import TINY

TABLES = {
    "patients": "id\n1\n",
    "medications": "patient_id,start,description,dose,route\n1,2020-03-14,Vancomycin,1.5,IV\n",
    "microbiology": "patient_id,date,specimen,organism\n1,2020-03-14,Blood,MRSA\n",
}


@pytest.fixture(scope="module")
def stores(tiny_workspace, tmp_path_factory):
    export = tmp_path_factory.mktemp("export")
    for table, text in TABLES.items():
        (export / f"{table}.csv").write_text(text)
    with Stores(tiny_workspace, cut_tier(tiny_workspace, ingest(tiny_workspace, export), 1)) as stores:
        stores.build_graph()
        stores.build_sql()
        yield stores


def test_doses_and_cultures_reach_every_store_and_provenance_none(stores):
    snapshot = Snapshots(build_snapshots(stores.workspace, stores.tier)).read("1")
    drugs = [
        *snapshot["medications"],
        *stores.sql.query("SELECT * FROM medications"),
        stores.graph.query("MATCH ()-[r:PRESCRIBED]->() RETURN r")[0]["r"],
    ]
    cultures = [
        *snapshot["microbiology"],
        *stores.sql.query("SELECT * FROM microbiology"),
        stores.graph.query("MATCH (:Patient)-[:HAS_MICROBIOLOGY]->(m) RETURN m")[0]["m"],
    ]
    assert [(drug["dose"], drug["route"], drug["frequency"]) for drug in drugs] == [(1.5, "IV", None)] * 3
    assert [culture["organism"] for culture in cultures] == ["MRSA"] * 3
    assert all(schema.PROVENANCE.keys().isdisjoint(row) for row in (*drugs, *cultures, snapshot["patient"]))
    assert verify.check_graph(stores) == verify.check_sql(stores) == []


def test_a_prompt_names_only_what_has_values(stores, tiny_stores):
    for prompt in (stores.sql_schema, stores.graph_schema):
        assert all(name in prompt for name in ("dose", "route", "organism"))
        assert not any(name in prompt for name in ("frequency", "part_of", "title", "birth_date", "source_file"))
    for prompt in (tiny_stores.sql_schema, tiny_stores.graph_schema):
        assert not any(name in prompt for name in ("dose", "icrobiology", "date_precision"))


def test_a_new_column_with_no_values_changes_no_tiers_digest(tiny_tier, tmp_path, monkeypatch):
    for tables in (schema.FACTS, schema.COLUMNS):
        monkeypatch.setitem(tables, "allergies", tables["allergies"] | {"reaction": "VARCHAR"})
    workspace = Workspace(tmp_path)
    assert cut_tier(workspace, ingest(workspace, TINY), 4).digest == tiny_tier.digest


def test_the_stores_of_an_earlier_release_ask_for_a_build(tiny_workspace, tmp_path):
    (tmp_path / "tier.json").write_text('{"size": 4, "digest": "d", "as_of": "2024-06-30", "rows": {}}')
    with Stores(tiny_workspace, Tier.open(tmp_path)) as stores, pytest.raises(EhrError, match="Run `ehr build`"):
        stores.graph.query("RETURN 1")
