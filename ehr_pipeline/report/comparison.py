"""What changed from one model, or one revision of a model, to another."""

from dataclasses import dataclass

import polars as pl

from ehr_pipeline.study.inference import holm, paired
from ehr_pipeline.study.scores import Row, Scoresheet, groups, mean, predates_strict_scores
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
        if len(parts) > 1:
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
    if _is_agent(a) and _is_agent(b):
        a = a.with_columns(approach=pl.lit(b["approach"][0]))
    before, after = Scoresheet.of(a, metric), Scoresheet.of(b, metric)
    if len(before.scored) and len(after.scored) and before.scale != after.scale:
        raise EhrError("One of the two was exported before scores were strict. Compare them with --metric lenient.")
    described = pl.col("cluster", "category", "answer", "gold").first()
    left, right = (side.scored.group_by(_ON).agg(pl.col("y").mean(), described) for side in (before, after))
    return Comparison(before, after, left.join(right, on=_ON, suffix="_b").sort(_ON))


def _shared_metric(a: pl.DataFrame, b: pl.DataFrame) -> str:
    if any(side["judge"].count() and not side["score"].count() for side in (a, b)):
        return "judge"
    return "lenient" if predates_strict_scores(a) or predates_strict_scores(b) else "score"


def _is_agent(results: pl.DataFrame) -> bool:
    """Whether these are an agent's results, which have its name as both model and approach."""
    return len(results) > 0 and (results["model"] == results["approach"]).all()
