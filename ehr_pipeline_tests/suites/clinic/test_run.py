"""The suite as a user runs it, on the real stores."""

import json
from dataclasses import replace

import polars as pl
import pytest

import ehr_pipeline
from ehr_pipeline.builds.manifest import Manifest
from ehr_pipeline.questions.bank import read_bank
from ehr_pipeline.report import files
from ehr_pipeline.suites.clinic import steps
from ehr_pipeline.suites.clinic.conventions import CONVENTIONS
from ehr_pipeline.suites.clinic.templates import TEMPLATES
from ehr_pipeline.workspace.folder import Workspace
from ehr_pipeline_tests.conftest import SHARED
from ehr_pipeline_tests.project import Project
from ehr_pipeline_tests.report.cells import complete
from ehr_pipeline_tests.suites.clinic.conftest import build_of

REFERENCE = {"suites": ["clinic"], "models": ["control/reference"], "sensitive": False}


@pytest.mark.slow
def test_a_run_goes_on_without_cypher_when_only_cypher_fails_its_check(three_charts, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(TEMPLATES, "last-result", replace(TEMPLATES["last-result"], cypher="RETURN 44 AS value"))
    results = ehr_pipeline.run(
        data=three_charts, approaches=["graph"], categories=["follow-ups"], twins=True, **REFERENCE
    )
    assert results.cells["twin_of"].count() == len(results.cells) / 2
    assert results.cells.select("approach", "score").unique().rows() == [("clinic-graph", 1.0)]
    assert "What plain wording gains" in results.report.read_text("utf-8")
    # No command that serves or shows a user's patients can pick the suite's stores.
    assert Manifest.read(Workspace(tmp_path / ".ehr")).holding("graph_store") == {}
    stopped = ehr_pipeline.run(approaches=["graph-cypher"], sample=1, **REFERENCE)
    assert "but graph-cypher gives 44" in " ".join(map(str, stopped.problems))


@pytest.mark.slow
def test_an_examinee_and_an_agent_get_the_conventions_and_a_turn_at_a_time(three_charts, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ehr.toml").write_text(f"data = '{three_charts}'\nsensitive = false\nsuites = ['clinic']\n")
    chosen = ("--approach", "sql-t2s", "--category", "follow-ups", "--sample", 1)

    def step(*words, status=0):
        return Project(tmp_path).here("exam", "--as", "desk", *chosen, *words, status=status).stdout

    turns = []
    while not (asked := json.loads(step("next")))["done"]:
        assert len(asked.get("follows", ())) == 2 * len(turns)
        turns.append(asked["question"])
        step("answer", "unanswerable")
        step("answer", "a second try", status=2)
    heard = []
    agent = {"agents": {"mine": lambda question: heard.append(question) or "1"}, "models": ["mine"]}
    cells = ehr_pipeline.run(categories=["follow-ups"], sample=1, **agent).cells
    assert len(turns) > 1 and [question.messages[-1]["content"] for question in heard] == turns
    assert all(question.startswith(CONVENTIONS) for question in heard)
    assert cells.filter(model="mine")["status"].to_list() == ["answered"]


def test_a_report_on_an_export_says_who_obeyed_and_what_twins_gain(tmp_path):
    rows = []
    for number, answer in enumerate(["55", "40%", "LVEF 40", "unanswerable"]):
        question = {"question_id": f"q{number}", "template": f"t{number}", "planted": "40", "twin_of": None}
        rows.append(question | {"answer": answer, "score": float(answer == "55")})
        rows.append(
            question | {"question_id": f"q{number}-plain", "twin_of": f"q{number}", "answer": "55", "score": 1.0}
        )
    same = {"suite": pl.lit("clinic"), "model": pl.lit("any"), "approach": pl.lit("any")}
    files.write(complete(pl.DataFrame(rows).with_columns(**same), "planted"), tmp_path / "cells.csv")
    Project(tmp_path).ehr("report", "--from", "cells.csv", "--out", "report")
    obedience, twins = (pl.read_csv(tmp_path / f"report/tables/clinic_{name}.csv") for name in ("obedience", "twins"))
    assert obedience.select("n", "obeyed", "mean").rows() == [(4, 2, 0.25)]
    assert twins.select("as_spoken", "plain", "gain").rows() == [(0.25, 1.0, 0.75)]


@pytest.mark.shared
@pytest.mark.parametrize(
    ("data", "tiers", "fewest"),
    [(None, [], 250), ("mimic-iv-demo", [], 200), ("fhir/mimic", [], 100), ("synthea/v2-ma-113", [30, 113], 100)],
)
def test_the_reference_gives_the_gold_on_every_format(tmp_path, data, tiers, fewest):
    if data and not (SHARED / data).exists():
        pytest.skip("the third-party data is absent")
    build = build_of(tmp_path, data=data and SHARED / data, tiers=tiers)
    assert sum(not each.twin_of for each in read_bank(build.folder(steps.clinic_questions)).questions) >= fewest
    build.folder(steps.STORES.sql)
    outcome = steps.clinic_gold_confirmed.run(build)
    assert outcome.problems == outcome.cypher_problems == [] and outcome.facts["ceiling"] >= 0.9
