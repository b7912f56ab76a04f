"""What changed from A to B, each a contestant, a model, a revision of one, or an export."""

from dataclasses import dataclass, replace

import polars as pl

from ehr_pipeline.study.inference import holm, paired
from ehr_pipeline.study.scoresheet import Row, Scoresheet, groups, mean, predates_strict_scores
from ehr_pipeline.workspace.errors import EhrError

ALL = "all"
_ON = ("suite", "approach", "tier", "question_id")


@dataclass(frozen=True)
class Comparison:
    """The cells of A (`before`) and of B (`after`), paired by suite, approach, tier and question."""

    before: Scoresheet
    after: Scoresheet
    both: pl.DataFrame
    """The cells that both have a score for, with repeats averaged: A's under `y`, and B's under `y_b`."""
    can_pool: bool
    """False where one contestant stands against several, whose changes are then not independent."""

    @property
    def changed(self) -> list[Row]:
        """The cells whose score changed, the worst loss first."""
        return self.both.filter(pl.col("y") != pl.col("y_b")).sort(pl.col("y_b") - pl.col("y"), *_ON).to_dicts()

    @property
    def unpaired(self) -> int:
        """How many cells have a score on one side only."""
        return self.before.scored.n_unique(_ON) + self.after.scored.n_unique(_ON) - 2 * len(self.both)

    @property
    def not_planned_for_b(self) -> pl.DataFrame:
        """The cells of A that B does not list at all."""
        return self.before.planned.unique(_ON).join(self.after.planned, on=_ON, how="anti")

    @property
    def approaches(self) -> list[Row]:
        """B minus A for each approach and, where there are several, for all together."""
        parts = {key["approach"]: cells for key, cells in groups(self.both, "approach")}
        if len(parts) > 1 and self.can_pool:
            parts[ALL] = self.both
        tests = {name: paired(cells.with_columns(y="y_b"), cells, _ON) for name, cells in parts.items()}
        corrected = iter(holm([test.p for test in tests.values() if test]))
        return [
            {"approach": name, "cells": len(cells), "a": mean(cells["y"]), "b": mean(cells["y_b"])}
            | {"change": mean(cells["y_b"] - cells["y"]), "ci_lo": test and test.lo, "ci_hi": test and test.hi}
            | {"p_holm": test and next(corrected)}
            for (name, cells), test in zip(parts.items(), tests.values(), strict=True)
        ]


def compare(a: pl.DataFrame, b: pl.DataFrame, metric: str | None = None) -> Comparison:
    """Pair the cells of A and B, on a score that means the same on both sides."""
    metric = metric or _shared_metric(a, b)
    before, after, can_pool = _lined_up(Scoresheet.of(a, metric), Scoresheet.of(b, metric))
    if len(before.scored) and len(after.scored) and before.scale != after.scale:
        raise EhrError("One of the two was exported before scores were strict. Compare them with --metric lenient.")
    described = pl.col("cluster", "category", "answer", "gold").first()
    left, right = (side.scored.group_by(_ON).agg(pl.col("y").mean(), described) for side in (before, after))
    return Comparison(before, after, left.join(right, on=_ON, suffix="_b").sort(_ON), can_pool)


def _shared_metric(a: pl.DataFrame, b: pl.DataFrame) -> str:
    if any(side["judge"].count() and not side["score"].count() for side in (a, b)):
        return "judge"
    return "lenient" if predates_strict_scores(a) or predates_strict_scores(b) else "score"


def _lined_up(a: Scoresheet, b: Scoresheet) -> tuple[Scoresheet, Scoresheet, bool]:
    """Both sides, with one name under `approach` for the cells that are to be paired, and whether they can be pooled.

    Of several models, each contestant is paired with itself. Of two models, each approach is. A lone contestant that
    the other side has no match for is paired with each of that side's.
    """
    if max(side.planned["model"].n_unique() for side in (a, b)) > 1:
        a, b = (side.with_columns(approach=pl.col("contestant")) for side in (a, b))
    of_a, of_b = (sorted(side.planned["approach"].unique()) for side in (a, b))
    if set(of_a) & set(of_b) or not (of_a and of_b):
        return a, b, True
    if len(of_a) == 1:
        return _as_each(a, of_b), b, False
    return (a, _as_each(b, of_a), False) if len(of_b) == 1 else (a, b, True)


def _as_each(sheet: Scoresheet, names: list[str]) -> Scoresheet:
    return replace(sheet, planned=pl.concat(sheet.planned.with_columns(approach=pl.lit(name)) for name in names))
