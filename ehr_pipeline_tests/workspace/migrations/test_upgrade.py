"""Workspaces that earlier releases have paid for. Each release is taken from git, and really run."""

import io
import itertools
import json
import shutil
import sqlite3
import subprocess
import sys
import tarfile
import threading
import time
from contextlib import closing

import polars as pl
import pytest

from ehr_pipeline_tests.assistant.conftest import Script, small_models  # noqa: F401
from ehr_pipeline_tests.conftest import TINY
from ehr_pipeline_tests.endpoint import Raw, calls
from ehr_pipeline_tests.project import MODEL, Project, question_of, script
from ehr_pipeline_tests.study.test_outside_servers import use_server
from ehr_pipeline_tests.suites.biomed.test_suite import SOURCES

FORMAT_1, FORMAT_2 = "caf5040", "849aa00"
SUITES = {FORMAT_1: ["ehr", "biomed", "safety"], FORMAT_2: ["ehr", "biomed", "safety", "clinic", "shop", "ehrsql"]}
STALE = ["ehr", "clinic", "safety", "ehrsql"]
"""The suites whose prompts or data have changed since, as CHANGELOG.md tells users."""
CELL = ["suite", "model", "approach", "tier", "question_id"]
KEPT = [*CELL, "status", "detail", "attempt", "cost_usd", "judge"]
SHOP = '[databases.shop]\nurl = "sqlite:///sources/mimic_iv.sqlite"\nquestions = "shop.csv"'


def checked_out(commit, folder):
    """Return the environment in which a command is that of this commit."""
    archive = subprocess.run(["git", "archive", commit], cwd=TINY.parents[1], capture_output=True)
    if archive.returncode:
        pytest.skip("this is no clone with the release in its history")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder / "release", filter="data")
    env, where = {"PYTHONPATH": str(folder / "release")}, "import ehr_pipeline; print(ehr_pipeline.__file__)"
    assert env["PYTHONPATH"] in subprocess.check_output([sys.executable, "-c", where], env=env, cwd=folder, text=True)
    return env


@pytest.fixture
def unbuilt(tmp_path, monkeypatch, endpoint):
    project = Project(tmp_path / "project", endpoint)
    shutil.copytree(TINY, project.folder / "csv")
    monkeypatch.chdir(project.folder)
    return project


def write_sources(folder):
    """Write the biomedical files, and one invented database that is both EHRSQL's and the user's own."""
    sources, sql = shutil.copytree(SOURCES, folder / "sources"), "SELECT count(*) FROM cost"
    with closing(sqlite3.connect(sources / "mimic_iv.sqlite")) as db:
        db.executescript("CREATE TABLE cost (event_id INTEGER, label TEXT); INSERT INTO cost VALUES (1, 'tape')")
    (folder / "shop.csv").write_text(f"question,sql\nHow many costs are there?,{sql}\n")
    files = {"data": {"data": [{"id": "q", "question": "How many?"}]}, "label": {"q": sql}, "answer": {"q": "[['1']]"}}
    (sources / "valid").mkdir()
    for name, content in (files | {"annotated": [{"id": "q", "template": "count"}]}).items():
        (sources / "valid" / f"{name}.json").write_text(json.dumps(content))


def model_or_judge(request):
    told = request["messages"][0]["content"]
    if told.startswith("You grade a clinical"):
        return '{"reason": "scripted", "score": 1, "faithfulness": 1, "relevancy": 1}'
    return script(request) if told.startswith(("You answer", "You grade")) else Script()(request)


def paid_cells(cells):
    return cells.filter(model=MODEL).sort(CELL)


def to_keep(cells):
    return paid_cells(cells).filter(~pl.col("suite").is_in(STALE)).select(KEPT).rows()


@pytest.mark.slow
@pytest.mark.parametrize("commit", [FORMAT_1, FORMAT_2])
def test_a_workspace_opens_whole_and_only_what_has_changed_is_paid_for_again(commit, unbuilt, small_models):  # noqa: F811
    project, endpoint, release = unbuilt, unbuilt.endpoint, checked_out(commit, unbuilt.folder.parent)
    write_sources(project.folder)
    top = f'suites = {json.dumps(SUITES[commit])}\nsources = "sources"\nembedding_models = "{small_models}"'
    prices = "input_price = 1\noutput_price = 2"
    project.configure(f'{top}\njudges = ["{MODEL}"]', prices, SHOP * (commit == FORMAT_2), sample=8, sensitive=None)
    endpoint.script = model_or_judge
    project.ehr("run", env=release)
    project.ehr("export", "before.parquet", env=release)
    before = paid_cells(pl.read_parquet("before.parquet"))
    assert set(before.filter(pl.col("cost_usd") > 0)["suite"]) == set(SUITES[commit])
    unchanged = ~pl.col("suite").is_in(STALE)

    assert to_keep(project.results()) == to_keep(before)
    project.here("export", "history.parquet", "--history")
    history = paid_cells(pl.read_parquet("history.parquet"))
    assert history.select(*CELL, "attempt", "cost_usd").equals(before.select(*CELL, "attempt", "cost_usd"))
    assert history["score"].null_count() == 0 and history["prompt"].str.len_chars().min() > 0

    project.here("clean")
    paid, kept = len(endpoint.requests), [name for name in SUITES[commit] if name not in STALE]
    project.run(suites=kept)
    after = paid_cells(project.results())
    assert to_keep(after) == to_keep(before)
    assert after.filter(unchanged)["lenient"].null_count() == 0 and len(endpoint.requests) == paid
    assert set(after.filter(~unchanged)["status"]) <= {"stale", "missing"}
    project.run(suites=["ehr"], approaches=["sql-t2s"])
    assert set(paid_cells(project.results()).filter(approach="sql-t2s")["status"]) == {"answered"}
    assert "has format 3" in project.ehr("status", status=2, env=release).stderr


@pytest.mark.slow
def test_biomed_cells_about_patients_stay_done_if_their_medications_do(unbuilt):
    """The suite is built again before the ledger is first opened. Synthea's medications have gained code systems."""
    project = unbuilt
    shutil.rmtree(project.folder / "csv")
    with (shutil.copytree(TINY.with_name("ward"), project.folder / "csv") / "medications.csv").open("a") as file:
        file.writelines(f"7,6,2121-01-01 09:00:00,,{drug},active\n" for drug in ("Warfarin", "Aspirin"))
    project.configure(f'suites = ["biomed"]\nsources = "{SOURCES}"\napproaches = ["biomed-cypher"]', sample=None)
    project.ehr("run", env=checked_out(FORMAT_2, project.folder.parent))
    assert any("(id 7)" in question_of(request) for request in project.endpoint.requests)
    project.build()
    assert project.run() == 0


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
def test_only_the_cells_that_the_first_release_got_wrong_are_withdrawn(unbuilt, endpoint):
    project, release = unbuilt, checked_out(FORMAT_1, unbuilt.folder.parent)
    endpoint.script = conversations = Conversations()
    limits = "time_limit = 15\nquery_time_limit = 15\nconcurrency = 16"
    run = ("run", "--sample", 14, "--approach", "sql-t2s", "--approach", "graph-cypher", "--approach", "clinic")
    use_server(project, limits, faults=["hang"])
    project.edit("ehr.toml", "sensitive = false", "")  # which that release did not have
    try:
        project.ehr(*run, env=release)
    finally:
        conversations.is_healthy.set()
    assert len(conversations.given) == 3 * 14
    wrong = {cell for cell, steps in conversations.given.items() if steps in TO_ASK_AGAIN[cell[0]]}

    use_server(project, limits)
    project.here("export", "history.parquet", "--history")
    withdrawn = pl.read_parquet("history.parquet").filter(pl.col("withdrawn").is_not_null())
    tool_of = {"sql-t2s": "run_sql", "graph-cypher": "run_cypher", "clinic": "count"}
    found = [(row["approach"], {"messages": json.loads(row["transcript"])}) for row in withdrawn.to_dicts()]
    assert {(tool_of[approach], question_of(request)) for approach, request in found} == wrong
    assert len(wrong) == 9 and withdrawn["withdrawn"].str.contains("scored it 0 with no reply at all").any()


@pytest.mark.slow
def test_the_plans_of_format_2_become_requests_that_ask_for_the_same(sums):
    release = checked_out(FORMAT_2, sums.folder)
    sums.ehr("run", "--until-decided", "--budget", 5, status=1, env=release)
    sums.ehr("run", "--model", "control/refuse", "--sample", 3, "--repeats", 2, env=release)
    sums.ehr("export", "before.csv", env=release)
    before, after = pl.read_csv("before.csv"), sums.results()
    assert after.select(*CELL, "repeat", "status").rows() == before.select(*CELL, "repeat", "status").rows()
    sums.configure("budget = 100")
    assert sums.launch("backfill") and 24 <= sums.calls < 60  # the race, where all would take 120
