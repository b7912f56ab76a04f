"""Whatever a model or a judge writes can go into the table of results."""

from ehr_pipeline.questions.question import Question
from ehr_pipeline.scoring.grading import Scorer
from ehr_pipeline.study import grades
from ehr_pipeline.study.results import SCHEMA, table_of


def test_half_a_surrogate_pair_in_a_table_or_a_verdict_does_not_break_the_results():
    question = Question(
        id="q", category="own", template="own", question="Who?", answer='[["Ada"]]', form="table", rows=[["Ada"]]
    )
    transcript = {"messages": [], "evidence": [], "reply": 'ANSWER: [["Ada\ud800"]]'}
    grade = grades._grade(Scorer(), False, question, None, transcript)
    verdict = grades.jury({"judge": {"status": "unscored", "reason": "odd \ud800"}})
    assert table_of([grade | verdict], SCHEMA).select("answer", "judge_reason").row(0) == ('[["Ada?"]]', "odd ?")
