"""What becomes of a hang, a broken tool, a guess and a refused temperature in the results of a run."""

import threading

import pytest

from ehr_pipeline.tools.toolbox import Toolbox
from ehr_pipeline_tests.endpoint import Raw
from ehr_pipeline_tests.models.test_providers import fault
from ehr_pipeline_tests.project import script

SQL = 'approaches = ["sql-t2s"]\n'


@pytest.mark.slow
def test_a_hang_and_a_broken_tool_are_errors_that_the_next_run_mends(project, monkeypatch):
    project.configure(SQL + "time_limit = 3", sample=2)
    over = threading.Event()
    project.endpoint.script = lambda request: over.wait() and Raw(200, None)
    project.run()
    over.set()
    assert project.last.cells.select("status", "score").rows() == [("error", None)] * 2
    assert "silent at the time_limit" in project.problems

    def broken(*arguments):
        raise OSError("the store is gone")

    project.endpoint.script = script
    with monkeypatch.context() as patch:
        patch.setattr(Toolbox, "call", broken)
        project.run()
    assert project.last.cells.select("status", "score").rows() == [("error", None)] * 2
    assert "the store is gone" in project.problems and "the store is gone" not in str(project.endpoint.requests)

    project.run()
    assert project.last.cells.select("status", "no_lookup", "reminded").rows() == [("answered", False, False)] * 2


def test_a_guess_is_marked_and_only_a_default_temperature_is_left_out(project):
    refusal = fault(400, "invalid_request_error", "`temperature` is deprecated for this model.")
    project.endpoint.script = lambda request: refusal if "temperature" in request else "ANSWER: 1"
    project.configure(SQL + "temperature = 0", sample=1)
    project.run()
    assert 'temperature = "default"' in project.problems

    project.configure('approaches = ["sql-t2s", "llm-only"]', sample=1)
    project.run()
    cells = project.last.cells.sort("approach").select("approach", "no_lookup", "reminded", "turns", "temperature")
    assert cells.rows() == [("llm-only", None, False, 1, None), ("sql-t2s", True, True, 2, None)]


def test_a_hung_request_counts_against_the_budget_before_it_is_sent_again(project):
    project.configure(SQL + "time_limit = 1", "input_price = 0\noutput_price = 1000\nmax_tokens = 1000", sample=1)
    over = threading.Event()
    project.endpoint.script = lambda request: over.wait() and Raw(200, None)
    project.run(budget=0.5)
    over.set()
    assert len(project.endpoint.requests) == 1 and "has spent $1.0000 of its budget" in project.problems
