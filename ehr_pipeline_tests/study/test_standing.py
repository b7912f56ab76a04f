"""A score counts only while all that it rests on is unchanged, on every screen and in every job."""

from contextlib import closing

import pytest

import ehr_pipeline
from ehr_pipeline.api.reading import open_plan
from ehr_pipeline.ledger.attempts import Ledger
from ehr_pipeline.workspace.settings import load_settings
from ehr_pipeline_tests.endpoint import Raw, completion
from ehr_pipeline_tests.project import MODEL
from ehr_pipeline_tests.sums import BETTER, WORSE, script


@pytest.mark.slow
def test_no_screen_passes_off_the_scores_of_a_database_that_has_changed(sums):
    sums.configure("sample = 20")
    sums.run()
    assert sums.last.decision[MODEL]["decision"] == "ship"
    sums.here("compare", MODEL, MODEL, "--min-score", 0.1)

    sums.execute("INSERT INTO one VALUES (1)")
    assert "have changed" in sums.here("status", status=1).stderr
    assert "Incomplete" in sums.here("report").stderr
    sums.here("compare", MODEL, MODEL, "--min-score", 0.1, status=1)
    found = ehr_pipeline.results()
    assert set(found.cells["status"]) == {"stale"} and "have changed" in found.problems[0]
    assert sums.green() == {BETTER: False, WORSE: False}

    assert sums.launch("backfill") and sums.calls == 80
    sums.here("status")


@pytest.mark.slow
def test_a_changed_export_makes_scores_stale_until_it_is_changed_back(project):
    project.run(approaches="llm-only", seed=7)
    done = project.states()
    project.edit("csv/observations.csv", "70.5", "71.5")
    assert {status for status, _ in project.states()} == {"stale"}
    project.edit("csv/observations.csv", "71.5", "70.5")
    assert project.states() == done


@pytest.mark.slow
def test_two_versions_of_a_model_are_never_reported_as_one(sums):
    def changes_halfway(request):
        return Raw(200, completion(script(request), "january" if sums.calls <= 6 else "june"))

    sums.configure("sample = 6\nconcurrency = 1")
    sums.endpoint.script = changes_halfway
    assert sums.run() == 12 and sums.last.decision[MODEL]["decision"] == "incomplete"
    assert sums.states() == {("answered", None): 6, ("stale", "provider's version changed"): 6}
    assert sums.run() == 6 and sums.states() == {("answered", None): 12}


@pytest.mark.slow
@pytest.mark.parametrize("job", ["backfill", "evaluate"])
def test_a_database_that_is_added_to_a_used_workspace_is_built_and_asked(sums, job):
    sums.configure("sample = 2")
    sums.run()
    other = '[databases.more]\nurl = "sqlite:///sums.db"\nquestions = "sums.csv"\ngraph = false'
    sums.configure("sample = 2", rest=other, suites='["sums", "more"]')
    assert "more suite is not built" in sums.here("status", status=1).stderr
    due = [name for name, is_green in sums.green().items() if not is_green]
    assert sorted(due) == ["more-sql-explore", "more-sql-t2s"]
    assert all(sums.launch(job, approach) for approach in (due if job == "evaluate" else [None]))
    assert sums.states() == {("answered", None): 8}


def test_a_prompt_is_found_by_its_approachs_short_name(sums):
    sums.configure(rest='[prompts]\nsql-t2s = "Double it."')
    sums.run(approaches="sql-t2s", sample=1)
    assert sums.endpoint.requests[0]["messages"][0]["content"].startswith("Double it.")


@pytest.mark.slow
def test_an_agent_that_reports_no_cost_is_stopped_under_a_budget(sums):
    found = ehr_pipeline.run(agents={"mine": lambda question: "ANSWER: 1"}, models=["mine"], sample=6, budget=5)
    assert "reports no cost" in found.problems[0] and found.cells.filter(model="mine")["score"].count() == 1


def test_a_plan_reads_its_cells_again_only_when_the_ledger_has_changed(sums):
    sums.run(approaches="sql-t2s", sample=2)
    with open_plan(load_settings()) as plan, closing(Ledger(load_settings())) as other:
        [partition] = plan.partitions
        before = plan.standing(partition)
        plan.refresh()
        assert plan.standing(partition) is before
        other.withdraw(before.cells[0].attempt.id, "damaged")
        plan.refresh()
        assert [cell.state for cell in plan.standing(partition).cells] == ["error", "done"]
