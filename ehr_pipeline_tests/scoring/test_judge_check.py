"""`ehr judge-check --labels`: a judge against people's marks."""

import json
from collections import Counter

import pytest

from ehr_pipeline.scoring.judge_check import kappa, read_marked, some_of_each
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline_tests.conftest import SHARED
from ehr_pipeline_tests.project import MODEL, Project

MARKS = """Question;Gold;Reply;Label
Sodium?;140;"It was 140;
that is normal.";correct
Potassium?;4.5;4.5;1
City?;Salem;Salem, or 140;0
Age?;unanswerable;half;incorrect
"""


def test_a_judge_is_measured_in_a_folder_where_nothing_is_built(tmp_path, endpoint):
    def judge(request):
        reply = json.loads(request["messages"][1]["content"])["reply"]
        return json.dumps({"reason": "scripted", "score": 0.5 if reply == "half" else 1})

    endpoint.script = judge
    project = Project(tmp_path, endpoint)
    project.configure()
    (tmp_path / "marks.csv").write_text(MARKS, encoding="utf-16")
    said = project.ehr("judge-check", "--judge", MODEL, "--labels", "marks.csv").stdout
    assert [line.split()[-4:] for line in said.splitlines()[1:4]] == [
        ["2", "2", "0", "1.000"],
        ["2", "1", "0", "0.500"],
        ["4", "3", "0", "0.750"],
    ]
    assert "full marks to 1 of the 2 graded replies" in said and "on 4 replies is 0.50" in said
    assert len(endpoint.requests) == 4


def test_a_judge_that_passes_everything_agrees_only_by_chance():
    assert kappa([(1, 1)] * 93 + [(0, 1)] * 7) == 0
    assert kappa([(1, 1), (0, 0)]) == 1 and kappa([(1, 1)]) is None


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "question,gold,reply,label\nQ,1,1,good?\n", r"a.csv, line 2: the label 'good\?' is no mark"),
        ("a.csv", "question,gold,reply\nQ,1,1\n", "line 2: there is no label"),
        ("a.csv", "question,gold,reply,label\n", "has no marked replies"),
        ("a.jsonl", '{"question": "Q", "reply": "1", "label": 1}\n', "line 1: there is no gold"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(EhrError, match=message):
        read_marked(tmp_path / name)


@pytest.mark.skipif(not (SHARED / "model-answers").is_dir(), reason="the real replies are not here")
def test_the_published_marks_are_read_as_their_authors_counted_them():
    marked = read_marked(SHARED / "model-answers")
    assert len(marked) == 200 and sum(probe.expected for probe in marked) == 93 + 69
    assert Counter(probe.expected for probe in some_of_each(marked, 5)) == {1: 5, 0: 5}
