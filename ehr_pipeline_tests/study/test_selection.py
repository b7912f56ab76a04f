"""A run of some questions or some approaches asks those alone, and leaves nothing missing that no one asked for."""

import json
import sqlite3
from contextlib import closing

import polars as pl
import pytest

import ehr_pipeline
from ehr_pipeline.workspace import keys
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline_tests.endpoint import Raw
from ehr_pipeline_tests.project import MODEL, question_of, script

OWN = """id,question,answer,sql
mine-1,How many patients are there?,,SELECT count(*) FROM patients
mine-2,What is the ward's colour?,blue,
mine-3,How many beds has the ward?,12,
"""
ALONE = {"approaches": "llm-only"}


def asked(project):
    return {question_of(request).splitlines()[0] for request in project.endpoint.requests}


@pytest.mark.slow
def test_a_file_is_asked_alone_and_its_cells_outlive_it(project):
    (project.folder / "mine.csv").write_text(OWN)
    out = project.ehr("run", "--questions", "mine.csv", "--approach", "llm-only").stdout
    assert "3/3" in out
    assert asked(project) == {line.split(",")[1] for line in OWN.splitlines()[1:]}
    (project.folder / "mine.csv").unlink()
    assert project.states() == {("answered", None): 3}

    assert project.run(**ALONE) == 6
    assert project.last.cells.group_by(pl.col("category") == "own").len().sort("len")["len"].to_list() == [3, 6]
    assert project.run(question_ids="mine-2", repeats=2, **ALONE) == 1
    assert project.states() == {("answered", None): 10}


def test_a_category_is_sampled_by_itself_and_hides_nothing_that_a_wider_run_left_undone(project):
    project.endpoint.script = lambda request: Raw(500, {})
    project.run(retries=0, **ALONE)
    undone = project.last.cells
    assert len(undone) == 6

    project.endpoint.script = script
    assert project.run(categories="Multi_hop", sample=3, **ALONE) == 3
    assert project.problems == ""
    done = project.last.cells.filter(status="answered")
    assert done["category"].to_list() == ["multi-hop"] * 3
    assert set(undone["question_id"]) <= set(project.last.cells["question_id"])
    assert project.last.decision[MODEL]["decision"] == "incomplete"


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ({"categories": ["simple-lookup", "temporel"]}, "no category 'temporel'. Did you mean temporal"),
        ({"question_ids": "nope"}, "no question 'nope'"),
        ({"questions": "absent.csv"}, "absent.csv"),
    ],
)
def test_a_name_that_selects_nothing_is_refused_before_any_call(project, selection, message):
    with pytest.raises((EhrError, OSError), match=message):
        ehr_pipeline.run(**selection)
    assert not project.endpoint.requests


def test_approaches_that_no_one_asked_for_are_not_missing(project):
    project.configure(sample=None)
    project.run(sample=4, **ALONE)
    assert project.states() == {("answered", None): 4}
    assert project.states(approaches=("llm-only", "sql-fts")).keys() == {("answered", None), ("missing", None)}


def test_a_run_with_flags_prints_the_decision_that_every_later_command_has(project):
    project.configure('approaches = ["llm-only", "sql-fts"]', sample=6)
    said = project.here("run", "--approach", "llm-only", "--sample", "4").stdout
    assert "ask for 8 more cells" in said
    assert project.states() == {("answered", None): 4, ("missing", None): 8}
    written = (project.home / "report/decision.json").read_text()
    decided = ehr_pipeline.results().decision
    assert decided == json.loads(written) and decided[MODEL]["decision"] == "incomplete"
    assert decided[MODEL]["headline"] in said

    project.configure('approaches = ["llm-only"]', sample=2)
    assert "more cells" not in project.here("run", "--sample", "4").stdout


@pytest.mark.slow
def test_an_abandoned_request_is_listed_and_can_be_dropped(project):
    project.configure(sample=None)
    project.run(sample=2, **ALONE)
    project.endpoint.script = lambda request: Raw(401, {"error": {"message": "bad key"}})
    project.run(approaches="sql-fts")
    [listed] = [line for line in project.here("status", status=1).stdout.splitlines() if "ehr run" in line]
    assert listed.endswith(f"ehr run --suite ehr --model {MODEL} --approach sql-fts --tier 4")
    assert "has no request" in project.here("forget", "--request", "nope", status=2).stderr
    project.here("forget", "--request", listed.split()[0])
    assert "sql-fts" not in project.here("status").stdout and project.states() == {("answered", None): 2}


def test_reading_writes_nothing_to_the_ledger(project, monkeypatch):
    def dump():
        with closing(sqlite3.connect(project.home / "ledger/ledger.sqlite")) as ledger:
            return list(ledger.iterdump())

    project.run(approaches="graph", sample=2)
    before = dump()
    monkeypatch.setattr(keys, "SCORER", "next")
    monkeypatch.setattr(keys, "SHOWN", "next")
    assert project.results()["score"].count() == 2 and dump() == before


def test_a_setting_that_has_no_effect_is_named(project):
    project.configure(
        'until_decided = true\napproaches = ["llm-only"]',
        rest='[providers.opnai]\nruns = 1\n[prompts]\ngraph = "Be brief."',
        sample=1,
    )
    said = project.here("run", "--approach", "llm-only", "--dry-run").stderr
    assert all(
        f"setting {name} has no effect" in said for name in ("until_decided", "providers.opnai", "prompts.graph")
    )
    project.configure(rest='[prompts]\nassistant = "Be brief."')
    assert "writes its own prompts" in project.here("run", status=2).stderr
