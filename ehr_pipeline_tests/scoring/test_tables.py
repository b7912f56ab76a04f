"""Answers that are tables."""

import json

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from ehr_pipeline.questions.question import Question
from ehr_pipeline.scoring import tables
from ehr_pipeline.scoring.rules import score

WARDS = [["Cardiology", 13], ["Surgery", 2]]


def scored(rows, reply, comparison="set"):
    question = Question("q", "own", "q", "Which?", "table", ["shown"], rows=rows, comparison=comparison)
    return score(question, tables.find(reply))


@pytest.mark.parametrize(
    ("rows", "answer", "right"),
    [
        (WARDS, '[["surgery", 2.0], ["Cardiology", "13"]]', 1),
        (WARDS, '\n```json\n[\n {"ward": "Surgery", "days": 2},\n {"ward": "Cardiology", "days": 13}\n]\n```', 1),
        (WARDS, '[[13, "Cardiology"], [2, "Surgery"], [2, "Surgery"]]', 1),
        (WARDS, "\n| ward | days |\n|---|---|\n| Cardiology | 13 |\n| Surgery | 2 |", 1),
        (WARDS, "Cardiology | 13; Surgery | 2", 1),
        (WARDS, "Cardiology: 13; Surgery: 2.", 1),
        (WARDS, '[["Cardiology", 2], ["Surgery", 13]]', 0),
        (WARDS, '[["Cardiology", 13]]', 0),
        (WARDS, '[["Cardiology", 13], ["Surgery", 2], ["Renal", 0]]', 0),
        (WARDS, '[["Cardiology", 13, 1], ["Surgery", 2, 1]]', 0),
        (WARDS, "Cardiology; Surgery", 0),
        (WARDS, "unanswerable", 0),
        ([[1, 9]], "[1, 9]", 1),
        ([[1, 9]], "[[9, 1]]", 0),  # the least and the most, mixed up
        ([["a"], ["b"]], "b, a", 1),
        ([["calcium, total"], ["b"]], "b; calcium, total", 1),
        ([["Answer: yes"]], '[["Answer: yes"]]', 1),
        ([["a", 6.43333]], '[["a", 6.43]]', 1),
        ([["a", 6.43333]], '[["a", 6.44]]', 0),
        ([["a", 6.43333]], '[["a", 6]]', 0),
        ([["a", 0.0004]], '[["a", 0]]', 0),
        ([["a", 0.1 + 0.2]], '[["a", 0.3]]', 1),
        ([[9007199254740993]], "[[9007199254740992]]", 0),
        ([["250.00"]], '[["250.0"]]', 0),
        ([["007"]], "7", 0),
        ([["a", None]], '[["a", null]]', 1),
        ([["a", None]], '[["a", 0]]', 0),
        ([["2024-01-05T00:00:00"]], "2024-01-05", 1),
        ([["2024-01-05T10:30:00"]], "2024-01-05 10:30", 1),
        ([["2024-01-05T10:30:00"]], "2024-01-05", 0),
        ([["2024-01-05"]], "5 January 2024", 1),
        ([[True]], "Yes", 1),
        ([[True]], "no", 0),
        ([[1234]], "1,234 stays", 1),
        ([[1234]], "1235", 0),
        ([[3]], "3 or 4", 0),
        ([[3]], "[[3]] or [[4]]", 0),
        ([], "none", 1),
        ([], "[]", 1),
        ([], "unanswerable", 0),
    ],
)
def test_rows_are_compared_as_a_set(rows, answer, right):
    assert scored(rows, f"I looked.\nANSWER: {answer}") == right


def test_ehrsqls_rule_counts_repeats_and_only_the_first_100_sorted_rows():
    assert scored([["iv"]], 'ANSWER: [["iv"], ["iv"]]', "ehrsql") == 0
    assert scored([["75.0"]], "ANSWER: 75.0004", "ehrsql") == 1
    assert scored([["126.817"]], "ANSWER: 126.82", "ehrsql") == 0
    first = [[f"drug {n:03}"] for n in range(100)]
    assert scored(first, f"ANSWER: {json.dumps([['zinc'], *first])}", "ehrsql") == 1
    assert scored(first, f"ANSWER: {json.dumps([['aspirin'], *first])}", "ehrsql") == 0


ROWS = st.lists(st.tuples(st.text(), st.integers(), st.floats(allow_nan=False) | st.none()).map(list), min_size=1)


@given(ROWS, st.randoms())
def test_gold_is_right_in_any_order_and_wrong_with_a_changed_count(rows, random):
    shuffled = random.sample(rows, len(rows))
    assume("think" not in str(rows).lower())
    assert scored(rows, f"ANSWER: {tables.as_json(shuffled)}") == 1
    is_in_order = [row[1] for row in shuffled] == [row[1] for row in rows]
    assert is_in_order or scored(rows, f"ANSWER: {tables.as_json(shuffled)}", "ordered") == 0
    changed = [[rows[0][0], max(row[1] for row in rows) + 1, rows[0][2]], *rows[1:]]
    assert scored(rows, f"ANSWER: {tables.as_json(changed)}") == 0


@given(st.text(), st.sampled_from([WARDS, [[1.5]], [["a"]], []]), st.sampled_from(["set", "ordered", "ehrsql"]))
def test_no_reply_raises(text, rows, comparison):
    assert scored(rows, f"ANSWER: {text}", comparison) in (0, 1)
