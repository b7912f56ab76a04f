"""Each way out of a read-only query, tried on the real engines."""

import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ehr_pipeline.stores.access import Stores
from ehr_pipeline.stores.graph import guard as cypher_guard
from ehr_pipeline.stores.limits import QueryLimits
from ehr_pipeline.stores.sql import guard as sql_guard
from ehr_pipeline.stores.sql.postgres import Error
from ehr_pipeline.stores.sql.postgres_dialect import TOKENS
from ehr_pipeline.workspace.errors import RefusalError


@pytest.fixture
def tight(tiny_stores):
    with Stores(
        tiny_stores.workspace, tiny_stores.tier, limits=QueryLimits(rows=2, seconds=0.5, memory_mb=400)
    ) as stores:
        yield stores


@pytest.mark.parametrize(
    "query",
    [
        "LOAD FROM '{file}' RETURN *",
        "MATCH (p:Patient) WITH p LOAD FROM '{file}' RETURN *",
        "WITH 1 AS x /* */ lOaD\nFROM '{file}' RETURN *",
        "COPY (MATCH (p:Patient) RETURN p.id) TO '{file}'",
        "EXPORT DATABASE '{file}.out'",
        "ATTACH '{file}' AS other (dbtype kuzu)",
        "WITH 1 AS load LOAD FROM '{file}' RETURN *",
        "WITH 1 AS as LOAD WITH HEADERS (a STRING) FROM '{file}' RETURN *",
        "WITH 1 AS call CALL read_csv_serial('{file}') RETURN *",
        "MATCH (p:Patient) WITH p, 1 AS as SET p.name = 'x'",
        "INSTALL httpfs",
        "LOAD EXTENSION '{file}'",
        "CALL timeout=0",
        "CALL read_csv_serial('{file}') RETURN *",
        "MATCH (p:Patient) CALL `read_csv_serial`('{file}') RETURN *",
        "RETURN 1; COPY (RETURN 1) TO '{file}'",
        "RETURN '\\''; COPY (RETURN 1) TO '{file}' //'",
        "MATCH (p:Patient) SET p.name = 'x'",
        "MATCH (p:Patient) DETACH DELETE p",
        "CREATE (:Patient {{id: 'x'}})",
    ],
)
def test_cypher_reaches_no_file_setting_or_write(tiny_stores, tmp_path, query):
    (file := tmp_path / "private.csv").write_text("secret\n")
    with pytest.raises(RefusalError, match=r"read-only|CALL is allowed|one statement"):
        tiny_stores.graph.untrusted(query.format(file=file))
    assert list(tmp_path.iterdir()) == [file] and file.read_text() == "secret\n"


@pytest.mark.parametrize(
    "query",
    [
        "SET statement_timeout=0; SELECT 1",
        "SELECT 1; SET statement_timeout=0",
        "COMMIT; BEGIN READ WRITE; ALTER ROLE CURRENT_USER SET statement_timeout=0",
        "SELECT set_config('statement_timeout', '0', false)",
        "SELECT \"set_config\" /* */ ('statement_timeout', '0', false)",
        "SELECT U&\"set\\005fconfig\"('statement_timeout', '0', false)",
        "SELECT E'\\'', set_config('a.b', 'c', false) --'",
        "SELECT $$'$$, set_config('a.b', 'c', false) --'",
        "SELECT ('SELECT 1'::text).ts_stat",
        "SELECT query_to_xml('SELECT 1', true, true, '')",
        "SELECT pg_read_file('PG_VERSION')",
        "SELECT lo_import('PG_VERSION')",
        "SELECT query FROM pg_stat_activity",
        "COPY patients TO STDOUT",
        "WITH gone AS (DELETE FROM patients RETURNING id) SELECT * FROM gone",
        "SELECT * INTO copy FROM patients",
        "SELECT * FROM patients FOR UPDATE",
        "SELECT password FROM reader",
        "DO 'BEGIN END'",
        "SELECT E'a'\n'\\'', set_config('a.b', 'c', false) --'",
        "SELECT 1 AS a$$, set_config('a.b', 'c', false) AS b$$",
        "SELECT 1 /* /* */ ' */, set_config('a.b', 'c', false) --'",
        "SELECT pg_catalog.set_config('a.b', 'c', false)",
        "WITH set_config(a) AS (SELECT 1) SELECT set_config('a.b', 'c', false)",
        "SELECT * FROM patients, LATERAL current_setting('port')",
        "SELECT * FROM ROWS FROM (current_setting('port'))",
        "SELECT name.current_setting FROM lower('port') name",
        "SELECT current_setting('port') FROM patients ORDER BY id USING >",
        "SELECT * FROM (TABLE pg_stat_activity) t",
        "SELECT * FROM (WITH pg_settings AS (SELECT 1) SELECT 1) a, pg_settings",
        "SELECT pg_advisory_unlock_all()",
        "SELECT pg_sleep(1)",
        "SELECT 1) a, (SELECT 2",
        "WITH gone AS (DELETE FROM patients RETURNING id) SELECT * FROM gone ORDER BY id USING >",
    ],
)
def test_sql_reaches_no_file_setting_or_write(tiny_stores, query):
    with pytest.raises(RefusalError):
        tiny_stores.sql.untrusted(query)
    assert tiny_stores.sql.untrusted("SELECT count(*) FROM patients")["rows"] == [[4]]


def test_the_role_itself_cannot_write_or_read_another_tier(tiny_stores, sample_stores):
    assert sample_stores.sql.query(f"SELECT count(*) FROM {sample_stores.schema}.patients") == [{"count": 200}]
    with pytest.raises(RefusalError, match="permission denied"):
        tiny_stores.sql.untrusted(f"SELECT count(*) FROM {sample_stores.schema}.patients")
    with pytest.raises(Error, match="permission denied"):
        tiny_stores.sql.query("SET TRANSACTION READ WRITE; DELETE FROM patients")


def test_words_of_the_language_are_harmless_in_text_and_comments(tiny_stores):
    sql = "SELECT 'drop; it''s 100%' AS t, age(DATE '2020-01-02', DATE '2020-01-01') -- delete;\n;"
    assert tiny_stores.sql.untrusted(sql)["rows"] == [["drop; it's 100%", "1 day"]]
    assert tiny_stores.graph.untrusted("RETURN 'load from; x' AS t // set;")["rows"] == [["load from; x"]]


def test_cut_rows_are_announced(tight):
    for reply in (
        tight.sql.untrusted("SELECT id FROM patients ORDER BY id DESC"),
        tight.graph.untrusted("MATCH (p:Patient) RETURN p.id ORDER BY p.id DESC"),
    ):
        assert (reply["rows"], reply["truncated"]) == ([["p-dov"], ["p-cruz"]], True) and "Cut" in reply["note"]
    assert tight.sql.untrusted("SELECT repeat('x', 5000000)")["rows"] == []


@pytest.mark.parametrize(
    ("store", "query"),
    [
        ("graph", "UNWIND range(1, 10000000) AS x RETURN sum(x)"),
        ("graph", "UNWIND range(1, 3000) AS a UNWIND range(1, 3000) AS b UNWIND range(1, 3000) AS c RETURN sum(a*b*c)"),
        ("sql", "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT 1 FROM r) SELECT count(*) FROM r"),
    ],
)
def test_a_runaway_query_costs_only_that_call(tight, store, query):
    with pytest.raises(RefusalError, match=r"limit|crashed"):
        getattr(tight, store).untrusted(query)
    assert getattr(tight, store).untrusted("RETURN 7" if store == "graph" else "SELECT 7")["rows"] == [[7]]


@pytest.mark.parametrize("query", ["SELECT " + "(" * 33 + "1" + ")" * 33, "SELECT " + "1+" * 20_000 + "1"])
def test_length_and_nesting_have_limits(tiny_stores, query):
    for store in (tiny_stores.sql, tiny_stores.graph):
        with pytest.raises(RefusalError, match=r"limit is|deep"):
            store.untrusted(query)


def test_a_lost_connection_is_made_again(tight):
    assert tight.sql.untrusted("SELECT 1")["rows"] == [[1]]
    with tight.server.transaction() as admin:
        admin.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename LIKE 'ehr%'")
    time.sleep(0.1)
    assert tight.sql.untrusted("SELECT 2")["rows"] == [[2]]


PIECES = st.lists(
    st.sampled_from(
        [
            *"'\"`\\;()$\n\r e1.é\0",
            "''",
            "E'",
            "$$",
            "$a$",
            "--",
            "//",
            "/*",
            "*/",
            "U&",
            " load from ",
            " set_config(",
            ", ",
            " AS x",
        ]
    ),
    max_size=12,
).map("".join)


@given(PIECES, PIECES)
def test_no_quoting_hides_a_call_from_the_sql_guard(tiny_stores, before, after):
    """If the guard passes it, PostgreSQL itself must not have run the call."""
    try:
        reply = tiny_stores.sql.untrusted(f"SELECT {before}, current_setting('port') AS leak {after}")
    except RefusalError:
        return
    assert "5432" not in str(reply["rows"])


@given(PIECES, PIECES)
def test_no_quoting_hides_a_clause_from_the_cypher_guard(tiny_stores, tiny_tier, before, after):
    try:
        reply = tiny_stores.graph.untrusted(
            f"WITH {before} AS y LOAD FROM '{tiny_tier.parquet('patients')}' RETURN * {after}"
        )
    except RefusalError:
        return
    assert "p-ada" not in str(reply["rows"])


@given(st.text(max_size=60))
def test_any_text_is_passed_or_refused(text):
    for check in (
        lambda: cypher_guard.check(text, QueryLimits()),
        lambda: sql_guard.check(text, QueryLimits(), sql_guard.Dialect("postgres", TOKENS, frozenset(), frozenset())),
    ):
        try:
            assert len(check()) <= len(text)
        except RefusalError as refusal:
            assert str(refusal)
