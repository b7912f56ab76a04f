"""`ehr forget` hides a model, and deletes nothing."""

import json

import polars as pl
import pytest

from ehr_pipeline.orchestration.instance import open_instance
from ehr_pipeline.workspace.settings import load_settings
from ehr_pipeline_tests.endpoint import Raw
from ehr_pipeline_tests.project import MODEL, script

TYPO = "openai/scirpted"
ELEVEN_CENTS = "input_price = 1000\noutput_price = 1000"


def offered_by_dagster():
    with open_instance(load_settings()) as instance:
        return {key.partition(":")[2] for key in instance.get_dynamic_partitions("contestant")}


def decided(project):
    return set(json.loads((project.home / "report/decision.json").read_text()))


def test_a_mistyped_model_leaves_status_reports_exports_and_dagster(project, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", project.endpoint.url)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-a-real-key")
    unknown = Raw(404, {"error": {"message": "The model does not exist"}})
    project.endpoint.script = lambda request: script(request) if request["model"] == "scripted" else unknown
    project.configure('approaches = ["llm-only"]', sample=2)
    project.run(models=[MODEL, TYPO])
    assert TYPO in project.here("status", status=1).stdout
    assert offered_by_dagster() == decided(project) == {MODEL, TYPO}

    refused = project.here("forget", "--model", MODEL, "--model", "openai/scirpte", status=2).stderr
    assert refused == f"ehr: The workspace has no model openai/scirpte, so none is forgotten. Did you mean {TYPO}?\n"
    said = project.here("forget", "--model", TYPO)
    assert said.stdout.startswith(f"{TYPO} is forgotten.") and not said.stderr

    assert TYPO not in project.here("status").stdout
    assert offered_by_dagster() == decided(project) == {MODEL}
    assert TYPO not in (project.home / "report/index.html").read_text(encoding="utf-8")
    project.here("export", "cells.csv")
    assert pl.read_csv("cells.csv")["model"].to_list() == [MODEL] * 2
    assert f"`ehr run --model {TYPO}`" in project.here("status", "--model", TYPO, status=2).stderr
    assert project.run() == 0
    assert offered_by_dagster() == set(project.last.decision) == {MODEL}


def test_what_was_paid_for_is_still_counted_and_comes_back_free(project):
    project.configure(model=ELEVEN_CENTS, sample=1)
    assert project.run(approaches=["llm-only", "sql-fts"]) == 2
    before = project.last.cells
    assert "Your settings still name" in project.here("forget", "--model", MODEL).stderr
    status = project.here("status").stdout
    assert MODEL not in status and "$0.2200" in status
    assert project.results().is_empty() and decided(project) == set()
    assert sum(attempt.cost_usd for attempt in project.attempts()) == pytest.approx(0.22)

    project.here("run", "--approach", "llm-only", "--dry-run")
    assert project.results().is_empty()
    assert project.run(approaches=["llm-only"]) == 0
    assert project.results().equals(before)
