import numpy as np
import polars as pl
import pytest

from ehr_pipeline.questions.question import Question
from ehr_pipeline.questions.selection import sample
from ehr_pipeline.study.tuning import Gain, gains, kind_of, learning_part


def question(number, category="a", sql=None):
    parameters = {"gold_sql": sql} if sql else {}
    return Question(f"q{number}", category, f"q{number}", f"Number {number}?", "count", 1, parameters=parameters)


def test_half_of_each_category_is_learnt_from_and_a_larger_sample_keeps_the_split():
    bank = [question(number, "ab"[number % 2]) for number in range(40)]
    learning = learning_part(bank, 1)
    assert sorted(each.category for each in learning) == ["a"] * 10 + ["b"] * 10
    assert all(each in learning for each in learning_part(sample(bank, 12, 1), 1))
    assert learning != learning_part(bank, 2)


def test_two_wordings_of_one_query_fall_on_the_same_side():
    bank = [question(number, sql=f"SELECT {number // 2}") for number in range(40)]
    numbers = {int(each.id[1:]) for each in learning_part(bank, 1)}
    assert len(numbers) == 20 and numbers == {number ^ 1 for number in numbers}


def test_questions_with_no_template_are_of_one_kind_if_their_queries_differ_only_in_values():
    queries = ["SELECT a FROM t WHERE b = 'x' AND c = 1", "SELECT a FROM t WHERE b = 'y' AND c = 22", "SELECT b FROM t"]
    first, second, third = (kind_of(question(number, sql=sql)) for number, sql in enumerate(queries))
    assert first == second != third


def test_questions_with_no_template_each_count_as_they_do_in_the_report():
    learning, *held_out = (question(number, sql=f"SELECT a FROM t WHERE b = {number}") for number in range(9))
    before, after = (pl.DataFrame({"question_id": [each.id for each in held_out], "score": n}) for n in (0.0, 1.0))
    found = gains(before, after, held_out, [learning])
    assert found["all"].is_shown and (found["seen"].questions, found["unseen"].questions) == (8, 0)


def share_called_a_gain(kinds, each, lift, studies=400):
    """Kinds differ in how hard they are, and the variant helps some and harms others, by `lift` on average."""
    random, cluster, shown = np.random.default_rng(0), np.repeat(np.arange(kinds), each), 0
    for _ in range(studies):
        chance = random.uniform(0.25, 0.55, kinds)
        with_variant = chance + lift + random.uniform(-0.2, 0.2, kinds)
        before, after = (1.0 * (random.random(len(cluster)) < p[cluster]) for p in (chance, with_variant))
        columns = {"question_id": np.arange(len(cluster)), "cluster": cluster, "before": before, "after": after}
        shown += Gain.of(pl.DataFrame(columns)).is_shown
    return shown / studies


@pytest.mark.parametrize(("kinds", "each"), [(6, 1), (60, 1), (10, 6), (20, 15)])
def test_a_placebo_is_called_a_gain_in_at_most_one_study_in_twenty(kinds, each):
    assert share_called_a_gain(kinds, each, lift=0.0) <= 0.05


def test_a_real_gain_is_mostly_found():
    assert share_called_a_gain(60, 1, lift=0.3) > 0.8
