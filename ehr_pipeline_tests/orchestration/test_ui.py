"""`ehr dev` with its real daemon, in a real browser."""

import re
import shutil
from urllib.parse import quote

import pytest

from ehr_pipeline.orchestration.partitions import key_of
from ehr_pipeline.study.cells import Partition
from ehr_pipeline_tests.orchestration.conftest import Ui
from ehr_pipeline_tests.project import MODEL, wait_for
from ehr_pipeline_tests.servers import free_port

APPROACHES = 'approaches = ["llm-only", "sql-fts"]\nprobe_hours = 0'
KEY = key_of(Partition(4, MODEL, "llm-only"))


@pytest.mark.slow
def test_materialize_backfill_and_rerun_a_changed_model(project, serve, browser):
    requests, second = project.endpoint.requests, f'[models."openai/second"]\napi_base = "{project.endpoint.url}"'
    project.configure(APPROACHES)
    serve("--port", port := free_port())
    ui, page = Ui(port), browser.new_page(viewport={"width": 1500, "height": 800})
    page.set_default_timeout(40_000)
    page.route(re.compile(r"^(?!http://127\.0\.0\.1)"), lambda route: route.abort())
    try:
        ui.sign_in(page)
        page.goto(f"{ui.url}/assets/cells?view=partitions&partition={quote(KEY)}")
        page.get_by_text("Materialize…").click()
        dialog = page.get_by_role("dialog")
        dialog.get_by_role("button", name="Launch 1 run").click()
        wait_for(lambda: len(requests) == 6 and ui.is_idle())
        assert project.states() == {("answered", None): 6, ("missing", None): 6}

        project.configure(APPROACHES, rest=second)
        offered = '{assetNodeOrError(assetKey: {path: ["cells"]}) {... on AssetNode {partitionKeys}}}'
        wait_for(lambda: len(ui.ask(offered)["assetNodeOrError"]["partitionKeys"]) == 4)
        page.goto(f"{ui.url}/assets/cells?view=partitions")
        page.get_by_text("Materialize…").click()
        for dimension in range(2):
            dialog.get_by_role("button", name="All", exact=True).nth(dimension).click()
        dialog.get_by_text("Backfill only failed and missing partitions").click()
        dialog.get_by_role("button", name=re.compile("^Launch")).click()
        wait_for(lambda: len(requests) == 24 and ui.is_idle(), 240)
        assert project.states() == {("answered", None): 24}
    finally:
        page.screenshot(path=project.folder / "last.png")

    wait_for(lambda: ui.staleness(KEY) == "FRESH" and ui.is_idle())
    project.configure(APPROACHES, 'revision = "2"', second)
    wait_for(lambda: ui.staleness(KEY) == "STALE")
    assert len(requests) == 24 and ui.staleness(key_of(Partition(4, "openai/second", "llm-only"))) == "FRESH"
    ui.ask(f"mutation {{startSensor(sensorSelector: {ui.selector(sensorName='model_changed')}) {{__typename}}}}")
    wait_for(lambda: len(requests) == 36 and ui.is_idle(), 240)
    assert {request["model"] for request in requests[24:]} == {"scripted"} and ui.staleness(KEY) == "FRESH"
    by_sensor = [run for run in ui.runs() if {"key": "dagster/sensor_name", "value": "model_changed"} in run["tags"]]
    assert len(by_sensor) == 2


@pytest.mark.slow
def test_materialize_all_in_an_empty_workspace_ends_in_cells_and_a_report(project, serve, browser):
    project.configure('approaches = ["llm-only"]')
    shutil.rmtree(project.home)
    serve("--port", port := free_port())
    ui, page = Ui(port), browser.new_page(viewport={"width": 1700, "height": 950})
    page.set_default_timeout(60_000)
    page.route(re.compile(r"^(?!http://127\.0\.0\.1)"), lambda route: route.abort())
    try:
        ui.sign_in(page)
        page.goto(f"{ui.url}/asset-groups")
        page.get_by_text(re.compile("^Materialize all")).click()
        dialog = page.get_by_role("dialog")
        launch = dialog.get_by_role("button", name=re.compile("^Launch"))
        launch.wait_for()
        assert "biomed" not in dialog.inner_text()
        launch.click()
        backfills = "{partitionBackfillsOrError {... on PartitionBackfills {results {status}}}}"
        wait_for(lambda: "COMPLETED" in str(ui.ask(backfills)) and ui.is_idle(), 600)
        assert "COMPLETED_SUCCESS" in str(ui.ask(backfills))
        assert project.states() == {("answered", None): 6} and (project.home / "report/index.html").exists()
        page.goto(f"{ui.url}/assets/cells?view=partitions")
        page.get_by_text("Materialized (1)").first.wait_for()
    finally:
        page.screenshot(path=project.folder / "last.png")
