"""The command on an incomplete card, run as it is printed."""

import shlex

import pytest
from click.testing import CliRunner

from ehr_pipeline import suites
from ehr_pipeline.api.reading import open_plan
from ehr_pipeline.cli import run
from ehr_pipeline.report import current, manifest
from ehr_pipeline.study.plan import Plan
from ehr_pipeline.workspace.settings import load_settings
from ehr_pipeline_tests.endpoint import Raw, in_turn
from ehr_pipeline_tests.project import MODEL
from ehr_pipeline_tests.report.cells import analysed

CELL = ("approach", "tier", "question_id", "repeat")


def plan_only(**settings):
    """Leave the plan of a run that was stopped before its first call."""
    with Plan(load_settings(**settings), suites.available(load_settings())) as plan:
        plan.store(plan.asked_by_run())


def printed(model=MODEL, **settings):
    with open_plan(load_settings(**settings)) as plan:
        cells = current.results(plan)
        return analysed(cells, manifest.of_plan(plan, cells))[1][model]["command"]


@pytest.mark.slow
def test_the_command_pays_for_the_planned_cells_that_lack_a_score_and_for_no_other(project):
    project.configure("retries = 0", sample=None)
    (project.folder / "my questions.csv").write_text("id,question,answer\nbeds,How many beds?,12\nwards,Wards?,3\n")
    project.endpoint.script = in_turn("ANSWER: 1", Raw(500, {"error": {"message": "down"}}))
    project.run(approaches=["llm-only"], sample=2, repeats=2)
    project.build(questions=["my questions.csv"])
    plan_only(approaches=["llm-only"], questions=["my questions.csv"])
    plan_only(approaches=["sql-fts"], categories=["simple-lookup"], sample=1)
    before = project.results()
    assert len(before) == 7 and before["score"].count() == 1

    project.endpoint.script = lambda request: "ANSWER: 1"
    project.endpoint.requests.clear()
    for command in printed().split(" && "):
        said = CliRunner().invoke(run.run, shlex.split(command)[2:], catch_exceptions=False)
        assert command.startswith("ehr run ") and said.exit_code == 0, said.output
    after = project.results()
    assert len(project.endpoint.requests) == 6 and after["score"].count() == 7
    assert after.select(CELL).equals(before.select(CELL))


def test_questions_that_were_picked_by_id_are_named_unless_they_are_sensitive(project):
    project.configure(sample=None)
    ids = project.results().filter(category="simple-lookup", approach="llm-only")["question_id"]
    plan_only(approaches=["llm-only"], question_ids=list(ids[:2]), judges=[MODEL])
    start = f"ehr run --suite ehr --model {MODEL} --approach llm-only --tier 4"
    assert printed() == f"{start} --question {ids[0]} --question {ids[1]} --judge {MODEL}"
    assert printed(sensitive=True) == f"{start} --question ID --judge {MODEL}"


def test_a_flag_that_overrode_the_settings_file_does_so_again(project):
    project.configure("repeats = 3", sample=None)
    plan_only(models=["openai/other"], approaches=["llm-only"], sample=5, repeats=1)
    assert "--sample 5 --repeats 1" in printed("openai/other")
