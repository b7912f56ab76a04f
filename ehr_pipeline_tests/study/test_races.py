"""A race costs the same and ends the same, whoever launches it and however it is interrupted."""

import csv
import shlex
from collections import Counter

import pytest

import ehr_pipeline
from ehr_pipeline.api import serving
from ehr_pipeline.orchestration import sensors
from ehr_pipeline_tests.endpoint import Raw
from ehr_pipeline_tests.project import MODEL
from ehr_pipeline_tests.sums import BETTER, WORSE, script

RACE = "until_decided = true"


def decision():
    return ehr_pipeline.results().decision[MODEL]


def is_won_early(sums, calls_before=0):
    found = decision()
    [stop] = found["stopped"]
    assert (found["decision"], found["approach"], stop["approach"]) == ("ship", BETTER, WORSE)
    return sums.calls - calls_before == 2 * stop["questions"] < 60


@pytest.mark.slow
def test_it_obeys_the_budget_goes_on_in_dagster_and_a_full_run_reuses_its_cells(sums):
    told = sums.here("run", "--until-decided", "--dry-run").stdout
    assert "120 cells would run" in told and "the least is 24 cells" in told
    assert sums.run(until_decided=True, budget=5) == 10
    assert decision()["decision"] == "incomplete" and "--until-decided" in decision()["command"]

    sums.configure("budget = 100")
    assert sums.launch("backfill") and is_won_early(sums)
    assert f"{WORSE} was stopped after" in sums.last.report.read_text()
    assert sums.run(until_decided=True) == 0 and not sums.problems
    assert "0 cells would run" in sums.here("run", "--until-decided", "--dry-run").stdout
    sums.here("status")

    sums.run()
    assert sums.calls == 120 and set(Counter(attempt.key for attempt in sums.attempts()).values()) == {1}
    assert decision()["headline"] == f"Ship {BETTER}."


@pytest.mark.slow
def test_launching_its_partitions_pays_for_the_race_alone_and_turning_it_off_makes_the_rest_due(sums):
    sums.configure(RACE)
    assert sums.green() == {BETTER: False, WORSE: False}
    assert sums.launch("evaluate", WORSE) and sums.launch("evaluate", BETTER) and is_won_early(sums)
    assert sums.green() == {BETTER: True, WORSE: True}

    sums.configure()
    assert f"{120 - sums.calls} cells would run" in sums.here("run", "--dry-run").stdout
    assert sums.launch("backfill") and sums.calls == 120


@pytest.mark.slow
def test_a_changed_model_is_raced_again_to_the_end_although_its_first_run_fails(sums):
    sums.configure(RACE)
    sums.run()
    sums.configure(RACE, 'revision = "2"')

    def act(cursor):
        tick = sums.tick(sensors.model_changed, cursor)
        launched = [
            sums.launch("evaluate", each.partition_key.partition(":")[0], each.tags) for each in tick.run_requests
        ]
        return tick.cursor, launched

    sums.endpoint.script = lambda request: Raw(500, {"error": {"message": "down"}})
    cursor, launched = act(None)
    assert launched == [False, False]
    sums.endpoint.script, calls = script, sums.calls
    cursor, launched = act(cursor)
    assert launched == [True, True] and is_won_early(sums, calls)
    assert act(cursor)[1] == []


@pytest.mark.slow
def test_the_finishing_command_of_a_full_run_does_not_start_a_race(sums):
    sums.configure(RACE)
    sums.here("run", "--in-full", "--sample", 30, "--budget", 25, status=1)
    sums.here(*shlex.split(decision()["command"])[1:])
    assert sums.calls == 60


@pytest.mark.slow
def test_after_a_race_every_screen_has_the_same_counts_costs_and_scores(sums):
    rows = [line.split() for line in sums.here("run", "--until-decided").stdout.splitlines()[1:3]]
    ranking = {each["approach"]: each for each in decision()["ranking"]}
    with (sums.home / "report/tables/sums_cost.csv").open() as stream:
        in_report = {row["approach"]: row for row in csv.DictReader(stream)}
    for _, approach, _, cells, score, cost in rows:
        own, row = ranking[approach], in_report[approach]
        assert (cells, score) == (f"{own['scored']}/{own['planned']}", f"{own['score']:.3f}")
        assert float(cost.strip("$")) == own["cost_usd"] == float(row["usd"]) == own["scored"] / 2
        assert float(row["mean_score"]) == pytest.approx(own["score"], abs=1e-4)
    assert decision()["cells"] == {"planned": sums.calls, "scored": sums.calls}


@pytest.mark.slow
def test_models_and_an_agent_race_together_and_the_dear_one_is_stopped_for_its_cheaper_equal(sums):
    cheap = f'[models."openai/cheap"]\napi_base = "{sums.endpoint.url}"\ninput_price = 500\noutput_price = 0'
    sums.configure(rest=cheap)
    race = {"until_decided": True, "margin": 0.2, "agents": {"mine": lambda question: "-1"}}
    sums.run(**race, budget=8)
    assert sums.last.choice["decision"] == "incomplete" and " && " not in sums.last.choice["command"]
    assert f"--model openai/cheap --model {MODEL}" in sums.last.choice["command"]
    sums.run(**race)
    found = sums.last.choice
    assert (found["decision"], found["model"], found["approach"]) == ("ship", "openai/cheap", BETTER)
    stops = {each["contestant"]: each for each in found["stopped"]}
    dear = stops[f"{MODEL} with {BETTER}"]
    assert len(stops) == 4 and stops["mine"]["questions"] == 12 and dear["why"] == "cost" and dear["questions"] < 60
    assert ehr_pipeline.results().choice == found and not sums.problems
    with serving.deployed(None, None, pytest.fail) as (toolbox, _):
        assert list(toolbox.tools) == ["run_sql"]  # of the better approach


@pytest.mark.slow
def test_a_race_that_cannot_go_on_says_whose_cells_lack_a_score_and_why(project):
    rows = "".join(f"Why did Ada101 stop drug {n}?,She had a cough for {n} days.\n" for n in range(14))
    (project.folder / "own.csv").write_text(f"question,answer\n{rows}")
    judge = f'[judges."openai/a"]\napi_base = "{project.endpoint.url}"\n'
    project.configure('approaches = ["llm-only", "sql-fts"]\nquestions = ["own.csv"]', rest=judge, sample=14)
    project.endpoint.script = lambda request: "No verdict." if "gold" in str(request) else "ANSWER: A rash"
    project.run(until_decided=True)
    assert f"12 cells of {MODEL} with llm-only were left unscored by their judge" in project.problems
