"""The form of a question that has no answer."""

import pytest

from ehr_pipeline import EhrError
from ehr_pipeline.questions.own import Entry
from ehr_pipeline.suites.database import gold


def forms(*rows):
    entries = [Entry(f"line {n}", {"id": str(n), "question": "Which?"} | row) for n, row in enumerate(rows, 1)]
    return [question.form for question in gold.bank(entries, None, False, None).questions]


@pytest.mark.parametrize("row", [{"sql": "null"}, {"sql": " Unanswerable "}, {"answer": "unanswerable "}])
def test_a_question_with_no_answer_is_a_table_only_among_tables(row):
    assert forms({"answer": [["a", 1]]}, row) == ["table", "table"]
    assert forms({"answer": 3}, row | {"form": "number"}) == ["number", "number"]
    with pytest.raises(EhrError, match="line 2: a question with no answer needs a form"):
        forms({"answer": 3}, row)
