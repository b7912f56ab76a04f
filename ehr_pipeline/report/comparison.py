"""What changed from one model, or one revision of a model, to another."""

from dataclasses import dataclass

import polars as pl

from ehr_pipeline.errors import EhrError
from ehr_pipeline.report.inference import ALPHA, holm, paired
from ehr_pipeline.report.study import Row, Study, groups

_ON = ("approach", "tier", "question_id")


@dataclass(frozen=True)
class Comparison:
    approaches: list[Row]
    """B minus A for each approach and, where there are several, for all together."""
    changed: list[Row]
    unpaired: int

    @property
    def drops(self) -> list[str]:
        return [row["approach"] for row in self.approaches if row["p_holm"] < ALPHA and row["change"] < 0]


def compare(a: pl.DataFrame, b: pl.DataFrame) -> Comparison:
    before, after = (
        Study.of(side).scored.group_by(_ON).agg(pl.col("y").mean(), pl.col("cluster", "answer", "gold").first())
        for side in (a, b)
    )
    both = before.join(after, on=_ON, suffix="_b").sort(_ON)
    parts = {key["approach"]: cells for key, cells in groups(both, "approach")}
    parts |= {"all": both} if len(parts) > 1 else {}
    tests = {name: test for name, cells in parts.items() if (test := paired(cells.with_columns(y="y_b"), cells, _ON))}
    if not tests:
        raise EhrError("The two have scores for too few of the same cells to be compared. Run both on the same ones.")
    rows = [
        {"approach": name, "cells": test.n, "a": parts[name]["y"].mean(), "b": parts[name]["y_b"].mean()}
        | {"change": test.mean, "ci_lo": test.lo, "ci_hi": test.hi, "p_holm": p}
        for (name, test), p in zip(tests.items(), holm([test.p for test in tests.values()]), strict=True)
    ]
    changed = both.filter(pl.col("y") != pl.col("y_b")).sort(pl.col("y_b") - pl.col("y"), *_ON)
    return Comparison(rows, changed.to_dicts(), len(before) + len(after) - 2 * len(both))
