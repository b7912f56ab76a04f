"""The rule of the choice, on simulated contests with a known truth."""

import numpy as np
import pytest

from ehr_pipeline.study.choosing import Weighing
from ehr_pipeline_tests.study.contests import Truth, contest_of, play, traps


@pytest.mark.parametrize("count", [2, 6])
def test_the_choice_is_seldom_wrong(count):
    rng = np.random.default_rng(0)
    assert np.mean([play(rng, truth, 40)[0] for truth in traps(count).values()]) <= 0.025


def test_the_race_is_seldom_wrong_and_stops_early_where_it_can():
    rng = np.random.default_rng(0)
    assert play(rng, Truth((0.869, 0.9), own=0), 60, race=True)[0] <= 0.05
    _, right, used = play(rng, Truth((0.5, 0.5, 0.9)), 10, race=True)
    assert right == 1 and used < 0.3


def test_a_clearly_better_one_is_chosen_although_a_few_cells_are_missing():
    assert play(np.random.default_rng(0), Truth((0.6, 0.9), missing=0.05), 40)[1] >= 0.9


def test_the_order_of_the_contestants_changes_nothing():
    rng = np.random.default_rng(0)
    for _ in range(30):
        contest, order = Truth((0.8, 0.85, 0.9, 0.9), own=0.1).contest(rng), rng.permutation(4)
        shuffled = contest_of(contest.scores[order], order + 1, contest.templates)
        before, after = Weighing(contest), Weighing(shuffled)
        assert (before.is_left[order] == after.is_left).all()
        assert before.favourite == (after.favourite and str(order[int(after.favourite)]))
