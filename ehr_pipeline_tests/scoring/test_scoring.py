import pytest

from ehr_pipeline.scoring.grading import Scorer, grade
from ehr_pipeline.scoring.rules import exact_match, token_overlap
from ehr_pipeline_tests.scoring.asking import ask


def test_exact_match_and_overlap():
    question = ask("list", ["Gout", "Chronic pain"])
    assert exact_match(question, "chronic pain; gout") and not exact_match(question, "gout")
    assert token_overlap(question, "gout") == 0.5


@pytest.mark.parametrize(
    ("gold", "answer", "results", "failure"),
    [
        (6.6, None, [], "protocol"),
        (6.6, "9", ["Error: no such column"], "query error"),
        (6.6, "unanswerable", ['{"rows":[],"row_count":0}'], "empty result"),
        (6.6, "9", ['{"id":"obs-2","value":16.6}'], "evidence missed"),
        (6.6, "9", ['{"id":"obs-1"}'], "evidence misread"),
        (6.6, "unanswerable", ['{"rows":[[6.6]]}'], "needless refusal"),
        (6.6, "unanswerable", ['{"rows":[["Ada"]]}'], "needless refusal"),
        (6.6, "9", ['{"rows":[[6.6012],[9]]}'], "cause unknown"),
        (14, "15", ['{"rows":[["2020-01-01","2020-01-15"]]}'], "cause unknown"),
        (3, "4", ['{"rows":[[1],[2],[4]],"row_count":3}'], "cause unknown"),
        (["Gout", "Anemia"], "gout", ['{"rows":[["GOUT"],["anemia"]]}'], "evidence misread"),
        (["Gout", "Anemia"], "gout", ['{"rows":[["Gout"]]}'], "evidence missed"),
        (["Ada Lee"], "Bo Li", ['{"rows":[["Ada","Lee"],["Bo","Li"]]}'], "cause unknown"),
        (6.6, "9", [], "invented answer"),
        (None, "9", ["{}"], "invented answer"),
        (6.6, "6.6", [], None),
    ],
)
def test_a_failure_gets_its_cause(gold, answer, results, failure):
    transcript = {"messages": [{"role": "tool", "content": text} for text in results], "evidence": []}
    question = ask("list" if isinstance(gold, list) else "number", gold, supporting_ids=("obs-1",))
    assert grade(Scorer(), True, question, answer, transcript).failure == failure
