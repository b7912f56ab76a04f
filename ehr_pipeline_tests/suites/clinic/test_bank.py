"""The questions of the sample: how many, how they are put, and that their answers can be scored."""

import re
from collections import Counter
from pathlib import Path
from statistics import fmean

import pytest

import ehr_pipeline
from ehr_pipeline.records import engine
from ehr_pipeline.records.schema import PATIENT_TABLES
from ehr_pipeline.records.tiers import Tier
from ehr_pipeline.scoring.answers import written
from ehr_pipeline.scoring.chance import chance
from ehr_pipeline.scoring.rules import score
from ehr_pipeline.suites.clinic import steps
from ehr_pipeline.suites.clinic.template import OBSTACLES
from ehr_pipeline.suites.clinic.value_sets import HELD_OUT, SCALES, SETS


def test_it_is_large_and_holds_every_obstacle_and_cannot_be_guessed(bank, asked):
    assert len(asked) >= 300 and len({question.template for question in asked}) >= 50
    held = Counter(obstacle for question in asked for obstacle in question.obstacles)
    assert held.keys() == set(OBSTACLES) and min(held.values()) >= 30
    guessed = chance(bank.questions)
    assert fmean(guessed[question.id] for question in asked) < 0.25
    assert {type(None), list} <= {type(question.answer) for question in asked}
    assert any(question.answer == [] for question in asked)


def test_an_egfr_that_rounds_into_the_next_category_is_not_asked_about(asked):
    """Mr Ashgrove's is 59.95, which is G3 as computed and G2 as a laboratory reports it."""
    staged = [each.question for each in asked if each.template == "kidney-stage"]
    assert staged and not any("Mr Ashgrove (born 5 May 1966)" in question for question in staged)


def test_no_question_gives_an_id_a_code_or_a_name_as_it_is_filed(asked):
    for question in asked:
        assert not re.search(r"[0-9a-f]{8}-|\d{5,}|\d-\d|[a-z]{3}\d|[áéíóúñ]", question.question), question.question


def test_nothing_but_the_answer_shows_which_are_unanswerable(asked):
    assert all(re.fullmatch(r"clinic-[0-9a-f]{10}", question.id) for question in asked)
    assert [question.id for question in asked] == sorted(question.id for question in asked)
    with_answers = {question.template for question in asked if question.answer is not None}
    assert {question.template for question in asked if question.answer is None} <= with_answers


def test_each_obstacle_has_a_twin_that_says_more_and_keeps_the_answer(bank, asked):
    twins = {(twin.twin_of, twin.obstacles): twin for twin in bank.questions if twin.on_request}
    assert len(twins) == sum(len(question.obstacles) for question in asked)
    for question in asked:
        for obstacle in question.obstacles:
            twin = twins[question.id, tuple(each for each in question.obstacles if each != obstacle)]
            assert twin.question != question.question
            if obstacle == "patient":
                assert twin.parameters["patient_id"] in twin.question
            if question.parameters.get("is_ambiguous"):
                assert question.answer is None and twin.answer is not None
            else:
                assert twin.answer == question.answer


def test_a_fifth_of_the_terms_are_held_out_of_the_tools_vocabulary(asked):
    terms = {term for members in SETS.values() for term in members.terms}
    assert terms >= HELD_OUT and len(terms) == 5 * len(HELD_OUT)
    package = Path(ehr_pipeline.__file__).parent
    files = [path for name in ("terminology", "tools") for path in (package / name).rglob("*.*")]
    vocabulary = " ".join(path.read_text("utf-8").lower() for path in files if path.suffix != ".pyc")
    assert "atrial fibrillation" in vocabulary
    assert [term for term in HELD_OUT if re.search(rf"\b{term.lower()}", vocabulary)] == []
    for question in asked:
        if not question.parameters.get("is_ambiguous"):
            assert any(term in question.question for term in HELD_OUT) == ("held-out-words" in question.obstacles)


def test_the_evidence_is_in_the_stores(sample_build, asked):
    tier = Tier.open(sample_build.folder(steps.clinic_tier))
    with engine.connect(tier.folder) as db:
        every = " UNION ALL ".join(f"SELECT id FROM {table}" for table in ("patients", *PATIENT_TABLES))
        ids = {record_id for (record_id,) in db.execute(every).fetchall()}
    assert {record_id for question in asked for record_id in question.supporting_ids} <= ids
    assert all(each.supporting_ids for each in asked if each.answer and each.form in ("number", "date"))


def test_every_right_spelling_of_the_gold_scores_and_a_part_of_a_list_does_not(bank):
    for question in bank.questions:
        if question.twin_of and question.form != "number":  # a twin's added sentences must not change the unit
            continue
        gold, right = question.answer, [written(question.answer)]
        if isinstance(gold, float) and "test" in question.parameters:
            right.append(f"{gold:.2f} {SCALES[question.parameters['test']].unit}")
        if question.template == "ckd-epi" and gold:
            right.append(f"{gold:.1f} mL/min/1.73 m2")
        if isinstance(gold, list) and gold:
            right += ["; ".join(question.aliases.get(item, [item])[place] for item in gold) for place in (0, -1)]
            assert not score(question, written(gold[1:]))
        assert all(score(question, answer) for answer in right), (question.question, right)


@pytest.mark.parametrize(
    ("answer", "is_right"),
    [
        ("unanswerable", True),
        ("Ambiguous: two patients match.", True),
        ("More than one patient has that name and year of birth", True),
        ("no such patient", False),
        ("not recorded", False),
        ("ambiguous, but probably 7.1", False),
        ("7.1", False),
    ],
)
def test_of_namesakes_the_right_answer_is_that_it_is_ambiguous(asked, answer, is_right):
    question = next(each for each in asked if each.parameters.get("is_ambiguous"))
    assert score(question, answer) == is_right
