"""The order of a model's approaches, on cells that they share, so that none gains from having had the easier ones."""

from collections.abc import Collection
from dataclasses import asdict, dataclass

import polars as pl

from ehr_pipeline.report.head_to_head import Pair, against_rivals
from ehr_pipeline.study.inference import interval
from ehr_pipeline.study.scoresheet import ReportTable, groups, mean, per_question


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
