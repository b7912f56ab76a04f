"""Dagster shows what the ledger holds, whatever has happened to the settings or the endpoint."""

from concurrent.futures import ThreadPoolExecutor, wait

import dagster as dg
import pytest

from ehr_pipeline.orchestration import sensors
from ehr_pipeline.orchestration.definitions import build_definitions
from ehr_pipeline.orchestration.instance import open_instance
from ehr_pipeline.orchestration.partitions import CELLS
from ehr_pipeline.orchestration.pipeline import Pipeline
from ehr_pipeline.stores.limits import StoreDownError
from ehr_pipeline.study.runner import Runner
from ehr_pipeline.workspace.settings import load_settings
from ehr_pipeline_tests.endpoint import Raw
from ehr_pipeline_tests.orchestration.test_assets import KEY, tick
from ehr_pipeline_tests.project import MODEL, question_of, script

ONE = 'approaches = ["llm-only"]\nretries = 0'
PRICED = "input_price = 20\noutput_price = 0"
BAD_KEY = Raw(401, {"error": {"message": "bad key"}})


class Dagster:
    """What a user does and sees in the UI, for one partition."""

    def __init__(self, instance):
        self.instance = instance
        self.tick()

    def tick(self):
        tick(sensors.follow_settings, self.instance)

    def launch(self, only=None, **config):
        job = build_definitions(load_settings()).resolve_job_def("evaluate")
        return job.execute_in_process(
            {"ops": {"cells": {"config": config}}} if config else None,
            self.instance,
            KEY,
            raise_on_error=False,
            asset_selection=only and [dg.AssetKey(only)],
        )

    def status(self, asset):
        found = self.instance.get_status_by_partition(dg.AssetKey(asset), [KEY], CELLS)[KEY]
        return found and found.value

    def materialized(self, asset):
        return values(self.instance.fetch_materializations(dg.AssetKey(asset), 1).records[0].asset_materialization)

    def observed(self, asset):
        return values(self.instance.fetch_observations(dg.AssetKey(asset), 1).records[0].asset_observation)


def values(event):
    return {name: value.value for name, value in event.metadata.items()}


def failure(run):
    assert not run.success
    return run.get_step_failure_events()[0].step_failure_data.user_failure_data


@pytest.fixture
def dagster(project):
    project.configure(ONE, PRICED, sample=12)
    with open_instance(load_settings()) as instance:
        yield Dagster(instance)


def test_a_suite_that_is_not_chosen_stands_in_no_ones_way(project):
    def graph():
        return build_definitions(load_settings()).resolve_asset_graph()

    assert graph().get(dg.AssetKey("cell_plan")).parent_keys == {dg.AssetKey("checked_tier")}
    assert not graph().get(dg.AssetKey("pathway_graph")).is_materializable
    project.configure('suites = ["ehr", "biomed"]')
    assert dg.AssetKey("biomed_questions") in graph().get(dg.AssetKey("cell_plan")).parent_keys
    assert graph().get(dg.AssetKey("pathway_graph")).is_materializable


def test_a_run_leaves_the_ledgers_counts_and_a_recompute_that_is_refused_fails(project, dagster):
    assert dagster.launch().success
    assert dagster.materialized("cell_plan") == {"done": 12, "stale": 0, "missing": 0, "error": 0, "why": {}}
    assert dagster.materialized("cells")["cost_usd"] == 0.024
    project.endpoint.script = lambda request: BAD_KEY
    told = failure(dagster.launch(recompute=[project.results()["question_id"][0]])).description
    assert "could not be recomputed" in told and "API key" in told


def test_a_run_with_errors_shows_its_cost_its_score_and_the_cells(project, dagster):
    cells = project.results()
    broken = cells.head(2)

    def two_fail(request):
        is_broken = any(text in question_of(request) for text in broken["question"])
        return Raw(500, {"error": {"message": "down"}}) if is_broken else script(request)

    project.endpoint.script = two_fail
    for shown in (values(failure(dagster.launch())), dagster.observed("cells")):
        assert (shown["done"], shown["error"], shown["scored"], shown["cost_usd"]) == (10, 2, 10, 0.02)
        assert shown["score"] == project.results()["score"].mean()
        assert [row.data["question"] for row in shown["cells_in_error"].records] == broken["question_id"].to_list()


def test_a_larger_sample_is_no_longer_green(project, dagster):
    dagster.launch()
    project.configure(ONE, PRICED, sample=20)
    dagster.tick()
    assert [dagster.status(asset) for asset in ("cells", "scores")] == ["FAILED"] * 2
    assert dagster.materialized("cell_plan")["missing"] == 8 and len(project.endpoint.requests) == 12
    runs = dagster.instance.get_runs_count()
    dagster.tick()
    assert dagster.instance.get_runs_count() == runs
    assert dagster.launch().success and dagster.status("scores") == "MATERIALIZED"
    assert len(project.endpoint.requests) == 20


@pytest.mark.slow
def test_scores_are_marked_when_the_model_changes_and_are_green_again_when_it_changes_back(project, dagster):
    dagster.launch()
    project.configure(ONE, PRICED + '\nrevision = "2"', sample=12)
    dagster.tick()
    assert dagster.status("scores") == "FAILED"
    assert (dagster.observed("scores")["why"], dagster.observed("scores")["score"]) == ({"revision changed": 12}, None)
    assert "12 stale (revision changed)" in failure(dagster.launch(only="scores")).description
    project.endpoint.script = lambda request: BAD_KEY
    assert "API key" in failure(dagster.launch()).description

    paid = len(project.endpoint.requests)
    project.configure(ONE, PRICED, sample=12)
    dagster.tick()
    assert [dagster.status(asset) for asset in ("cells", "scores", "verdicts")] == ["MATERIALIZED"] * 3
    assert dagster.materialized("cell_plan")["done"] == 12 and len(project.endpoint.requests) == paid


def test_a_retry_of_cells_really_tries_again(project, dagster, monkeypatch):
    opened, faults = Runner._answerer, [StoreDownError("The store is restarting.")]

    async def down_once(runner, standing):
        if faults:
            raise faults.pop()
        return await opened(runner, standing)

    monkeypatch.setattr(Runner, "_answerer", down_once)
    run = dagster.launch()
    assert run.success and run.retry_attempts_for_node("cells") == 1 and len(project.attempts()) == 12


def test_each_sensor_job_and_schedule_says_what_it_may_cost(project):
    definitions = build_definitions(load_settings())
    for each in (*definitions.sensors, *definitions.jobs, *definitions.schedules):
        assert "up to the budget" in each.description or each.description.startswith("Free"), each.name


def test_an_unchanged_run_loads_neither_dagster_nor_litellm(project):
    project.configure(ONE)
    project.run()
    said = project.ehr("run", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert not {"dagster", "litellm"} & {line.rpartition("|")[2].strip() for line in said.splitlines()}


def test_a_launch_keeps_to_the_budget_of_an_earlier_flag_and_says_so_on_sensitive_records(project):
    project.configure(ONE + "\nsensitive = true", PRICED, sample=12)
    assert project.run(budget=0.005) == 3  # at $0.002 a call
    with open_instance(load_settings()) as instance:
        dagster = Dagster(instance)
        assert (dagster.status("cells"), dagster.materialized("cells")["done"]) == ("FAILED", 3)
        told = failure(dagster.launch())
    assert len(project.endpoint.requests) == 3
    assert "9 missing" in told.description and "of its budget of $0.005" in told.description
    assert values(told)["done"] == 3


def test_a_providers_runs_wait_for_a_slot(project):
    project.configure(ONE, rest="[providers.openai]\nruns = 1")
    with Pipeline(load_settings()) as pipeline, ThreadPoolExecutor() as pool:

        def use_a_slot():
            with pipeline.evaluator.run_slot(MODEL):
                return True

        with pipeline.evaluator.run_slot(MODEL):
            waiting = pool.submit(use_a_slot)
            assert not wait([waiting], timeout=0.3).done
        assert waiting.result(30)


def test_the_report_shows_the_decision_and_follows_the_settings(project, dagster):
    def shown():
        check = dg.AssetCheckKey(dg.AssetKey("report"), "has_an_approach_to_ship")
        outcome = dagster.instance.get_latest_asset_check_evaluation_record(check).evaluation
        [row] = dagster.materialized("report")["decisions"].records
        return row.data["decision"], outcome.passed, outcome.severity.value

    project.run()
    assert shown() == ("too close", False, "WARN")
    project.configure(ONE, PRICED, sample=20)
    dagster.tick()
    assert shown() == ("incomplete", False, "ERROR")
