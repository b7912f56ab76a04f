"""Approaches two by two, and in order. Only shared cells count, so none gains from having had the easier ones."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from itertools import combinations

import polars as pl

from ehr_pipeline.study.inference import ALPHA, Clustered, clustered, holm, interval
from ehr_pipeline.study.scoresheet import ReportTable, groups, mean, per_question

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


@dataclass(frozen=True)
class Rank:
    """One approach's place on a model's card: its counts of cells, and its score."""

    approach: str
    scored: int
    planned: int
    shared: int = 0
    """How many questions, counting each tier's, the score is from. It is 0 for an approach that is not ranked."""
    score: float | None = None
    ci_lo: float | None = None
    ci_hi: float | None = None
    cost_usd: float | None = None


def in_common(cells: pl.DataFrame) -> pl.DataFrame:
    """The scored cells of the questions that every approach with any score has a score for."""
    scored = cells.drop_nulls("y")
    return scored.filter(pl.col("approach").n_unique().over("tier", "question_id") == pl.col("approach").n_unique())


def shared_cells(cells: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Each approach's scores on those questions."""
    return {key["approach"]: per_question(own) for key, own in groups(in_common(cells), "approach")}


def shared_means(cells: pl.DataFrame) -> list[tuple[str, float]]:
    """Each approach and its mean on the shared cells, the highest first."""
    means = [(name, mean(own["y"]) or 0.0) for name, own in shared_cells(cells).items()]
    return sorted(means, key=lambda each: -round(each[1], 12))


def standings(cells: pl.DataFrame, pairs: list[Pair], stopped: Collection[str] = ()) -> list[Rank]:
    """The approaches, the most accurate first.

    One with few cells leaves few for all to share. It is left unranked, with its score on its own cells, if a race
    stopped it before the others, if it has under a quarter of their cells, or if the order on its cells would
    contradict the pairs' own tests.
    """
    counts = {key["approach"]: (own["y"].count(), len(own)) for key, own in groups(cells, "approach")}
    most = max(scored for scored, _ in counts.values())
    ranked = [
        name for name, (scored, _) in counts.items() if scored and scored >= (most if name in stopped else most / 4)
    ]
    pairs = [pair for pair in pairs if pair.a in ranked and pair.b in ranked]
    shared: dict[str, pl.DataFrame] = {}
    order: list[str] = []
    if ranked:
        leader = max(ranked, key=lambda name: (_narrowest_lead(pairs, name), counts[name][0]))
    while ranked:
        own = cells.filter(pl.col("approach").is_in(ranked))
        shared = shared_cells(own)
        order = sorted(shared, key=lambda name: (-round(mean(shared[name]["y"]) or 0.0, 12), name != leader))
        if order[:1] == [leader] and not _contradicts(order, pairs):
            break
        ranked.remove(min((name for name in ranked if name != leader), key=counts.__getitem__))
    found = [
        Rank(name, *counts[name], len(shared[name]), mean(shared[name]["y"]), *interval(shared[name])) for name in order
    ]
    others = [
        Rank(name, *counts[name], score=mean(cells.filter(approach=name)["y"])) for name in counts if name not in order
    ]
    return found + sorted(others, key=lambda rank: 1 if rank.score is None else -rank.score)


def _narrowest_lead(pairs: list[Pair], approach: str) -> float:
    """The approach's smallest difference from any rival, which is negative if one is ahead of it."""
    leads = [pair.difference for pair in against_rivals(pairs, approach) if pair.difference is not None]
    return round(min(leads, default=-1.0), 12)


def _contradicts(order: list[str], pairs: list[Pair]) -> bool:
    """Whether this order puts an approach below a rival that it clearly beats."""
    return any(
        pair.is_clear_lead and pair.b in order[:position]
        for position, name in enumerate(order)
        for pair in against_rivals(pairs, name)
    )


def table(by_model: dict[str, list[Rank]]) -> ReportTable:
    rows = [{"model": model} | asdict(standing) for model, own in by_model.items() for standing in own]
    method = "The cards' scores: means over all tiers, on the cells that a model's ranked approaches all have."
    return ReportTable("ranking", "Ranking on shared cells", method, rows)
