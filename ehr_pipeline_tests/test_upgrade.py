"""A workspace that the release of format 1 has paid for. That release is taken from git, and really run."""

import io
import itertools
import shutil
import subprocess
import sys
import tarfile
import threading
import time
from pathlib import Path

import polars as pl
import pytest

from ehr_pipeline_tests.assistant.conftest import Script, small_models  # noqa: F401
from ehr_pipeline_tests.conftest import TINY
from ehr_pipeline_tests.endpoint import Raw, calls
from ehr_pipeline_tests.project import MODEL, Project, question_of, script
from ehr_pipeline_tests.study.test_outside_servers import use_server
from ehr_pipeline_tests.suites.biomed.test_suite import SOURCES

FORMAT_1 = "caf5040"
SUITES = ("--suite", "ehr", "--suite", "biomed", "--suite", "safety")
KEPT = ("suite", "model", "approach", "tier", "question_id", "attempt", "cost_usd", "judge")


@pytest.fixture
def release(tmp_path):
    archive = subprocess.run(["git", "archive", FORMAT_1], cwd=Path(__file__).parents[1], capture_output=True)
    if archive.returncode:
        pytest.skip("this is no clone with the release in its history")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(tmp_path / "release", filter="data")
    return {"PYTHONPATH": str(tmp_path / "release")}


@pytest.mark.slow
def test_its_cells_stay_done_but_for_the_safety_suites(tmp_path, monkeypatch, endpoint, release, small_models):  # noqa: F811
    def model_or_judge(request):
        told = request["messages"][0]["content"]
        if told.startswith("You grade a clinical"):
            return '{"reason": "scripted", "score": 1, "faithfulness": 1, "relevancy": 1}'
        return script(request) if told.startswith(("You answer", "You grade")) else Script()(request)

    project = Project(tmp_path / "project", endpoint)
    shutil.copytree(TINY, project.folder / "csv")
    monkeypatch.chdir(project.folder)
    project.configure(
        f'embedding_models = "{small_models}"', "input_price = 1\noutput_price = 2", sample=8, sensitive=None
    )
    endpoint.script = model_or_judge
    run = ("run", *SUITES, "--sources", SOURCES, "--model", MODEL, "--model", "control/reference", "--judge", MODEL)
    where = "import ehr_pipeline; print(ehr_pipeline.__file__)"
    assert release["PYTHONPATH"] in subprocess.check_output([sys.executable, "-c", where], env=release, text=True)
    project.ehr(*run, env=release)
    project.ehr("export", "before.parquet", env=release)
    before, paid = pl.read_parquet("before.parquet").select(KEPT), len(endpoint.requests)
    assert set(before.filter(model=MODEL)["suite"]) == {"ehr", "biomed", "safety"}

    assert "An earlier release built" in project.ehr("status", status=1).stderr
    opened = project.results()
    assert set(opened.filter(suite="safety", model=MODEL)["status"]) == {"stale"}  # the gate is another one
    before, opened = (cells.filter(pl.col("suite") != "safety") for cells in (before, opened))
    assert opened.select(KEPT).equals(before)
    assert opened["lenient"].count() == len(before)  # which that release did not store, so each was scored again
    project.ehr("verify")
    project.ehr("clean")
    project.ehr(*run)
    of_the_assistant = ("You route", "You draft", "You are the safety reviewer", "You grade a clinical")
    assert all(request["messages"][0]["content"].startswith(of_the_assistant) for request in endpoint.requests[paid:])
    assert project.results().filter(pl.col("suite") != "safety").select(KEPT).equals(before)
    assert "An earlier release built" not in project.ehr("status").stderr
    assert "has format 3" in project.ehr("status", status=2, env=release).stderr


HANG, SLOW = "a hang", "a slow turn"
COUNT = "SELECT count(*) FROM patients"
RANDOM = "SELECT id FROM patients ORDER BY random() LIMIT 1"
TO_ASK_AGAIN = {
    "run_sql": [
        [HANG],
        [calls("no_such_tool", {}), HANG],
        ["SELECT age(DATE '2020-06-01', DATE '1970-07-01')", COUNT],
        [RANDOM],
        [COUNT, "SELECT current_schema()"],
        [r"SELECT E'\n'"],
        ["WITH system AS (SELECT 1 AS n) SELECT s.n FROM system s, (SELECT 1 AS system) t WHERE t.system = 1"],
    ],
    "run_cypher": [["MATCH (p:Patient) RETURN count(*) AS load"]],
    "count": [[calls("count", {})]],
}
TO_KEEP = {
    "run_sql": [
        [SLOW] * 9,
        [RANDOM, COUNT],
        ["SELECT * FROM visits"],
        ["SELECT pg_sleep(1)"],
        ["WITH gone AS (DELETE FROM patients RETURNING id) SELECT * FROM gone"],
        ["SELECT extract(year FROM age(DATE '2020-06-01', DATE '1970-07-01'))"],
        ["SELECT timestamp '2020-06-01' - timestamp '2020-01-01' WHERE now() > now() - interval '1 year'"],
    ],
    "run_cypher": [["LOAD FROM 'patients.csv' RETURN count(*) AS load"], ["MATCH (p:Patient) DELETE p"]],
}


class Conversations:
    """A script that gives each new question of a tool the next of the conversations above, and then answers."""

    def __init__(self):
        self.given, self.is_healthy = {}, threading.Event()
        self._left = {tool: iter(TO_ASK_AGAIN[tool] + TO_KEEP.get(tool, [])) for tool in TO_ASK_AGAIN}

    def __call__(self, request):
        tool, _ = cell = cell_of(request)
        if cell not in self.given:
            self.given[cell] = next(self._left[tool], [])
        turn = sum(message["role"] == "assistant" for message in request["messages"])
        step = next(itertools.islice(self.given[cell], turn, None), None)
        if step == HANG and not self.is_healthy.is_set():
            self.is_healthy.wait()
            return Raw(200, None)
        if step == SLOW:
            time.sleep(3)
            return calls("no_such_tool", {})
        if step in (None, HANG):
            return "ANSWER: 1"
        return calls(tool, {"query": step}) if isinstance(step, str) else step


def cell_of(request):
    return request["tools"][0]["function"]["name"], question_of(request)


@pytest.mark.slow
def test_only_the_cells_that_it_got_wrong_are_asked_again(tmp_path, monkeypatch, endpoint, release):
    project = Project(tmp_path / "project", endpoint)
    shutil.copytree(TINY, project.folder / "csv")
    monkeypatch.chdir(project.folder)
    endpoint.script = conversations = Conversations()
    limits = "time_limit = 15\nquery_time_limit = 15\nconcurrency = 16"
    run = ("run", "--sample", 14, "--approach", "sql-t2s", "--approach", "graph-cypher", "--approach", "clinic")
    use_server(project, limits, faults=["hang"])
    try:
        project.ehr(*run, env=release)
    finally:
        conversations.is_healthy.set()
    assert len(conversations.given) == 3 * 14
    wrong = {cell for cell, steps in conversations.given.items() if steps in TO_ASK_AGAIN[cell[0]]}

    endpoint.requests.clear()
    use_server(project, limits)
    assert "an earlier release scored it 0 with no reply at all" in str(project.states())
    assert project.results(sample=14).filter(status="error")["score"].to_list() == [None] * 9
    project.ehr(*run)
    assert set(map(cell_of, endpoint.requests)) == wrong
    results = [each.get("content") for request in endpoint.requests for each in request["messages"][3:]]
    assert not [text for text in results if text and text.startswith("Error") and "no_such_tool" not in text]
    assert len(project.attempts()) == 3 * 14 + 9
