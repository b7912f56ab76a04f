"""A run of some questions or some approaches asks those alone, and leaves nothing missing that no one asked for."""

import polars as pl
import pytest

import ehr_pipeline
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


def test_a_run_says_how_many_cells_its_flags_have_set_aside(project):
    project.configure('approaches = ["llm-only", "sql-fts"]', sample=6)
    said = project.here("run", "--approach", "llm-only", "--sample", "4").stdout
    assert "the settings ask for 8 more cells" in " ".join(said.split())
    assert project.states() == {("answered", None): 4, ("missing", None): 8}

    project.configure('approaches = ["llm-only"]', sample=2)
    assert "more cells" not in project.here("run", "--sample", "4").stdout
