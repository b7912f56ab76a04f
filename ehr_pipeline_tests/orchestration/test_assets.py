import dagster as dg
import pytest

from ehr_pipeline.orchestration import sensors
from ehr_pipeline.orchestration.definitions import build_definitions
from ehr_pipeline.orchestration.instance import open_instance
from ehr_pipeline.orchestration.partitions import key_of, partition_of
from ehr_pipeline.study.cells import Partition
from ehr_pipeline.workspace.settings import load_settings
from ehr_pipeline_tests.endpoint import Raw, completion
from ehr_pipeline_tests.project import MODEL

ONE = 'approaches = ["llm-only"]\n'
KEY = key_of(Partition(4, MODEL, "llm-only"))


def tick(sensor, instance, cursor=None):
    definitions = build_definitions(load_settings())
    with dg.build_sensor_context(instance_ref=instance.get_ref(), cursor=cursor, definitions=definitions) as context:
        return sensor.evaluate_tick(context)


def test_every_asset_is_described_and_nothing_that_spends_is_on(project):
    definitions = build_definitions(load_settings())
    dg.Definitions.validate_loadable(definitions)
    assert all(
        spec.description and spec.kinds and spec.group_name != "default"
        for spec in definitions.resolve_all_asset_specs()
    )
    automatic = [*definitions.sensors, *definitions.schedules]
    assert [each.name for each in automatic if each.default_status.value == "RUNNING"] == ["follow_settings"]
    assert partition_of(key_of(odd := Partition(200, "ollama/llama3.1:8b", "sql-t2s"))) == odd


@pytest.mark.slow
def test_the_launchpad_recomputes_one_cell_and_the_backfill_job_fills_the_rest(project):
    project.configure('approaches = ["llm-only", "sql-fts"]')
    definitions = build_definitions(load_settings())
    with open_instance(load_settings()) as instance:
        tick(sensors.follow_settings, instance)
        evaluate = definitions.resolve_job_def("evaluate")
        made = evaluate.execute_in_process(instance=instance, partition_key=KEY)
        assert made.asset_materializations_for_node("scores")[0].metadata["scored"].value == 6
        config = {"ops": {"cells": {"config": {"recompute": [project.results()["question_id"][0]]}}}}
        evaluate.execute_in_process(config, instance=instance, partition_key=KEY)
        assert len(project.endpoint.requests) == len(project.attempts()) == 7
        assert definitions.resolve_job_def("backfill").execute_in_process(instance=instance).success
    assert len(project.endpoint.requests) == 13 and project.states() == {("answered", None): 12}


def test_a_new_version_at_the_provider_makes_the_sensor_run_that_model(project):
    version = "scripted-january"
    project.endpoint.script = lambda request: Raw(200, completion("ANSWER: 1", version))
    project.configure(ONE + "probe_hours = 1e-9")
    project.run()
    with open_instance(load_settings()) as instance:
        first = tick(sensors.model_changed, instance)
        assert not first.run_requests
        version = "scripted-june"
        second = tick(sensors.model_changed, instance, first.cursor)
        assert [request.partition_key for request in second.run_requests] == [KEY]
        assert project.states() == {("stale", "provider's version changed"): 6}
        assert not tick(sensors.model_changed, instance, second.cursor).run_requests


def test_new_weights_in_ollama_make_its_cells_stale(project):
    digest = "a" * 64
    replies = {
        "/api/tags": lambda: {"models": [{"name": "small:latest", "digest": digest}]},
        "/api/show": lambda: {"capabilities": ["completion"], "model_info": {"llama.context_length": 8192}},
        "/api/chat": lambda: {
            "model": "small",
            "message": {"role": "assistant", "content": '{"answer": "1"}'},
            "done": True,
        },
    }
    project.endpoint.script = lambda request: Raw(200, replies[request["path"]]())
    (project.folder / "ehr.toml").write_text(
        f'{ONE}sensitive = false\nsample = 2\n[models."ollama/small"]\napi_base = "{project.endpoint.root}"'
    )
    project.run()
    assert project.results().select("status", "tool_mode").unique().rows() == [("answered", "constrained")]
    digest = "b" * 64
    with open_instance(load_settings()) as instance:
        assert len(tick(sensors.model_changed, instance).run_requests) == 1
    assert project.states() == {("stale", "weights changed"): 2}
