"""Two approaches on the cells that were planned for both: what was seen, and what the missing cells could make it."""

from dataclasses import dataclass, replace
from itertools import combinations

import polars as pl

from ehr_pipeline.study.inference import ALPHA, Clustered, clustered, holm
from ehr_pipeline.study.scoresheet import groups, mean

_QUESTION = ["tier", "question_id"]


@dataclass(frozen=True)
class Outcome:
    """The difference that one way of filling in the missing cells would give."""

    mean: float
    p: float


@dataclass(frozen=True)
class Pair:
    """Approach a against approach b. Differences are a minus b, with repeats averaged first."""

    a: str
    b: str
    planned: int
    """How many questions were planned for both, counting each tier's."""
    without_score: int
    """How many of the two approaches' cells for those questions have no score."""
    mean_a: float | None
    mean_b: float | None
    """The means on the questions that both have a score for."""
    test: Clustered | None
    worst: Outcome
    """The difference if a's missing cells are all wrong and b's all right."""
    best: Outcome
    """The difference if a's missing cells are all right and b's all wrong."""
    p_holm: float = 1.0
    """The test's p, corrected for all the pairs of this model."""

    @property
    def difference(self) -> float | None:
        return None if self.mean_a is None or self.mean_b is None else self.mean_a - self.mean_b

    @property
    def is_clear_lead(self) -> bool:
        """Whether a beats b on the cells that both have a score for."""
        return self.test is not None and self.test.mean > 0 and self.p_holm < ALPHA

    def reversed(self) -> "Pair":
        """The same pair with a and b swapped. Subtracting from 0.0 keeps a difference of zero from becoming -0.0."""
        test = self.test
        if test:
            test = replace(test, mean=0.0 - test.mean, lo=-test.hi, hi=-test.lo)
        worst, best = Outcome(0.0 - self.best.mean, self.best.p), Outcome(0.0 - self.worst.mean, self.worst.p)
        return replace(
            self, a=self.b, b=self.a, mean_a=self.mean_b, mean_b=self.mean_a, test=test, worst=worst, best=best
        )


def head_to_head(cells: pl.DataFrame) -> list[Pair]:
    """Every pair of approaches among one model's planned cells, with Holm's correction over the pairs."""
    questions = cells.group_by("approach", *_QUESTION).agg(
        pl.col("cluster").first(),
        y=pl.col("y").mean(),
        least=pl.col("y").fill_null(0).mean(),
        most=pl.col("y").fill_null(1).mean(),
        unscored=pl.col("y").null_count(),
    )
    sides = {key["approach"]: own for key, own in groups(questions, "approach")}
    pairs = [_pair(a, b, sides[a].join(sides[b], on=_QUESTION, suffix="_b")) for a, b in combinations(sides, 2)]
    corrected = iter(holm([pair.test.p for pair in pairs if pair.test]))
    return [replace(pair, p_holm=next(corrected)) if pair.test else pair for pair in pairs]


def against_rivals(pairs: list[Pair], approach: str) -> list[Pair]:
    """The pairs that `approach` is part of, each with it as a."""
    return [pair if pair.a == approach else pair.reversed() for pair in pairs if approach in (pair.a, pair.b)]


def _pair(a: str, b: str, both: pl.DataFrame) -> Pair:
    both = both.sort(_QUESTION)
    scored = both.drop_nulls(["y", "y_b"])
    return Pair(
        a=a,
        b=b,
        planned=len(both),
        without_score=int((both["unscored"] + both["unscored_b"]).sum()),
        mean_a=mean(scored["y"]),
        mean_b=mean(scored["y_b"]),
        test=clustered(scored, pl.col("y") - pl.col("y_b")),
        worst=_outcome(both, pl.col("least") - pl.col("most_b")),
        best=_outcome(both, pl.col("most") - pl.col("least_b")),
    )


def _outcome(both: pl.DataFrame, difference: pl.Expr) -> Outcome:
    test = clustered(both, difference)
    if test:
        return Outcome(test.mean, test.p)
    return Outcome(mean(both.select(difference).to_series()) or 0.0, 1.0)
