"""A store in use is left alone, and a broken or closed one is an error, never a reply to a model."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from ehr_pipeline.stores.access import Stores
from ehr_pipeline.stores.graph.store import Graph
from ehr_pipeline.stores.limits import QueryLimits, StoreClosedError, StoreDownError
from ehr_pipeline.workspace.errors import StoreInUseError
from ehr_pipeline.workspace.folder import Workspace
from ehr_pipeline_tests.project import wait_for

SQL = "SELECT count(*) FROM patients"
CYPHER = "MATCH (p:Patient) RETURN count(*)"
ENDLESS_SQL = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT 1 FROM r) SELECT count(*) FROM r"
ENDLESS_CYPHER = "UNWIND range(1, 3000) AS a UNWIND range(1, 3000) AS b UNWIND range(1, 3000) AS c RETURN sum(a*b*c)"


@pytest.fixture
def stores(tiny_stores):
    """Stores of their own, to damage, on the server that the tests share."""
    key = os.urandom(16).hex()
    with Stores(tiny_stores.workspace, tiny_stores.tier, limits=QueryLimits(seconds=600), key=key) as own:
        shutil.copytree(tiny_stores.graph_folder, own.graph_folder)
        own.build_sql()
        yield own
    own.discard()


def another_reader(stores):
    return Stores(stores.workspace, stores.tier, key=stores.key)


def administer(stores, statements):
    with stores.server.transaction() as admin:
        [(role,)] = admin.execute(f"SELECT name FROM {stores.schema}.reader")
        admin.execute(statements.format(schema=stores.schema, role=role))


def running(stores):
    """The server's processes that run the endless query."""
    with stores.server.transaction() as admin:
        active = "SELECT pid FROM pg_stat_activity WHERE state = 'active' AND strpos(query, %s) > 0"
        return [pid for (pid,) in admin.execute(active, [ENDLESS_SQL])]


def test_stores_are_not_discarded_under_a_reader_that_has_yet_to_query(stores):
    with another_reader(stores) as reader:
        with pytest.raises(StoreInUseError, match="is in use"):
            stores.discard()
        for folder in (reader.tier.folder, reader.graph_folder, reader.sql_folder):
            with pytest.raises(StoreInUseError):
                stores.workspace.discard(folder)
        assert reader.sql.untrusted(SQL)["rows"] == reader.graph.untrusted(CYPHER)["rows"] == [[4]]
    stores.discard()
    assert not stores.graph_folder.exists() and not stores.is_loaded()


def test_a_graph_that_is_opened_by_its_path_is_leased_too(stores):
    stores.close()
    with Graph(stores.graph_folder / "graph.kuzu"), pytest.raises(StoreInUseError):
        stores.discard()


def test_another_workspace_on_the_same_server_cannot_drop_tables_in_use(stores, tmp_path):
    assert stores.sql.untrusted(SQL)["rows"] == [[4]]
    with stores.server.connect() as admin:
        dsn = f"host={admin.info.host} user=postgres dbname=postgres"
    with Stores(Workspace(tmp_path), stores.tier, dsn, key=stores.key) as other, pytest.raises(StoreInUseError):
        other.discard()
    assert stores.sql.untrusted(SQL)["rows"] == [[4]]


@pytest.mark.parametrize(
    "damage",
    [
        "DROP SCHEMA {schema} CASCADE",
        "DROP TABLE {schema}.patients",
        "REVOKE USAGE ON SCHEMA {schema} FROM {role}",
        "REVOKE SELECT ON {schema}.patients FROM {role}",
        "REVOKE ALL ON ALL TABLES IN SCHEMA {schema} FROM {role}; REVOKE ALL ON SCHEMA {schema} FROM {role}; "
        "DROP ROLE {role}",
    ],
)
def test_damaged_tables_are_an_error(stores, damage):
    assert stores.sql.untrusted(SQL)["rows"] == [[4]]
    administer(stores, damage)
    for query in (SQL, "SELECT table_name FROM information_schema.tables"):
        with pytest.raises(StoreDownError, match="ehr build"):
            stores.sql.untrusted(query)
    with another_reader(stores) as later, pytest.raises(StoreDownError, match="ehr build"):
        later.sql.untrusted(SQL)


@pytest.mark.parametrize("damage", [lambda path: os.truncate(path, 0), os.unlink], ids=["truncated", "gone"])
def test_a_damaged_file_of_postgres_is_an_error_and_no_empty_table(stores, damage):
    with stores.server.transaction() as admin:
        [(file,)] = admin.execute("SELECT pg_relation_filepath(%s)", [f"{stores.schema}.patients"])
    damage(stores.workspace.home / "postgres" / "data" / file)
    with pytest.raises(StoreDownError, match="patients is gone or cut short"):
        stores.sql.untrusted(SQL)


@pytest.mark.parametrize("size", [None, 0, 4096, 100_000])
@pytest.mark.parametrize("is_open", [True, False])
def test_a_damaged_graph_is_an_error(tiny_stores, tmp_path, size, is_open):
    path = tmp_path / "graph.kuzu"
    shutil.copy(tiny_stores.graph.path, path)
    with Graph(path) as graph:
        if is_open:
            assert graph.untrusted(CYPHER)["rows"] == [[4]]
        if size is None:
            path.unlink()
        else:
            os.truncate(path, size)
        for run in (graph.untrusted, graph.query):
            with pytest.raises(StoreDownError, match="ehr build"):
                run(CYPHER)
    if size is not None:
        with pytest.raises(StoreDownError, match="ehr build"), Graph(path) as later:
            later.untrusted(CYPHER)


def test_an_emptied_schema_text_never_reaches_a_prompt(stores):
    (stores.sql_folder / "schema.txt").write_text("")
    with pytest.raises(StoreDownError, match="cut short"):
        _ = stores.sql_schema


def test_a_query_that_an_administrator_cancels_is_not_out_of_time(stores):
    with ThreadPoolExecutor() as threads:
        query = threads.submit(stores.sql.untrusted, ENDLESS_SQL)
        [pid] = wait_for(lambda: running(stores))
        administer(stores, f"SELECT pg_cancel_backend({pid})")
        assert isinstance(query.exception(), StoreDownError)


def test_closing_ends_the_queries_and_opens_nothing_again(stores, tiny_stores):
    with ThreadPoolExecutor() as threads:
        queries = [
            threads.submit(stores.graph.untrusted, ENDLESS_CYPHER),
            threads.submit(stores.sql.untrusted, ENDLESS_SQL),
        ]
        wait_for(lambda: running(stores))
        stores.close()
        assert [type(query.exception(60)) for query in queries] == [StoreClosedError, StoreClosedError]
        for name in ("sql", "graph", "server"):
            assert isinstance(threads.submit(getattr, stores, name).exception(), StoreClosedError)
    wait_for(lambda: not running(tiny_stores))


def test_a_vacuum_does_not_make_a_whole_table_look_cut_short(sample_stores):
    with sample_stores.server.connect(autocommit=True) as admin:
        table = f"{sample_stores.schema}.observations"
        loaded = admin.execute("SELECT pg_relation_size(%s)", [table]).fetchone()
        admin.execute(f"VACUUM {table}")
        assert admin.execute("SELECT pg_relation_size(%s)", [table]).fetchone() == loaded
