"""Scoring what the ledger already holds, as the first release stored it."""

import json
import time

import pytest
from sqlalchemy import delete, update

from ehr_pipeline.api.reading import open_plan
from ehr_pipeline.ledger import tables
from ehr_pipeline.workspace.settings import load_settings
from ehr_pipeline_tests.project import MODEL

VERDICT = json.dumps({"reason": "because", "score": 1})
COLUMNS = ("status", "answer", "detail", "score", "lenient", "failure", "judge")


def change_ledger(*statements):
    with open_plan(load_settings()) as plan:
        plan.ledger.run(lambda connection: [connection.execute(statement) for statement in statements])


def test_the_answer_is_found_when_scoring(project):
    project.configure('approaches = ["llm-only"]', sample=2)
    boxed, drafted = project.results().to_dicts()
    assert boxed["status"] == "missing" and boxed["chance"] is not None

    def reply(request):
        if "response_format" in request:
            return VERDICT
        if boxed["question"] in request["messages"][1]["content"]:
            return f"So it is $\\boxed{{{boxed['gold']}}}$"
        return f"ANSWER: {drafted['gold']}\n</think>\nI am not sure."

    project.endpoint.script = reply
    assert project.run() == 2
    attempts, question = tables.attempts, tables.attempts.c.question_id
    change_ledger(
        update(attempts).where(question == boxed["question_id"]).values(status="failed", answer=None, detail="no line"),
        update(attempts).where(question == drafted["question_id"]).values(status="answered", answer="x", detail=None),
        delete(tables.scores),
    )
    assert project.results().select(COLUMNS).rows() == [
        ("answered", boxed["gold"], None, 1, 1, None, None),
        ("failed", None, "no ANSWER line", 0, 0, "protocol", None),
    ]
    assert len(project.endpoint.requests) == 2
    assert project.run(judges=[MODEL]) == 1
    assert project.last.cells["judge"].to_list() == [1, 0]


@pytest.mark.slow
def test_a_judge_that_ran_out_of_time_is_asked_again(project):
    def slow_judge(request):
        if "response_format" not in request:
            return "ANSWER: 5"
        time.sleep(4)
        return VERDICT

    project.configure(f'approaches = ["llm-only"]\njudges = ["{MODEL}"]\ntime_limit = 3\nretries = 0', sample=1)
    project.endpoint.script = slow_judge
    project.run()
    assert project.last.cells.select("status", "judge_status").rows() == [("answered", None)]
    assert "ended in error" in project.problems and "time_limit of 3 s" in project.problems

    project.endpoint.script = lambda request: VERDICT
    assert project.run() == 1
    assert project.last.cells["judge"].to_list() == [1] and not project.last.problems
