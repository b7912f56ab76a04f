"""One suite's results, arranged as the statistics need them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import polars as pl

from ehr_pipeline.approaches.controls import PREFIX
from ehr_pipeline.builds.step import NO_TIER
from ehr_pipeline.study.results import in_means

MAIN_SUITE = "ehr"
ALL_TIERS = "all"
IS_CONTROL = pl.col("model").str.starts_with(PREFIX)
TOKENS = pl.col("input_tokens") + pl.col("output_tokens")
SECONDS = pl.coalesce("model_ms", "latency_ms") / 1000
"""The model's own time. A cell of an earlier release has only its whole latency, which is no less."""
Row = dict[str, Any]


def contestant_name(model: str, approach: str) -> str:
    """A model with an approach, in words. An agent is its own approach."""
    return model if model == approach else f"{model} with {approach}"


@dataclass(frozen=True)
class ReportTable:
    """One table of the report. `name` names its files, and `method` tells the reader how it was computed."""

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
class Scoresheet:
    """One suite's cells, with one of their scores chosen for analysis."""

    planned: pl.DataFrame
    """Every planned cell, with its score under `y`, what it is clustered by under `cluster`, and its `contestant`."""
    metric: str
    """The name under which `y` was asked for: score, lenient or judge."""
    scale: str
    """What `y` measures: strict, lenient or judge."""
    twins: pl.DataFrame = field(default_factory=pl.DataFrame)
    """The cells of plain twins. They are easier on purpose, so they count in no mean."""

    @classmethod
    def of(cls, results: pl.DataFrame, metric: str | None = None) -> "Scoresheet":
        """A scoresheet of `metric`, which by default is the typed score, or the judge's where there is no other."""
        if metric is None:
            metric = "judge" if results["judge"].count() and not results["score"].count() else "score"
        scale = "strict" if metric == "score" else metric
        scores = pl.col(metric)
        if metric != "judge" and predates_strict_scores(results):
            scores, scale = pl.col("score"), "lenient"
        names = pl.Series(
            [contestant_name(*each) for each in results.select("model", "approach").rows()], dtype=pl.String
        )
        cells = results.with_columns(y=scores, cluster=pl.coalesce("template", "question_id"), contestant=names)
        counted = in_means(cells)
        return cls(counted, metric, scale, cells.drop_nulls("twin_of") if len(counted) < len(cells) else cells.clear())

    def split(self) -> tuple["Scoresheet", "Scoresheet"]:
        """The cells of the models, and those of the controls."""
        return self.where(~IS_CONTROL), self.where(IS_CONTROL)

    def where(self, *tests: pl.Expr, **equal: object) -> "Scoresheet":
        """The scoresheet of some of its cells."""
        twins = self.twins.filter(*tests, **equal) if len(self.twins) else self.twins
        return replace(self, planned=self.planned.filter(*tests, **equal), twins=twins)

    def with_columns(self, **columns: pl.Expr) -> "Scoresheet":
        twins = self.twins.with_columns(**columns) if len(self.twins) else self.twins
        return replace(self, planned=self.planned.with_columns(**columns), twins=twins)

    @property
    def with_twins(self) -> pl.DataFrame:
        """All cells, as they count in cost and completeness."""
        return pl.concat([self.planned, self.twins]) if len(self.twins) else self.planned

    @cached_property
    def scored(self) -> pl.DataFrame:
        """The planned cells that have a score."""
        return self.planned.drop_nulls("y")


def predates_strict_scores(results: pl.DataFrame) -> bool:
    """Whether `score` holds the published rubric, as it does if it has half marks or no `lenient` beside it."""
    scores = results["score"].drop_nulls()
    return len(scores) > 0 and (not results["lenient"].count() or not scores.is_in([0.0, 1.0]).all())


def scoresheets(results: pl.DataFrame, metric: str | None = None) -> dict[str, Scoresheet]:
    """A scoresheet of each suite, with the main suite first."""
    found = {key["suite"]: Scoresheet.of(cells, metric) for key, cells in groups(results, "suite")}
    return {name: found[name] for name in sorted(found, key=lambda name: name != MAIN_SUITE)}


def groups(cells: pl.DataFrame, *by: str) -> Iterator[tuple[Row, pl.DataFrame]]:
    """Each group's values of the columns `by`, and its cells, in sorted order."""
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
    """A group's key as words for a message, such as "openai/gpt-4o, tier 200"."""
    words = [str(value) for name, value in key.items() if name != "tier"]
    if str(key.get("tier", NO_TIER)) != str(NO_TIER):
        words.append(f"tier {key['tier']}")
    return ", ".join(words)


def per_question(cells: pl.DataFrame) -> pl.DataFrame:
    """One approach's scored cells with their repeats averaged, since a question asked twice is still one question."""
    averaged = cells.group_by("tier", "question_id").agg(pl.col("y").mean(), pl.col("cluster").first())
    return averaged.sort("tier", "question_id")


def mean(values: pl.Series) -> float | None:
    """The mean of the values that are not null, or None if there are none."""
    found = values.cast(pl.Float64).mean()
    return found if isinstance(found, float) else None
