"""What other commands, and damage, do to a run or an MCP server that is reading the stores."""

import asyncio
import json
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from mcp import Client, StdioServerParameters

from ehr_pipeline.builds import cleaning
from ehr_pipeline.builds.published import open_stores
from ehr_pipeline.workspace.errors import EhrError, OutstandingError
from ehr_pipeline.workspace.leases import Lease
from ehr_pipeline.workspace.settings import load_settings
from ehr_pipeline_tests.project import FIRST_CALLS, script, wait_for


def tool_results(project):
    requests = project.endpoint.requests
    return [message["content"] for each in requests for message in each["messages"] if message["role"] == "tool"]


def drop_patients():
    with open_stores(None) as stores, stores.server.transaction() as admin:
        admin.execute(f"DROP TABLE {stores.schema}.patients")


def cut_graph(project):
    [graph] = project.home.glob("stores/graph-*/graph.kuzu")
    os.truncate(graph, 8192)


@pytest.mark.slow
def test_a_forced_build_other_data_and_clean_leave_a_run_its_stores(project):
    may_answer = threading.Event()
    project.endpoint.script = lambda request: may_answer.wait(900) and script(request)
    project.configure(sample=2)
    before = {path: path.stat().st_mtime_ns for path in project.home.glob("stores/*/*")}
    with ThreadPoolExecutor() as threads:
        run = threads.submit(project.run, concurrency=1)
        try:
            wait_for(lambda: project.endpoint.requests)
            assert "Tier 4 is in use" in project.ehr("build", "--force").stderr
            project.edit("csv/observations.csv", "70.5", "71.5")
            project.ehr("build")
            assert project.ehr("clean", "--dry-run").stdout == ""
            said = project.ehr("clean")
            assert "Removed 0 " in said.stdout and "6 more are left" in said.stderr
        finally:
            may_answer.set()
        run.result()
    assert [each.status for each in project.attempts()] == ["answered"] * 10
    assert "have changed" in project.problems and project.last.cells["status"].to_list() == ["stale"] * 10
    assert len(tool_results(project)) == 6 and not [text for text in tool_results(project) if "Error" in text]
    assert {path: path.stat().st_mtime_ns for path in before} == before
    assert "Removed 6 " in project.ehr("clean").stdout


@pytest.mark.slow
def test_a_store_that_breaks_in_a_run_is_an_error_that_the_model_never_hears_of(project):
    once = threading.Lock()

    def break_and_answer(request):
        if once.acquire(blocking=False):
            drop_patients()
            cut_graph(project)
        return script(request)

    project.endpoint.script = break_and_answer
    project.configure('approaches = ["graph", "graph-cypher", "sql-t2s"]\nconcurrency = 1', sample=2)
    project.run()
    assert project.last.cells.select("status", "score").rows() == [("error", None)] * 6
    assert "ehr build --force" in project.problems and tool_results(project) == []

    asked = len(project.endpoint.requests)
    with pytest.raises(EhrError, match="ehr build --force"):
        project.run()
    assert len(project.endpoint.requests) == asked

    project.build(force=True)
    project.run()
    assert project.last.cells["status"].to_list() == ["answered"] * 6


@pytest.mark.slow
def test_an_mcp_server_keeps_its_stores_and_calls_their_damage_an_internal_error(project):
    def server(name):
        words = ["-m", "ehr_pipeline", "mcp", name]
        return Client(StdioServerParameters(command=sys.executable, args=words, env={"EHR_HOME": str(project.home)}))

    async def counts(sql, cypher):
        calls = ((sql, "run_sql"), (cypher, "run_cypher"))
        return [await client.call_tool(tool, FIRST_CALLS[tool]) for client, tool in calls]

    async def main():
        async with server("sql") as sql, server("cypher") as cypher:
            await asyncio.to_thread(project.build, force=True)
            project.edit("csv/observations.csv", "70.5", "71.5")
            with open_stores(None) as old:
                graph, schema = old.graph.path, old.schema
            await asyncio.to_thread(project.build)
            in_use = cleaning.clean(load_settings()).in_use
            assert sorted(folder.name.partition("-")[0] for folder in in_use) == ["graph", "sql", "tier"]
            assert [json.loads(each.content[0].text)["rows"] for each in await counts(sql, cypher)] == [[[4]], [[4]]]

            os.truncate(graph, 8192)
            with open_stores(None) as new, new.server.transaction() as admin:
                admin.execute(f"DROP TABLE {schema}.patients")
            for result in await counts(sql, cypher):
                assert result.is_error and result.content[0].text.startswith("internal error: ")

    asyncio.run(main())


def test_clean_removes_nothing_during_a_build(project):
    (unpublished := project.home / "stores" / "tier-new").mkdir()
    with Lease(project.home / "stores"), pytest.raises(OutstandingError, match="in progress"):
        cleaning.clean(load_settings())
    assert cleaning.clean(load_settings()).removed == [unpublished]
