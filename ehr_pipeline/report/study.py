"""One suite's results, arranged as the statistics need them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl

from ehr_pipeline.approaches.controls import PREFIX

ALL_TIERS = "all"
IS_CONTROL = pl.col("model").str.starts_with(PREFIX)
Row = dict[str, Any]


@dataclass(frozen=True)
class ReportTable:
    name: str
    title: str
    method: str
    rows: list[Row]
    left_out: list[str] = field(default_factory=list)
    """What could not be computed, and why."""

    @cached_property
    def frame(self) -> pl.DataFrame:
        return pl.DataFrame(self.rows, infer_schema_length=None, strict=False)


@dataclass(frozen=True)
class Study:
    planned: pl.DataFrame
    """Every planned cell, with its score under `y` and what it is clustered by under `cluster`."""
    metric: str

    @classmethod
    def of(cls, results: pl.DataFrame, metric: str | None = None) -> "Study":
        """The typed score by default, and the judge's where there is no other."""
        metric = metric or ("judge" if results["score"].is_null().all() and results["judge"].count() else "score")
        return cls(results.with_columns(y=pl.col(metric), cluster=pl.coalesce("template", "question_id")), metric)

    def split(self) -> tuple["Study", "Study"]:
        """The models, and the controls."""
        return Study(self.planned.filter(~IS_CONTROL), self.metric), Study(self.planned.filter(IS_CONTROL), self.metric)

    @cached_property
    def scored(self) -> pl.DataFrame:
        return self.planned.drop_nulls("y")


def groups(cells: pl.DataFrame, *by: str) -> Iterator[tuple[Row, pl.DataFrame]]:
    for key, group in sorted(cells.partition_by(*by, as_dict=True).items(), key=lambda item: item[0]):
        yield dict(zip(by, key, strict=True)), group


def by_model_and_tier(cells: pl.DataFrame) -> Iterator[tuple[Row, pl.DataFrame]]:
    """Each model at each tier and, where it has several, over all of them."""
    for key, own in groups(cells, "model"):
        if own["tier"].n_unique() > 1:
            yield key | {"tier": ALL_TIERS}, own
        for tier, group in groups(own, "tier"):
            yield key | {"tier": str(tier["tier"])}, group


def side_by_side(cells: pl.DataFrame, column: str) -> pl.DataFrame:
    """A row for each question that every level of `column` has a score for. Repeats are averaged first."""
    wide = cells.pivot(column, index="question_id", values="y", aggregate_function="mean", sort_columns=True)
    return wide.drop_nulls().sort("question_id").drop("question_id")


def place(key: Row) -> str:
    return ", ".join(f"tier {value}" if name == "tier" else str(value) for name, value in key.items())


def mean(values: pl.Series) -> float | None:
    found = values.cast(pl.Float64).mean()
    return found if isinstance(found, float) else None
