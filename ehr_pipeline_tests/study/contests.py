"""Contests with a known truth, for the error rate and the power of the choice.

The tests play a few of each. benchmarks/decisions.py plays enough for the figures in docs/decision.md.
"""

from dataclasses import dataclass

import numpy as np

from ehr_pipeline.study.choosing import Contest, Slack, Weighing
from ehr_pipeline.study.stopping import progress
from ehr_pipeline_tests.report.cells import TEMPLATE_SIZES

MARGIN = 0.03
TEMPLATES = np.repeat(np.arange(len(TEMPLATE_SIZES)), TEMPLATE_SIZES)


def contest_of(scores, usd=None, templates=None, margin=MARGIN, min_score=0.0):
    """A row of scores for each contestant, with NaN for a missing cell. Contestants and questions are numbered."""
    scores = np.array(scores, dtype=float)
    least, most, questions = np.nan_to_num(scores, nan=0), np.nan_to_num(scores, nan=1), np.arange(scores.shape[1])
    unknown = np.full(scores.shape, np.nan)
    costs = [unknown if usd is None else np.array(usd)[:, None] + 0 * scores, unknown, unknown]
    slacks = {"min_score": Slack(least - min_score, most - min_score)}
    names = [str(number) for number in range(len(scores))]
    return Contest(
        names, margin, questions if templates is None else templates, questions, least, most, scores, costs, slacks
    )


@dataclass(frozen=True)
class Truth:
    """Each contestant's true score. Each is dearer than the one before, unless none is `priced`."""

    means: tuple[float, ...]
    priced: bool = True
    own: float = 1.0
    """The share of its answers that a contestant gives by itself. In the rest, all find the same questions hard."""
    missing: float = 0.0
    """The share of the first's wrong answers, and of the others' right ones, that have no score."""
    min_score: float = 0.0

    def contest(self, rng):
        """A template is hard or easy for all, and suits each differently. Each `ease` is uniform from 0 to 1."""
        count = len(self.means)
        of_template = rng.random((count + 1, len(TEMPLATE_SIZES)))[:, TEMPLATES]
        ease = np.where(rng.random(of_template.shape) < 0.5, of_template, rng.random(of_template.shape))
        ease = np.where(rng.random((count, len(TEMPLATES))) < self.own, ease[1:], ease[0])
        right = ease < np.array(self.means)[:, None]
        is_lost = (right != (np.arange(count) == 0)[:, None]) & (rng.random(right.shape) < self.missing)
        usd = np.arange(count) + 1 if self.priced else None
        return contest_of(np.where(is_lost, np.nan, right), usd, TEMPLATES, min_score=self.min_score)

    def is_wrong(self, chosen):
        """It misses the requirement, is more than the margin below the best, or a cheaper one is as good as the best.

        Where nothing is cheaper, only a contestant that is better than all others is right.
        """
        means = np.array(self.means)
        if not self.priced:
            return (means >= means[chosen]).sum() > 1
        return means[chosen] < max(self.min_score, means.max() - MARGIN) or (means[:chosen] == means.max()).any()


def raced(contest, order):
    """The choice that the report makes after a race, and how many questions each contestant was asked."""
    found = progress(contest, order)
    asked = np.array([found.asked_of(name) for name in contest.names])
    return Weighing(contest.only(np.argsort(order) < asked[:, None])).chosen, asked


def play(rng, truth, runs, race=False):
    """The shares of studies that choose wrongly and rightly, and the share of the cells that they ask."""
    wrong = right = used = 0
    for _ in range(runs):
        contest = truth.contest(rng)
        chosen, asked = (
            raced(contest, rng.permutation(len(TEMPLATES))) if race else (Weighing(contest).chosen, len(TEMPLATES))
        )
        used += np.mean(asked) / len(TEMPLATES)
        if chosen is not None:
            wrong += truth.is_wrong(int(chosen))
            right += not truth.is_wrong(int(chosen))
    return wrong / runs, right / runs, used / runs


def traps(count):
    """The studies of this many contestants in which a wrong choice is likeliest."""
    found = {}
    for level in (0.7, 0.97):
        for own in (1.0, 0.1):
            just_too_low = (*[level - MARGIN - 0.001] * (count - 1), level)
            found[f"the cheaper ones are just past the margin, at {level}, own {own}"] = Truth(just_too_low, own=own)
            found[f"all tie, at {level}, own {own}"] = Truth((level,) * count, own=own)
    found["the cheaper ones are just past the margin, and never better"] = Truth((*[0.869] * (count - 1), 0.9), own=0)
    found["steps of 0.016"] = Truth(tuple(0.7 + 0.016 * step for step in range(count)), own=0.1)
    found["all tie, with no prices"] = Truth((0.7,) * count, priced=False)
    found["all just miss min_score"] = Truth((0.7,) * count, min_score=0.701)
    found["missing cells flatter the cheapest"] = Truth((0.66, *[0.7] * (count - 1)), own=0.1, missing=0.3)
    return found
