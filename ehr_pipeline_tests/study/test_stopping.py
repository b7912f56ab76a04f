"""The rounds of `--until-decided`."""

from ehr_pipeline.study.stopping import Stop, progress
from ehr_pipeline_tests.study.contests import contest_of

ORDER = list(range(300))


def test_a_clear_loser_is_stopped_at_once_and_a_dearer_equal_later():
    found = progress(contest_of([[1] * 300, [0] * 300, [1] * 300], usd=[9, 1, 2]), ORDER)
    assert found.is_over and found.remaining == ["2"]
    dear, loser = found.stops
    assert loser == Stop("1", 12, 0, "accuracy", loser.leader, 1)
    assert (dear.contestant, dear.why, dear.leader) == ("0", "cost", "2") and 100 < dear.questions < 300


def test_a_round_waits_for_its_last_cell():
    found = progress(contest_of([[1] * 300, [0] * 11 + [None] * 289]), ORDER)
    assert (found.stops, found.questions, found.is_over) == ([], 12, False)


def test_one_that_was_stopped_for_a_cheaper_rival_comes_back_if_that_rival_is_stopped_in_turn():
    cheap, best = [1] * 40 + [0] * 260, [1] * 300
    found = progress(contest_of([cheap, best, best], usd=[1, 2, 3], margin=0.2), ORDER)
    assert found.remaining == ["0"] and found.questions < 40
    nearly = [0, 0, *[1] * 38, *[0] * 260]
    found = progress(contest_of([[1] * 40 + [0] * 260, best, nearly], usd=[2, 3, 1], margin=0.2), ORDER)
    assert found.remaining == ["1"]
