"""The scorer on the questions of the shipped sample."""

from collections import defaultdict
from statistics import fmean

import pytest

from ehr_pipeline.questions.bank import read_bank
from ehr_pipeline.questions.question import Question
from ehr_pipeline.records import engine
from ehr_pipeline.scoring import judge_check
from ehr_pipeline.scoring.answers import written
from ehr_pipeline.scoring.chance import chance
from ehr_pipeline.scoring.rules import score, scores
from ehr_pipeline.suites.ehr.bank import build_bank
from ehr_pipeline_tests.scoring.asking import scored


@pytest.fixture(scope="module")
def bank(tiny_workspace, sample_tier):
    return read_bank(build_bank(tiny_workspace, sample_tier, sample_tier, 42)).questions


def test_every_gold_is_right_plain_boxed_or_with_other_hyphens(bank):
    for question in bank:
        gold = written(question.answer)
        for reply in (f"ANSWER: {gold}", f"$\\boxed{{{gold}}}$", f"✅ **Answer:** {gold}".replace("-", "\u2011")):
            assert scored(question, reply).score == 1, reply


def test_another_reading_of_the_same_lab_is_rarely_right(bank, sample_tier):
    """A reading of the gold's own value is no wrong answer. One of 113.0 is given as 113, which may round right."""
    strict, lenient = [], []
    query = "SELECT value FROM observations WHERE patient_id = ? AND concept = ? AND value NOT NULL"
    with engine.connect(sample_tier.folder) as db:
        for question in bank:
            if isinstance(question.answer, float) and "patient_id" in question.parameters:
                rows = db.execute(query, [question.parameters["patient_id"], question.parameters["lab"]]).fetchall()
                others = [scores(question, f"{value:g}") for (value,) in rows if value != question.answer]
                strict += [each.score for each in others]
                lenient += [each.lenient == 1 for each in others]
    print(f"of {len(strict)} other readings, {fmean(strict):.1%} are right, and {fmean(lenient):.1%} leniently")
    assert len(strict) > 200 and fmean(strict) <= 0.05 and fmean(lenient) > 0.3


def test_no_count_is_right_when_off_by_one(bank):
    counts = [question for question in bank if question.form == "count"]
    assert len(counts) == 38
    assert not any(score(question, str(question.answer + step)) for question in counts for step in (-1, 1))


def test_every_item_of_a_list_is_required_but_the_allergic_disposition(bank):
    spared = [
        item
        for question in bank
        if isinstance(question.answer, list)
        for item in question.answer
        if score(question, written([other for other in question.answer if other != item]))
    ]
    assert spared == ["Allergic disposition"] * 9


def test_another_questions_gold_is_wrong(bank):
    for question in bank:
        others = {written(other.answer) for other in bank if other.template == question.template}
        assert [answer for answer in others if score(question, answer)] == [written(question.answer)]


def test_the_judges_check_answers_have_the_scores_that_they_claim(bank):
    probes = judge_check.probes(bank, 10, 42)
    assert len(probes) == 60
    for probe in (probe for probe in probes if probe.kind != "gold reworded"):
        assert scored(probe.question, probe.reply).lenient == probe.expected


def test_chance_on_the_sample(bank):
    found, by_template = chance(bank), defaultdict(list)
    for question in bank:
        by_template[question.template].append(found[question.id])
    for category in sorted({question.category for question in bank}):
        print(category, round(fmean(found[each.id] for each in bank if each.category == category), 3))
    print("all", round(fmean(found.values()), 3))
    assert by_template["lab-trend"] == [0.5] * 8
    assert fmean(by_template["city"]) == pytest.approx(3 / 9)
    assert set(by_template["birth-date"]) == {0} and set(by_template["prediction"]) == {1}


def test_chance_does_not_know_the_answer_of_a_question_that_stands_alone():
    def own(name, form, answer, **more):
        return Question(name, "own", name, "?", form, answer, **more)

    questions = [own("a", "number", 5), own("b", "name", "Salem"), own("c", "label", "no", choices=("yes", "no"))]
    assert chance(questions) == {"a": 0, "b": 0, "c": 0.5}
