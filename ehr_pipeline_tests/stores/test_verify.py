from contextlib import closing

import pytest

from ehr_pipeline.builds.published import open_stores
from ehr_pipeline.records.ingest import ingest
from ehr_pipeline.records.tiers import cut_tier
from ehr_pipeline.stores import verify
from ehr_pipeline.stores.graph.kuzu_engine import KuzuDatabase
from ehr_pipeline_tests.conftest import TINY


def damage_sql(statement):
    with open_stores(None) as stores, stores.server.transaction() as admin:
        admin.execute(f"SET LOCAL search_path = {stores.schema}; {statement}")


def damage_graph(statement):
    with closing(KuzuDatabase(open_stores(None).graph.path, buffer_mb=256, writable=True)) as graph:
        graph.query(statement)


@pytest.mark.parametrize(
    ("damage", "statement", "told"),
    [
        (damage_sql, "UPDATE observations SET value = 8.5 WHERE value = 8.4", "PostgreSQL's observations has a row"),
        (damage_sql, "UPDATE medications SET patient_id = 'p-dov' WHERE code = '855332'", "medications has a row"),
        (damage_sql, "DELETE FROM conditions WHERE code = '49436004'", "has 8 rows and the Parquet 9"),
        (damage_sql, "DROP TABLE allergies", "cannot be read"),
        (damage_graph, "MATCH ()-[m:MEASURED]->() WHERE m.value = 8.4 SET m.value = 8.5", "Kuzu's MEASURED has a row"),
        (damage_graph, "MATCH (p:Patient {id: 'p-ada'}) SET p.city = 'Lynn'", "Kuzu's Patient has a row"),
        (damage_graph, "MATCH (:Encounter {id: 'e-ben2'})-[r:TREATED_BY]->() DELETE r", "has 7 rows and the Parquet 8"),
    ],
)
def test_one_wrong_row_in_either_store_is_found(project, damage, statement, told):
    damage(statement)
    with open_stores(None) as stores:
        assert told in " ".join(verify.check_sql(stores) + verify.check_graph(stores))


@pytest.mark.slow
def test_a_failed_check_stops_any_model_until_the_stores_are_loaded_again(project):
    assert "FAIL" not in project.ehr("verify").stdout
    damage_sql("UPDATE observations SET value = 1 WHERE value = 6.6")
    said = project.ehr("verify", status=1).stdout
    assert "FAIL  tier 4  sql_matches_parquet" in said and "gold is 6.6, but sql-t2s gives 1.0" in said
    assert "build --force" in project.ehr("run", status=1).stderr
    assert project.endpoint.requests == []
    project.ehr("build", "--force")
    with open_stores(None) as stores:
        assert verify.check_sql(stores) == []


def test_tiers_are_nested_and_others_are_not(tiny_workspace, tiny_tier, sample_tier):
    assert verify.check_nested(cut_tier(tiny_workspace, ingest(tiny_workspace, TINY), 2), tiny_tier) == []
    assert "does not hold the patients" in verify.check_nested(tiny_tier, sample_tier)[0]
