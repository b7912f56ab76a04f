"""A score rests on one version of the user's data, whatever happens to their database."""

import asyncio
import json
import os
from contextlib import closing, contextmanager

import pytest

from ehr_pipeline import EhrError, suites
from ehr_pipeline.api import exams
from ehr_pipeline.api.outcome import Listener
from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.builds.build import Build
from ehr_pipeline.builds.cohort import Cohort
from ehr_pipeline.models.reply import Reply, ToolCall
from ehr_pipeline.stores.limits import StoreDownError
from ehr_pipeline.tools.session import ToolFaultError
from ehr_pipeline.workspace.errors import RefusalError
from ehr_pipeline.workspace.settings import load_settings
from ehr_pipeline_tests.endpoint import calls
from ehr_pipeline_tests.project import MODEL
from ehr_pipeline_tests.suites.database.conftest import ENGINES, table, write_questions

WARD = """
CREATE TABLE stays (id INTEGER); INSERT INTO stays VALUES (1), (2);
CREATE TABLE beds (id INTEGER); INSERT INTO beds VALUES (10);
CREATE TABLE log (stays INTEGER, beds INTEGER)"""
COUNT = "SELECT count(*) FROM stays"


class Ward:
    """A built suite on a database of its own, with one question."""

    def __init__(self, project, databases, name, engine, gold, script, **more):
        self.project, self._databases, self.name, self._engine = project, databases, name, engine
        write_questions(project.folder / "questions.csv", [("n", "How many?", gold, "", "")])
        self.given = {"databases": {"ward": table(databases.make(engine, name, script), **more)}, "suites": ["ward"]}
        project.build(**self.given)

    def change(self, script):
        self._databases.change(self._engine, self.name, script)

    def build(self):
        settings = load_settings(**self.given)
        return Build(suites.available(settings)["ward"], Cohort(settings))

    @contextmanager
    def task(self):
        build = self.build()
        with closing(build.recipe.open(build.settings, build.published[0], None)) as task:
            yield task, task.approaches["ward-sql-t2s"].tools.stores

    def gold_and_data_key(self):
        self.project.build(**self.given)
        with self.task() as (task, _):
            return task.bank.questions[0].rows, task.approaches["ward-sql-t2s"].data


@pytest.fixture
def ward(empty, databases, tmp_path):
    def make(engine="postgresql", gold=COUNT, script=WARD, **more):
        return Ward(empty, databases, tmp_path.name.lower(), engine, gold, script, **more)

    return make


@pytest.mark.parametrize("engine", ENGINES)
def test_beyond_the_chosen_tables_only_what_gold_reads_is_followed(ward, engine):
    ward = ward(engine, "SELECT max(beds.id) AS log FROM stays, beds", tables=["stays"])
    gold, key = ward.gold_and_data_key()
    assert gold == [[10]] and ward.build().is_current()
    ward.change("INSERT INTO log VALUES (1, 1)")
    assert ward.gold_and_data_key() == (gold, key)
    ward.change("UPDATE beds SET id = 11")
    assert not ward.build().is_current()
    new_gold, new_key = ward.gold_and_data_key()
    assert new_gold == [[11]] and new_key != key


@pytest.mark.parametrize(
    ("engine", "function"),
    [
        ("duckdb", "CREATE OR REPLACE MACRO top() AS (SELECT max(id) + {} FROM beds)"),
        ("postgresql", "CREATE OR REPLACE FUNCTION top() RETURNS int STABLE RETURN (SELECT max(id) + {} FROM beds)"),
    ],
)
def test_a_function_that_gold_calls_is_followed_with_its_tables(ward, engine, function):
    ward = ward(engine, "SELECT top()", f"{WARD}; {function.format(0)}", tables=["stays"])
    for change, gold in ((function.format(5), 15), ("UPDATE beds SET id = 20", 25)):
        ward.change(change)
        assert ward.gold_and_data_key()[0] == [[gold]]


def test_a_file_that_keeps_its_size_and_time_is_seen_to_change(ward, databases, monkeypatch):
    monkeypatch.setattr("ehr_pipeline.records.export._TICK_SECONDS", 0)  # so that its digest is cached
    ward = ward("sqlite")
    path = databases.folder / f"{ward.name}.sqlite"
    before = path.stat()
    ward.change("UPDATE stays SET id = 3 WHERE id = 2")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size and not ward.build().is_current()


def test_a_quiet_server_is_not_read_through_again(ward, databases):
    ward = ward()
    with databases.server.connect(dbname=ward.name) as owner:
        owner.execute("SET lock_timeout = '1s'")
        ward.build().is_current()
        owner.execute("LOCK stays")  # which any reading of it would wait for
        assert ward.build().is_current()


def test_queries_read_one_snapshot_and_what_is_served_follows_the_server(ward):
    ward = ward()
    with ward.task() as (task, database):
        assert database.sql(COUNT)["rows"] == [[2]]
        ward.change("INSERT INTO stays VALUES (3)")
        assert database.sql(COUNT)["rows"] == [[2]]
        assert task.live_stores.sql(COUNT)["rows"] == [[3]]


@pytest.mark.parametrize(
    ("change", "undo"),
    [
        ("TRUNCATE stays", "INSERT INTO stays VALUES (1), (2)"),
        ("ALTER TABLE stays RENAME TO old", "ALTER TABLE old RENAME TO stays"),
        ("ALTER TABLE stays RENAME id TO old", "ALTER TABLE stays RENAME old TO id"),
        ("REVOKE SELECT ON stays FROM reader", "GRANT SELECT ON stays TO reader"),
    ],
)
def test_a_change_that_no_snapshot_hides_is_an_error_until_it_is_undone(ward, change, undo):
    ward = ward()
    with ward.task() as (_, database):
        assert database.sql("SELECT count(id) FROM stays")["rows"] == [[2]]
        ward.change(f"SET lock_timeout = '5s'; {change}")
        with pytest.raises(StoreDownError, match="has changed since its gold was made"):
            database.sql("SELECT count(id) FROM stays")
        ward.change(undo)
        assert database.sql("SELECT count(id) FROM stays")["rows"] == [[2]]


def test_cells_of_changed_data_are_asked_again_when_it_is_restored(ward, empty):
    def script(request):
        last = request["messages"][-1]
        if last["role"] == "tool":
            return f"ANSWER: {json.loads(last['content'])['result']}"
        if len(empty.endpoint.requests) == 1:
            ward.change("INSERT INTO stays VALUES (3)")
        return calls("run_sql", {"query": COUNT})

    ward, empty.endpoint.script = ward(), script
    given = ward.given | {"approaches": ["sql-t2s"], "models": {MODEL: {"api_base": empty.endpoint.url}}}
    empty.run(**given)
    assert empty.last.cells["score"].to_list() == [None]
    assert "s3cret" not in (empty.home / "builds.json").read_text()
    ward.change("DELETE FROM stays WHERE id = 3")
    empty.run(**given)
    assert empty.last.cells.select("status", "score").rows() == [("answered", 1)]


@pytest.mark.parametrize("engine", ["sqlite", "postgresql"])
def test_the_data_that_an_agent_could_read_by_itself_is_checked(ward, engine):
    ward = ward(engine, tables=["stays"])
    with ward.task() as (task, _):
        ward.change("INSERT INTO log VALUES (1, 1)")
        task.check_data()
        ward.change("INSERT INTO stays VALUES (3)")
        with pytest.raises(StoreDownError, match="has changed"):
            task.check_data()
        ward.change("DELETE FROM stays WHERE id = 3")
        task.check_data()


def test_a_server_that_is_down_is_never_the_contestants_fault(ward, databases, monkeypatch):
    monkeypatch.setattr("ehr_pipeline.stores.sql.postgres._OWN_SECONDS", 0)
    ward = ward()
    call = ToolCall("1", "run_sql", {"query": COUNT})
    cut = json.dumps({"result": "result_1a2b3c", "rows": [], "truncated": True})
    messages = [Reply("", (call,)).message(), {"role": "tool", "tool_call_id": "1", "content": cut}]
    with ward.task() as (task, database), databases.server.connect(autocommit=True) as admin:
        database.sql(COUNT)
        admin.execute(f"ALTER DATABASE {ward.name} ALLOW_CONNECTIONS false")
        admin.execute("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s", [ward.name])
        with pytest.raises(StoreDownError):
            database.sql(COUNT)
        with pytest.raises(StoreDownError):
            task.finish(Ask("How many?", "table"), "ANSWER: result_1a2b3c", messages)
        with pytest.raises(EhrError, match="cannot be reached"):
            ward.build().is_current()
        admin.execute(f"ALTER DATABASE {ward.name} ALLOW_CONNECTIONS true")
        assert database.sql(COUNT)["rows"] == [[2]]


def test_an_exam_takes_no_answer_that_an_outage_or_a_change_may_have_spoilt(ward, databases, monkeypatch):
    monkeypatch.setattr("ehr_pipeline.stores.sql.postgres._OWN_SECONDS", 0)
    ward = ward()
    settings = load_settings(models=["desk"], approaches=["sql-t2s"], **ward.given)
    exams.enrol(settings, None, Listener())

    async def sit(admin):
        async with exams.opened(settings, None, Listener()) as exam:
            await exam.next_question()
            admin.execute(f"ALTER DATABASE {ward.name} ALLOW_CONNECTIONS false")
            admin.execute(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s", [ward.name]
            )
            with pytest.raises(ToolFaultError):
                await exam.call("run_sql", {"query": COUNT})
            admin.execute(f"ALTER DATABASE {ward.name} ALLOW_CONNECTIONS true")
            with pytest.raises(RefusalError, match="no fault of yours"):
                await exam.submit_answer("unanswerable")
            await exam.call("run_sql", {"query": COUNT})
            ward.change("INSERT INTO stays VALUES (3)")
            with pytest.raises(RefusalError, match="data has changed"):
                await exam.submit_answer("3")

    with databases.server.connect(autocommit=True) as admin:
        asyncio.run(sit(admin))
    assert ward.project.attempts() == []
