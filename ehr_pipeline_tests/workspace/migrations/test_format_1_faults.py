"""Withdrawals that `test_upgrade.py` does not bring about in the real release, on texts as that release wrote them."""

import json
from types import SimpleNamespace

import pytest

from ehr_pipeline.workspace.migrations.format_1_faults import reason_to_withdraw
from ehr_pipeline.workspace.settings import Settings
from ehr_pipeline_tests.endpoint import calls

ROWS = '{"columns":["n"],"rows":[[4]]}'
GONE = 'Error: PostgreSQL could not run the query: relation "patients" does not exist'
REFUSED = "Error: The function random is not available: it reads or changes more than the records."


def is_withdrawn(approach="sql-t2s", results=(), reply="ANSWER: 4", detail=None):
    messages = []
    for result in results:
        messages.append({"role": "assistant"} | calls("run_sql", {"query": "SELECT 4"}))
        messages.append({"role": "tool", "tool_call_id": "call_1", "content": result})
    status, tallies = "failed" if detail else "answered", json.dumps({"turns": len(results) + 1})
    attempt = SimpleNamespace(approach=approach, status=status, detail=detail, tallies=tallies)
    return reason_to_withdraw(attempt, {"messages": messages, "reply": reply}, Settings()) is not None


def test_a_table_that_was_removed_under_the_run_counts_whatever_followed():
    assert is_withdrawn(results=[GONE, ROWS])
    assert not is_withdrawn("your-server", results=[GONE])


def test_a_refusal_that_was_made_good_counts_only_where_the_turns_ran_out():
    assert is_withdrawn(results=[REFUSED, ROWS], detail="out of turns")
    assert not is_withdrawn(results=[REFUSED, ROWS], detail="no ANSWER line")


@pytest.mark.parametrize(
    ("flag", "expected"),
    [
        ("triage (unchecked): out of time", True),
        ("model review (unchecked): The call failed: out of time", True),
        ("model review (unchecked): The model's reply could not be read.", False),
    ],
)
def test_the_assistant_is_asked_again_only_where_one_of_its_calls_hung(flag, expected):
    assert is_withdrawn("assistant", reply=f"A plan.\n{flag}\nANSWER: halt") == expected
