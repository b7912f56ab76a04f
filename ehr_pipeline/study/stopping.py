"""The rule of `--until-decided`: when an approach can no longer be better than the leader by more than a margin.

The questions are drawn without replacement, and the claim is about all that could be drawn. For a pair of approaches we
bet, question by question, against "the rival is better by the margin". If that is true the game is fair, so the stake
grows n-fold with a chance of at most 1 in n, however often we look. This is the test by betting of Waudby-Smith and
Ramdas (2024), "Estimating means of bounded random variables by betting".
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

ERROR_RATE = 0.05
_FIRST_ROUND = 12
_GROWTH = 1.2
_STAKES = np.array([0.5, 0.75, 0.95])
"""The shares of its money that each of several bettors puts on every question. Their money is averaged."""


@dataclass(frozen=True)
class Stop:
    """An approach that was dropped, and the means of it and of the leader on the questions up to then."""

    approach: str
    questions: int
    score: float
    leader: str
    leader_score: float


@dataclass(frozen=True)
class Progress:
    """How far a race has come: which approaches remain, and which were stopped."""

    remaining: list[str]
    stops: list[Stop]
    questions: int
    """How many questions the remaining approaches are to have answered."""
    is_over: bool


def rounds(total: int) -> list[int]:
    """How many questions have been asked by the end of each round."""
    sizes = [min(_FIRST_ROUND, total)]
    while sizes[-1] < total:
        sizes.append(min(total, math.ceil(sizes[-1] * _GROWTH)))
    return sizes


def progress(scores: Mapping[str, Sequence[float]], total: int, margin: float) -> Progress:
    """How far the race has come. `scores` has each approach's scores on the first questions, in the order of the draw.

    It follows from the scores alone, so a race that was interrupted goes on as it would have.
    """
    remaining = list(scores)
    stops: list[Stop] = []
    # Any of the others could drop the best approach. With just one other the bound is tight, so that gets some room.
    enough = max(2, len(scores) - 1) / ERROR_RATE
    for size in rounds(total):
        if any(len(scores[name]) < size for name in remaining):
            return Progress(remaining, stops, size, is_over=False)
        if size == total:
            break
        seen = {name: np.asarray(scores[name][:size], dtype=float) for name in remaining}
        leader = max(remaining, key=lambda name: seen[name].sum())
        for name in [name for name in remaining if name != leader]:
            if _most_money(seen[name] - seen[leader], total, margin) >= enough:
                remaining.remove(name)
                stops.append(Stop(name, size, float(seen[name].mean()), leader, float(seen[leader].mean())))
        if len(remaining) == 1:
            break
    return Progress(remaining, stops, size, is_over=True)


def _most_money(differences: np.ndarray, total: int, margin: float) -> float:
    """The most that 1 has grown to, in bets against a mean difference of `margin` or more over all the questions."""
    before = np.concatenate([[0.0], np.cumsum(differences)[:-1]])
    needed = (total * margin - before) / (total - np.arange(len(differences)))  # the mean of those not yet drawn
    if (needed >= 1).any():
        return math.inf
    winnings = (needed - differences) / (1 - needed)  # at least −1
    money = np.cumprod(1 + np.outer(_STAKES, winnings), axis=1).mean(axis=0)
    return float(money.max())
