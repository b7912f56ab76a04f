"""The rounds of `--until-decided`. After each, the rule of the choice says who is still to be asked."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ehr_pipeline.study.choosing import Contest, Weighing
from ehr_pipeline.study.inference import ALPHA

_FIRST_ROUND = 12
_GROWTH = 1.2
_RISK_OF_A_ROUND = ALPHA / 4
"""Each look at the scores is one more chance of a wrong stop. This holds them to ALPHA together, in simulation."""


@dataclass(frozen=True)
class Stop:
    """A contestant that is asked no more, with its mean and that of the rival that put it out on its questions."""

    contestant: str
    questions: int
    score: float
    why: str
    """`requirement`, `accuracy` or `cost`."""
    leader: str | None
    leader_score: float | None


@dataclass(frozen=True)
class RaceState:
    """How far a race has come: which contestants remain, and which were stopped."""

    remaining: list[str]
    stops: list[Stop]
    questions: int
    """How many questions the remaining contestants are to have answered."""
    is_over: bool

    def asked_of(self, contestant: str) -> int:
        return next((stop.questions for stop in self.stops if stop.contestant == contestant), self.questions)


def rounds(total: int) -> list[int]:
    """How many questions have been asked by the end of each round."""
    sizes = [min(_FIRST_ROUND, total)]
    while sizes[-1] < total:
        sizes.append(min(total, math.ceil(sizes[-1] * _GROWTH)))
    return sizes


def progress(contest: Contest, order: Sequence[str]) -> RaceState:
    """How far the race has come. `contest` has every cell that could be asked, and `order` the questions as drawn.

    It follows from the scores alone, so a race that was interrupted goes on as it would have. A contestant comes back
    if the rival that put it out no longer settles the matter.
    """
    place = {question: number for number, question in enumerate(order)}
    places = np.array([place[question] for question in contest.questions])
    asked, remaining = np.zeros(len(contest.names), dtype=int), list(contest.names)
    stops: list[Stop] = []
    for size in rounds(len(order)):
        asked[np.isin(contest.names, remaining)] = size
        so_far = contest.only(places < asked[:, None])
        if so_far.lacks_scores.any():
            return RaceState(remaining, stops, size, is_over=False)
        if size == len(order):
            break
        weighing = Weighing(so_far, _RISK_OF_A_ROUND, is_final=False)
        remaining = weighing.left
        stops = [_stop(weighing, name, int(count)) for name, count in zip(contest.names, asked, strict=True)]
        stops = [stop for stop in stops if stop.contestant not in remaining]
        if weighing.chosen or not remaining:
            break
    return RaceState(remaining, stops, size, is_over=True)


def _stop(weighing: Weighing, name: str, questions: int) -> Stop:
    why, leader = weighing.why_out(name) or ("", None)
    scores = dict(zip(weighing.names, weighing.contest.scores, strict=True))
    of_leader = float(np.nanmean(scores[leader] + 0 * scores[name])) if leader else None
    return Stop(name, questions, float(np.nanmean(scores[name])), why, leader, of_leader)
