"""The rule by which `--until-decided` stops an approach."""

import numpy as np

from ehr_pipeline.study.stopping import Stop, progress


def test_a_clear_loser_is_stopped_in_the_first_round_and_an_equal_one_late():
    found = progress({"a": [1] * 300, "b": [0] * 12, "c": [1] * 300}, 300, 0.03)
    assert found.is_over and found.remaining == ["a"] and found.stops[0] == Stop("b", 12, 0, "a", 1)
    assert 100 < found.stops[1].questions == found.questions < 300
    assert progress({"a": [1] * 12, "b": [0] * 11}, 300, 0.03).stops == []


def test_the_best_approach_is_seldom_stopped_by_one_just_past_the_margin():
    rng, wrong = np.random.default_rng(0), 0
    for _ in range(400):
        scores = {name: rng.permutation(np.arange(300) < right) for name, right in (("worse", 200), ("best", 210))}
        wrong += progress(scores, 300, 0.03).remaining == ["worse"]
    assert 0 < wrong <= 0.05 * 400
