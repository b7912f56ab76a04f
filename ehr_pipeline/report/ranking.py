"""Approaches two by two, and in order. Only shared cells count, so none gains from having had the easier ones."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
import polars as pl

from ehr_pipeline.study.inference import ALPHA, Clustered, clustered_mean, holm, interval
from ehr_pipeline.study.results import Tally
from ehr_pipeline.study.scoresheet import ReportTable, Scoresheet, groups, mean, per_question

_QUESTION = ["tier", "question_id"]


class Outcome(NamedTuple):
    """The difference that one way of filling in the missing cells would give."""

    mean: float
    p: float


class _Side(NamedTuple):
    """An approach's arrays, with a place for each question at each tier. Where it was not asked, a score is NaN."""

    questions: np.ndarray
    clusters: np.ndarray
    scores: np.ndarray
    least: np.ndarray
    most: np.ndarray
    """The scores, with repeats averaged, if the cells that have none are wrong and if they are right."""
    unscored: np.ndarray


@dataclass(eq=False)
class Pair:
    """Approach a against approach b. Differences are a minus b, with repeats averaged first."""

    a: str
    b: str
    of_a: _Side
    of_b: _Side
    p_holm: float = 1.0
    """The test's p, corrected for all the pairs of this model."""

    @property
    def planned(self) -> int:
        """How many questions were planned for both, counting each tier's."""
        return int(np.isfinite(self.of_a.least + self.of_b.least).sum())

    @property
    def without_score(self) -> int:
        """How many of the two approaches' cells for those questions have no score."""
        return int(np.nansum(self.of_a.unscored + self.of_b.unscored))

    @property
    def means(self) -> tuple[float, float]:
        """The means on the questions that both have a score for. There must be one."""
        both = np.isfinite(self.of_a.scores + self.of_b.scores)
        return float(self.of_a.scores[both].mean()), float(self.of_b.scores[both].mean())

    @cached_property
    def difference(self) -> float | None:
        return _mean(self.of_a.scores - self.of_b.scores)

    @cached_property
    def test(self) -> Clustered | None:
        return self._tested(self.of_a.scores - self.of_b.scores)

    @cached_property
    def worst(self) -> Outcome:
        """The difference if a's missing cells are all wrong and b's all right."""
        return self._outcome(self.of_a.least - self.of_b.most)

    @cached_property
    def best(self) -> Outcome:
        """The difference if a's missing cells are all right and b's all wrong."""
        return self._outcome(self.of_a.most - self.of_b.least)

    @property
    def is_clear_lead(self) -> bool:
        """Whether a beats b on the cells that both have a score for."""
        return self.p_holm < ALPHA and (self.difference or 0) > 0

    @cached_property
    def reversed(self) -> "Pair":
        return Pair(self.b, self.a, self.of_b, self.of_a, self.p_holm)

    def _tested(self, differences: np.ndarray) -> Clustered | None:
        known = np.isfinite(differences)
        return clustered_mean(differences[known], self.of_a.clusters[known], len(np.unique(self.of_a.questions[known])))

    def _outcome(self, differences: np.ndarray) -> Outcome:
        test = self._tested(differences)
        return Outcome(_mean(differences) or 0.0, test.p if test else 1.0)


def _mean(values: np.ndarray) -> float | None:
    return float(np.nanmean(values)) if np.isfinite(values).any() else None


def head_to_head(cells: pl.DataFrame) -> list[Pair]:
    """Every pair of approaches among these planned cells, with Holm's correction over the pairs."""
    places, score = cells.select(_QUESTION).unique().sort(_QUESTION), pl.col("y")
    averaged = cells.group_by("approach", *_QUESTION).agg(
        clusters=pl.col("cluster").first(),
        scores=score.mean(),
        least=score.fill_null(0).mean(),
        most=score.fill_null(1).mean(),
        unscored=score.null_count(),
    )
    numbered = averaged.with_columns(pl.col("clusters").rank("dense"), questions=pl.col("question_id").rank("dense"))
    sides = {
        key["approach"]: _Side(*places.join(own, _QUESTION, "left", maintain_order="left")[_Side._fields].to_numpy().T)
        for key, own in groups(numbered, "approach")
    }
    pairs = [Pair(a, b, sides[a], sides[b]) for a, b in combinations(sides, 2)]
    p_values = {pair: pair.test.p for pair in pairs if pair.test}
    for pair, corrected in zip(p_values, holm(list(p_values.values())), strict=True):
        pair.p_holm = corrected
    return pairs


def against_rivals(pairs: list[Pair], approach: str) -> list[Pair]:
    """The pairs that `approach` is part of, each with it as a."""
    return [pair if pair.a == approach else pair.reversed for pair in pairs if approach in (pair.a, pair.b)]


@dataclass(frozen=True)
class Rank:
    """One approach's place on a model's card: its counts of cells, and its score."""

    approach: str
    scored: int
    planned: int
    shared: int
    """How many questions, counting each tier's, the score is from. It is 0 for an approach that is not ranked."""
    score: float | None
    ci_lo: float | None
    ci_hi: float | None
    cost_usd: float | None


def _in_common(cells: pl.DataFrame) -> pl.DataFrame:
    """The scored cells of the questions that every approach with any score has a score for."""
    scored = cells.drop_nulls("y")
    return scored.filter(pl.col("approach").n_unique().over("tier", "question_id") == pl.col("approach").n_unique())


def of_ranked(cells: pl.DataFrame, ranks: list[Rank]) -> pl.DataFrame:
    """The cells that the scores of the ranked approaches are from."""
    return _in_common(cells.filter(pl.col("approach").is_in([each.approach for each in ranks if each.shared])))


def _shared_cells(cells: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Each approach's scores on the questions in common."""
    return {key["approach"]: per_question(own) for key, own in groups(_in_common(cells), "approach")}


def shared_means(cells: pl.DataFrame) -> list[tuple[str, float]]:
    """Each approach and its mean on the shared cells, the highest first."""
    means = [(name, mean(own["y"]) or 0.0) for name, own in _shared_cells(cells).items()]
    return sorted(means, key=lambda each: -round(each[1], 12))


def standings(sheet: Scoresheet, pairs: list[Pair], stopped: Collection[str]) -> list[Rank]:
    """The approaches, the most accurate first.

    One with few cells leaves few for all to share. It is left unranked, with its score on its own cells, if a race
    stopped it before the others, if it has under a quarter of their cells, or if the order on its cells would
    contradict the pairs' own tests.
    """
    cells = sheet.planned
    counts = dict(cells.group_by("approach").agg(pl.count("y")).sort("approach").rows())
    most = max(counts.values())
    ranked = [name for name, scored in counts.items() if scored and scored >= (most if name in stopped else most / 4)]
    pairs = [pair for pair in pairs if pair.a in ranked and pair.b in ranked]
    shared: dict[str, pl.DataFrame] = {}
    order: list[str] = []
    if ranked:
        leader = max(ranked, key=lambda name: (_narrowest_lead(pairs, name), counts[name]))
    while ranked:
        own = cells.filter(pl.col("approach").is_in(ranked))
        shared = _shared_cells(own)
        order = sorted(shared, key=lambda name: (-round(mean(shared[name]["y"]) or 0.0, 12), name != leader))
        if order[:1] == [leader] and not _contradicts(order, pairs):
            break
        ranked.remove(min((name for name in ranked if name != leader), key=counts.__getitem__))

    def rank(name: str) -> Rank:
        own = sheet.with_twins.filter(approach=name)  # the counts and the cost are those of every other screen
        measured = shared[name] if name in order else cells.filter(approach=name)
        size, (lo, hi) = (len(measured), interval(measured)) if name in order else (0, (None, None))
        return Rank(name, own["y"].count(), len(own), size, mean(measured["y"]), lo, hi, Tally.of(own).cost)

    found, others = list(map(rank, order)), [rank(name) for name in counts if name not in order]
    return found + sorted(others, key=lambda each: 1 if each.score is None else -each.score)


def _narrowest_lead(pairs: list[Pair], approach: str) -> float:
    """The approach's smallest difference from any rival, which is negative if one is ahead of it."""
    leads = [pair.difference for pair in against_rivals(pairs, approach) if pair.difference is not None]
    return round(min(leads, default=-1.0), 12)


def _contradicts(order: list[str], pairs: list[Pair]) -> bool:
    """Whether this order puts an approach below a rival that it clearly beats."""
    places = {name: place for place, name in enumerate(order)}
    return any(
        (pair if places[pair.a] > places[pair.b] else pair.reversed).is_clear_lead
        for pair in pairs
        if pair.a in places and pair.b in places
    )


def table(by_model: dict[str, list[Rank]]) -> ReportTable:
    rows = [{"model": model} | asdict(standing) for model, own in by_model.items() for standing in own]
    method = "The cards' scores: means over all tiers, on the cells that a model's ranked approaches all have."
    return ReportTable("ranking", "Ranking on shared cells", method, rows)
