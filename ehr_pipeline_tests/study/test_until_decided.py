"""`--until-decided`: its rule, and a run that is stopped by the budget, goes on in Dagster, and is filled in."""

import sqlite3
from collections import Counter

import numpy as np
import pytest

from ehr_pipeline.orchestration.definitions import build_definitions
from ehr_pipeline.orchestration.instance import open_instance
from ehr_pipeline.study.stopping import Stop, progress
from ehr_pipeline.workspace.settings import load_settings
from ehr_pipeline_tests.project import MODEL, Project, question_of

SETTINGS = """
suites = ["sums"]
[databases.sums]
url = "sqlite:///sums.db"
questions = "sums.csv"
graph = false
[models."{model}"]
api_base = "{url}"
input_price = 5000
output_price = 0
"""


def test_a_clear_loser_is_stopped_in_the_first_round_and_an_equal_one_late():
    found = progress({"a": [1] * 300, "b": [0] * 12, "c": [1] * 300}, 300, 0.03)
    assert found.is_over and found.remaining == ["a"] and found.stops[0] == Stop("b", 12, 0, "a", 1)
    assert 100 < found.stops[1].questions == found.questions < 300
    assert progress({"a": [1] * 12, "b": [0] * 11}, 300, 0.03).stops == []


def test_the_best_approach_is_seldom_stopped_by_one_just_past_the_margin():
    rng, wrong = np.random.default_rng(0), 0
    for _ in range(400):
        scores = {name: rng.permutation(np.arange(300) < right) for name, right in (("worse", 200), ("best", 210))}
        wrong += progress(scores, 300, 0.03).remaining == ["worse"]
    assert 0 < wrong <= 0.05 * 400


@pytest.mark.slow
def test_it_obeys_the_budget_goes_on_in_dagster_and_a_full_run_reuses_its_cells(tmp_path, endpoint, monkeypatch):
    def script(request):
        """It is right with the schema in its prompt. When it has to explore, it is right for one number in three."""
        number = int(question_of(request).split()[2])
        return f"ANSWER: {2 * number if len(request['tools']) == 1 or number % 3 == 0 else -1}"

    monkeypatch.chdir(tmp_path)
    project, endpoint.script = Project(tmp_path, endpoint), script
    sqlite3.connect("sums.db").execute("CREATE TABLE one (a)").connection.close()
    rows = [f"What is {n} twice?,SELECT {n} + {n}\n" for n in range(60)]
    (tmp_path / "sums.csv").write_text("question,sql\n" + "".join(rows))
    (tmp_path / "ehr.toml").write_text("max_turns = 1" + SETTINGS.format(model=MODEL, url=endpoint.url))

    told = project.here("run", "--until-decided", "--dry-run").stdout
    assert "120 cells would run" in told and "the least is 24 cells" in told
    assert project.run(until_decided=True, budget=5) == 10  # at 50 cents a call
    assert project.last.decision[MODEL]["decision"] == "incomplete"
    assert "--until-decided" in project.last.decision[MODEL]["command"]

    settings = load_settings()
    with open_instance(settings) as instance:
        assert build_definitions(settings).resolve_job_def("backfill").execute_in_process(instance=instance).success
    assert project.run(until_decided=True) == 0 and not project.problems
    decision = project.last.decision[MODEL]
    [stop] = decision["stopped"]
    assert (decision["decision"], decision["approach"], stop["approach"]) == (
        "ship",
        "sums-sql-t2s",
        "sums-sql-explore",
    )
    assert "better by more than 0.03" in decision["headline"] and "stopped early" in project.last.report.read_text()
    assert len(endpoint.requests) == 2 * stop["questions"] < 60
    assert project.here("status").returncode == 0

    assert project.run() == 120 - 2 * stop["questions"]
    assert set(Counter(attempt.key for attempt in project.attempts()).values()) == {1}
    assert project.last.decision[MODEL]["headline"] == "Ship sums-sql-t2s."
