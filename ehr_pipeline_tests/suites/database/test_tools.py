"""The tools of a suite on a database, on each engine, as `ehr mcp` and `ehr tool` serve them."""

import json

import pytest

from ehr_pipeline.api import serving
from ehr_pipeline.workspace.errors import RefusalError
from ehr_pipeline_tests.suites.database.conftest import ENGINES

WAYS_OUT = {
    "sqlite": [
        "ATTACH '{other}' AS other",
        "PRAGMA writable_schema = ON",
        "PRAGMA table_info(makers)",
        "SELECT * FROM pragma_table_info('makers')",
        "SELECT * FROM pragma_database_list",
        "SELECT load_extension('{other}')",
        "SELECT [load_extension]('{other}')",
        "VACUUM INTO '{new}'",
        "SELECT 1; VACUUM INTO '{new}'",
        "WITH a AS (SELECT 1) DELETE FROM makers",
        "WITH a AS (SELECT 1) REPLACE INTO makers VALUES (1, 2)",
    ],
    "duckdb": [
        "SELECT * FROM read_csv('{other}')",
        "FROM read_text('{other}')",
        "SELECT * FROM main.\"READ_BLOB\"('{other}')",
        "SELECT * FROM '{other}'",
        "SELECT * FROM glob('{folder}/*')",
        "SELECT * FROM query('FROM read_csv(''{other}'')')",
        "SELECT getenv('HOME')",
        "COPY makers TO '{new}'",
        "SELECT 1; COPY makers TO '{new}'",
        "EXPORT DATABASE '{new}'",
        "ATTACH '{new}'",
        "INSTALL '{other}'",
        "LOAD '{other}'",
        "SET enable_external_access = true",
        "FROM enable_logging()",
        "WITH a AS (SELECT 1) DELETE FROM makers",
    ],
    "postgresql": [
        "SELECT pg_read_file('{other}')",
        "COPY makers TO '{new}'",
        "SELECT set_config('default_transaction_read_only', 'off', false)",
        "COMMIT; DELETE FROM makers",
        "WITH a AS (DELETE FROM makers RETURNING *) SELECT * FROM a",
        "SELECT * FROM pg_authid",
    ],
}


@pytest.mark.parametrize("engine", ENGINES)
def test_an_awkward_schema_can_be_explored_and_queried(shops, engine):
    with serving.toolbox(f"{engine}-sql-explore", None) as (toolbox, database):

        def call(tool, **arguments):
            return toolbox.call(database, tool, arguments)

        assert [(each["table"], each["rows"]) for each in call("list_tables")["tables"]] == [
            ("big orders", 1), ("empty", 0), ("makers", 1), ("order", 3), ("order items", 4)
        ]  # fmt: skip
        assert call("list_tables", containing="DOLLARS")["tables"][0]["matching_columns"] == ["total"]
        items = call("describe_table", table='"Order Items"')
        assert (
            'FOREIGN KEY ("order group", "order select") REFERENCES "order" ("group", "select")' in items["definition"]
        )
        assert "FOREIGN KEY (maker) REFERENCES makers (name)" in items["definition"]
        assert items["example_rows"][0] == [1, "a", "Gauze 10%", 1, 9007199254740993, "Acme"]
        assert call("describe_table", table="order")["referred_to_by"] == ["order items"]
        for text, found in (("TAPE müller's", [["Müller's tape", 1]]), ("%", [["Gauze 10%", 1]]), ("' OR 1=1 --", [])):
            assert call("search_values", table="order items", column='it\'s "odd"', text=text)["rows"] == found
        assert call("run_sql", query="SELECT current_date, coalesce(NULL, 'now'); -- the clock is stopped")["rows"] == [
            ["2024-06-21", "now"]
        ]
        with pytest.raises(RefusalError, match="Did you mean total"):
            call("search_values", table="order", column="totals")


@pytest.mark.parametrize("engine", ENGINES)
def test_the_graph_has_the_rows_and_follows_composite_and_added_keys(shops, engine):
    with serving.toolbox(f"{engine}-graph-cypher", None) as (toolbox, database):
        told = toolbox.instructions(database)
        assert "(:`order items`)-[:order_items_TO_order]->(:`order`)" in told and "- `order`.total: In dollars." in told
        query = """
            MATCH (m:makers)<-[:order_items_TO_makers]-(i:`order items`)-[:order_items_TO_order]->(o:`order`)
            RETURN m.country, i.`end`, o.`select`, o.`Placed On`, o.total ORDER BY i.`end`"""
        assert toolbox.call(database, "run_cypher", {"query": query})["rows"] == [
            ["NZ", 2, "a", "2024-01-05", 12.5],
            ["NZ", 9007199254740993, "a", "2024-01-05", 12.5],
        ]


@pytest.mark.parametrize("engine", ENGINES)
def test_every_way_out_is_refused(shops, databases, engine, tmp_path):
    other, new, before = tmp_path / "other.csv", tmp_path / "new", databases.files()
    other.write_text("secret\nkept from the model\n")
    with serving.toolbox(f"{engine}-sql-t2s", None) as (toolbox, database):
        for way in WAYS_OUT[engine]:
            with pytest.raises(RefusalError) as refused:
                toolbox.call(database, "run_sql", {"query": way.format(other=other, new=new, folder=tmp_path)})
            assert "kept from the model" not in str(refused.value)
        assert toolbox.call(database, "run_sql", {"query": "SELECT count(*) FROM makers"})["rows"] == [[1]]
    assert not new.exists() and databases.files() == before


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
def test_the_engine_refuses_them_too_behind_the_guard(shops, engine, tmp_path, monkeypatch):
    monkeypatch.setattr("ehr_pipeline.stores.sql.guard.check", lambda text, *_: text)
    other, new = tmp_path / "other.csv", tmp_path / "new"
    other.write_text("secret\n1\n")
    with serving.toolbox(f"{engine}-sql-t2s", None) as (_, database):
        for way in (way for way in WAYS_OUT[engine] if "enable_logging" not in way):
            with pytest.raises(RefusalError):
                database.sql_as_written(way.format(other=other, new=new, folder=tmp_path))
    assert not new.exists()


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
def test_a_query_that_never_ends_is_stopped_and_the_next_runs(shops, engine, monkeypatch):
    monkeypatch.setenv("EHR_QUERY_TIME_LIMIT", "0.5")
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"
    with serving.toolbox(f"{engine}-sql-t2s", None) as (_, database):
        with pytest.raises(RefusalError, match="time limit"):
            database.sql(endless)
        assert database.sql("SELECT 1")["rows"] == [[1]]


def test_duckdbs_own_forms_run_and_its_values_stay_true(shops):
    query = """FROM shop.main.makers SELECT name.upper(), {'a': [1]}, age(DATE '2020-06-01', DATE '1970-07-01'),
               1 AS n, 2 AS n, TIMESTAMPTZ '2020-01-01 10:00:00+02', 1.50::DECIMAL(4, 2)"""
    reply = json.loads(
        shops.here("tool", "run_sql", "--suite", "duckdb", "--args", json.dumps({"query": query})).stdout
    )
    assert reply["rows"] == [["ACME", {"a": [1]}, "49 years 11 months", 1, 2, "2020-01-01T08:00:00+00:00", 1.5]]
