import re

import pytest

from ehr_pipeline.questions import own
from ehr_pipeline.workspace.errors import EhrError

JSON = """\
{"id": "a", "question": "How many?", "sql": "SELECT count(*) FROM patients"}

{"id": "b", "question": "When?", "answer": "2020-01-15"}
{"id": "c", "question": "Which?", "answer": ["Salem", "Boston"]}
{"id": "d", "question": "Mean?", "answer": 6.5}
"""
CSV = """\
My questions
SQL;Answer;Question;ID;Notes
;6,5;Mean?;d;
;"Boston; Salem";Which?;c;x
;;;;
;15.01.2020;When?;b;
SELECT count(*) FROM patients;;How many?;a;
"""


def read(tmp_path, stores, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    return [own.question(entry, stores.sql.untrusted) for entry in own.read_entries([tmp_path / name])]


def test_json_lines_and_a_spreadsheets_csv_give_the_same_questions(tmp_path, tiny_stores):
    found = read(tmp_path, tiny_stores, "own.jsonl", JSON)
    expected = [("number", 4), ("date", "2020-01-15"), ("list", ["Boston", "Salem"]), ("number", 6.5)]
    assert [(question.form, question.answer) for question in found] == expected
    assert read(tmp_path, tiny_stores, "own.csv", CSV) == found


def test_a_file_with_no_rows_is_named_and_spaces_around_a_value_do_not_count(tmp_path, tiny_stores, caplog):
    assert read(tmp_path, tiny_stores, "a.csv", "question,answer\n") == read(tmp_path, tiny_stores, "b.jsonl", "") == []
    assert "a.csv has no rows" in caplog.text and "b.jsonl has no rows" in caplog.text
    [found] = read(tmp_path, tiny_stores, "c.jsonl", '{"id": " a ", "question": "x", "answer": 3, "form": " count "}')
    assert (found.id, found.form) == ("a", "count")


@pytest.mark.parametrize(
    ("row", "told"),
    [
        ('{"question": "x"}', "line 6: give either an answer or sql"),
        ('{"question": "x", "answer": "1/2/2020"}', "line 6: '1/2/2020' can be read day first or month first"),
        ('{"question": "x", "sql": "DELETE FROM patients"}', "line 6: its SQL was refused"),
        ('{"question": "x", "answer": "3", "form": "numbr"}', "Did you mean number?"),
        ('{"question": "x", "answer": "unanswerable"}', "needs a form"),
        ('{"id": "a", "question": "x", "answer": 1}', "line 6: it has the id or the question of"),
        ('{"question": "x", "ans', "line 6: this is not JSON"),
        ('{"question": "x", "answer": 3, "tolerance": -1}', "line 6: its tolerance '-1' is not an amount"),
        ('{"question": "x", "answer": "Salem", "tolerance": 1}', "only a number has a tolerance"),
    ],
)
def test_a_bad_row_is_located(tmp_path, tiny_stores, row, told):
    with pytest.raises(EhrError, match=re.escape(told)):
        read(tmp_path, tiny_stores, "own.jsonl", JSON + row)


def test_a_tolerance_is_an_amount_or_a_share_and_an_identifier_keeps_its_zeros(tmp_path, tiny_stores):
    text = 'id,question,answer,Tolerance\na,A?,140,"0,5"\nb,B?,-140,5 %\nc,C?,140,\nd,D?,00482913,\ne,E?,Salem,0\n'
    found = read(tmp_path, tiny_stores, "own.csv", text + "f,F?,12345678901234567,\n")
    assert [each.tolerance for each in found] == [0.5, 7, None, None, None, None]
    assert [(each.form, each.answer) for each in found[3::2]] == [("number", "00482913"), ("number", 12345678901234567)]


def test_questions_with_the_same_short_hash_get_different_ids_and_the_first_keeps_its_own(tmp_path):
    for name, text in (("a.csv", "Question 1129?"), ("b.csv", "Question 92713?")):
        (tmp_path / name).write_text(f"question,answer\n{text},1\n")
    [[first], [second]] = own.read_files([tmp_path / "a.csv", tmp_path / "b.csv"]).values()
    assert first.fields["id"] == "own-08f84be9" != second.fields["id"]
    with pytest.raises(EhrError, match="the id or the question of"):
        own.read_entries([tmp_path / "a.csv", tmp_path / "b.csv", tmp_path / "b.csv"])


def test_conversations_may_end_in_the_same_words(tmp_path, tiny_stores):
    text = 'Earlier,Question,Expected answer\n"Her weight?\nIn kg?",And before?,70\nHer height?,And before?,160\n'
    found = {each.answer: each.earlier for each in read(tmp_path, tiny_stores, "own.csv", text)}
    assert found == {70: ("Her weight?", "In kg?"), 160: ("Her height?",)}
