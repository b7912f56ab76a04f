"""The worked example of docs/your-database.md, and a toolbox that is served over HTTP."""

import asyncio
import runpy
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from mcp import Client

from ehr_pipeline.api.serving import on_real_records
from ehr_pipeline_tests.endpoint import calls
from ehr_pipeline_tests.project import MODEL, wait_for

EXAMPLE = Path(__file__).parents[3] / "docs" / "example" / "database"


@contextmanager
def serving(*command):
    """Runs the command with a free port as its last word, and gives that port once it listens."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def listens():
        assert process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([sys.executable, *command, str(port)]) as process:
        try:
            wait_for(listens)
            yield port
        finally:
            process.terminate()


@pytest.mark.slow
def test_the_example_runs_and_its_tools_can_be_served(empty, monkeypatch):
    def script(request):
        last = request["messages"][-1]
        return f"ANSWER: {last['content']}" if last["role"] == "tool" else calls("count_stays", {})

    async def count_stays(port):
        async with Client(f"http://127.0.0.1:{port}/mcp") as client:
            return (await client.call_tool("run_sql", {"query": "SELECT count(*) FROM stays"})).structured_content

    shutil.copytree(EXAMPLE, empty.folder, dirs_exist_ok=True)
    runpy.run_path("make_database.py")
    empty.endpoint.script = script
    monkeypatch.setenv("OPENAI_BASE_URL", empty.endpoint.url)
    monkeypatch.setenv("WARD_TOKEN", "a-token-for-the-test")
    with serving("http_server.py") as port:
        empty.edit("ehr.toml", "8765", str(port))
        empty.here("run", "--model", MODEL, "--approach", "census", "--approach", "mine")
        monkeypatch.setenv("WARD_TOKEN", "a-wrong-token")
        assert "could not be reached" in empty.here("run", "--model", MODEL, "--approach", "census", status=2).stderr
    right = empty.results().filter(score=1).select("model", "approach", "question_id")
    assert sorted(right.rows()) == [("mine", "mine", "phone"), ("mine", "mine", "stays"), (MODEL, "census", "stays")]
    empty.edit("http_server.py", "Count the", "Tally the")
    empty.edit("agent.py", "count(*)", "count(id)")
    assert empty.states() == {("stale", "tools changed"): 5, ("stale", "agent changed"): 5}
    with serving("-m", "ehr_pipeline", "mcp", "ward-sql-t2s", "--port") as port:
        assert asyncio.run(count_stays(port))["rows"] == [[3]]
        assert "is in use" in empty.here("mcp", "ward-sql-t2s", "--port", port, status=2).stderr
    assert "no approach to ship" in empty.here("mcp", status=2).stderr


def test_a_winner_of_the_clinic_suite_is_served_on_the_records_and_not_on_the_invented_notes(empty):
    served = [on_real_records(name) for name in ("clinic-sql-t2s", "clinic-graph", "ehrsql-sql-t2s")]
    assert served == ["sql-t2s", "graph", "ehrsql-sql-t2s"]
