"""Answers that are tables."""

import json

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from ehr_pipeline import EhrError
from ehr_pipeline.api import serving
from ehr_pipeline.questions.own import Entry
from ehr_pipeline.questions.question import Question
from ehr_pipeline.scoring import tables
from ehr_pipeline.suites.database import gold, scorer
from ehr_pipeline_tests.suites.database.conftest import ENGINES

WARDS = [["Cardiology", 13], ["Surgery", 2]]


def scored(rows, reply, comparison="any order"):
    question = Question("q", "own", "q", "Which?", "table", ["shown"], rows=rows, comparison=comparison)
    return scorer.scores(question, tables.find(reply)).score


@pytest.mark.parametrize(
    ("rows", "answer", "right"),
    [
        (WARDS, '[["surgery", 2.0], ["Cardiology", "13"]]', 1),
        (WARDS, '\n```json\n[\n {"ward": "Surgery", "days": 2},\n {"ward": "Cardiology", "days": 13}\n]\n```', 1),
        (WARDS, '[[13, "Cardiology"], [2, "Surgery"], [2, "Surgery"]]', 0),
        (WARDS, '[[13, "Cardiology"], [2, "Surgery"]]', 1),
        (WARDS, "[('Cardiology', 13), ('Surgery', 2)]", 1),
        ([[2], [2], [3]], "[2, 3]", 0),
        ([["a", "x"], ["b", "y"]], '[["y", "b"], ["x", "a"]]', 1),
        ([["a", "x"], ["b", "y"]], '[["y", "a"], ["x", "b"]]', 0),
        ([[1, 2], [2, 3], [3, 1]], "[[2, 1], [3, 2], [1, 3]]", 1),
        ([["03", 4]], "[[3, 4]]", 1),
        ([["a", 3.4]], '[["a", 3.44]]', 0),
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
        ([[1, 9]], "[[9, 1]]", 1),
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
def test_rows_and_columns_may_come_in_any_order(rows, answer, right):
    assert scored(rows, f"I looked.\nANSWER: {answer}") == right


def test_birds_rule_ignores_repeats():
    assert scored([[2], [2], [3]], "ANSWER: [3, 3, 2]", "set") == 1
    assert scored([[2], [2], [3]], "ANSWER: [2, 2, 2]", "set") == 0


WAITS = """WITH waits(name, days) AS (VALUES ('Ash', 1), ('Birch', 4), ('Cedar', 4), ('Elm', 4), ('Fir', 8.25))"""
LEFT_OPEN = {
    ("SELECT name FROM waits ORDER BY days", "yes"): (
        ["Ash; Elm; Birch; Cedar; Fir", "Ash; Birch; Cedar; Elm; Fir"],
        ["Birch; Ash; Cedar; Elm; Fir", "Ash; Birch; Birch; Elm; Fir", "Ash; Birch; Fir"],
    ),
    ("SELECT name FROM waits ORDER BY days LIMIT 2", "no"): (
        ["Ash; Birch", "Elm; Ash", "Ash; Birch; Cedar; Elm"],
        ["Birch; Cedar", "Ash; Fir", "Ash; Birch; Cedar", "Ash"],
    ),
    ("SELECT name FROM waits ORDER BY days DESC LIMIT 1 OFFSET 1", "yes"): (["Elm", "Cedar; Elm; Birch"], ["Fir"]),
    ("SELECT name FROM waits ORDER BY days, name LIMIT 2", "yes"): (["Ash; Birch"], ["Ash; Cedar", "Birch; Ash"]),
    ("SELECT round(avg(days) / 3, 1) FROM waits", "no"): (["[[1.4166667]]", "[[1.4]]"], ["[[1.46]]"]),
}


@pytest.mark.parametrize("engine", ENGINES)
def test_what_a_gold_query_leaves_open_fails_no_answer(shops, engine):
    with serving.toolbox(f"{engine}-sql-t2s", None) as (_, database):
        for (sql, ordered), (right, wrong) in LEFT_OPEN.items():
            entry = Entry("line 2", {"id": "q", "question": "Who?", "sql": f"{WAITS} {sql}", "ordered": ordered})
            [question] = gold.bank([entry], database, False, None).questions
            assert [answer for answer in right + wrong if scorer.scores(question, answer).score] == right, sql
        tied = {"id": "q", "question": "Who?", "sql": f"{WAITS} SELECT name FROM waits ORDER BY days LIMIT 2"}
        with pytest.raises(EhrError, match="its LIMIT cuts rows that tie"):
            gold.bank([Entry("line 2", tied | {"form": "list"})], database, False, None)


def test_a_guesser_is_not_told_a_questions_template():
    golds = [("has", "1"), ("has", "1"), ("has", "1"), ("sex", "f"), ("sex", "f")]
    bank = [
        Question(f"q{n}", "all", kind, "?", "table", [value], rows=[[value]]) for n, (kind, value) in enumerate(golds)
    ]
    assert list(scorer.by_chance(bank).values()) == [1, 1, 1, 0, 0]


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
    columns = random.sample(range(3), 3)
    assume("think" not in str(rows).lower())
    assert scored(rows, f"ANSWER: {tables.as_json(shuffled)}") == 1
    assert scored(rows, f"ANSWER: {tables.as_json([[row[n] for n in columns] for row in shuffled])}") == 1
    assert scored(rows, f"ANSWER: {tables.as_json([*rows, rows[0]])}") == 0
    is_in_order = [row[1] for row in shuffled] == [row[1] for row in rows]
    assert is_in_order or scored(rows, f"ANSWER: {tables.as_json(shuffled)}", "ordered") == 0
    changed = [[rows[0][0], max(row[1] for row in rows) + 1, rows[0][2]], *rows[1:]]
    assert scored(rows, f"ANSWER: {tables.as_json(changed)}") == 0


@given(
    st.text(),
    st.sampled_from([WARDS, [[1.5]], [["a"]], []]),
    st.sampled_from(["any order", "set", "ordered", "ehrsql"]),
)
def test_no_reply_raises(text, rows, comparison):
    assert scored(rows, f"ANSWER: {text}", comparison) in (0, 1)
