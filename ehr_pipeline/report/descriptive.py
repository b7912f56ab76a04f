"""The published analysis, first half: means and rates. Its tables keep the published names and columns."""

import polars as pl

from ehr_pipeline.report.tables import aggregated
from ehr_pipeline.study.inference import bootstrap, interval
from ehr_pipeline.study.results import attempted, in_means
from ehr_pipeline.study.scoresheet import ReportTable, Row, Scoresheet, groups, mean, per_question

_WITH_TOOLS = ("graph", "graph-cypher", "sql-t2s")
_PUBLISHED_NAMES = {"approach": "system", "category": "type"}


def published(key: Row) -> Row:
    """A group's key, with its columns named as in the published tables."""
    return {_PUBLISHED_NAMES.get(name, name): value for name, value in key.items()}


def _published_rows(cells: pl.DataFrame, by: tuple[str, ...], **columns: pl.Expr) -> list[Row]:
    return list(map(published, aggregated(cells, by, **columns)))


def means(sheet: Scoresheet) -> ReportTable:
    rows = []
    for key, cells in groups(sheet.scored, "model", "tier", "approach"):
        lo, hi = bootstrap(per_question(cells)["y"].to_numpy())
        clustered_lo, clustered_hi = interval(cells)
        rows.append(
            published(key)
            | {"n": len(cells), "mean": mean(cells["y"]), "ci_lo": lo, "ci_hi": hi}
            | {"clustered_lo": clustered_lo, "clustered_hi": clustered_hi}
        )
    method = "Every scored cell. ci is the bootstrap over questions, and clustered the interval by template."
    return ReportTable("1_descriptive_means", "Mean score", method, rows)


def by_category(sheet: Scoresheet) -> ReportTable:
    rows = _published_rows(sheet.scored, ("model", "category", "approach"), **{sheet.metric: pl.mean("y")})
    return ReportTable("5_type_system_means", "Mean score by category", "Every scored cell, over all tiers.", rows)


def _best(cells: pl.DataFrame) -> tuple[str, float]:
    """The approach with the highest mean, and that mean. Approaches that tie are joined with an equals sign."""
    scores = {key["approach"]: mean(own["y"]) or 0.0 for key, own in groups(cells, "approach")}
    top = max(scores.values())
    return " = ".join(name for name, score in scores.items() if top - score < 1e-12), top


def best_per_model(sheet: Scoresheet) -> ReportTable:
    rows = []
    for key, cells in groups(sheet.scored, "model", "tier"):
        name, top = _best(cells)
        scores = {f"best_{sheet.metric}_mean": top, f"pooled_{sheet.metric}_mean": mean(cells["y"])}
        rows.append(key | {"best_system": name} | scores | {"n_total": len(cells)})
    return ReportTable("15_best_paradigm_per_model", "Highest mean by model", "A ranking of means, not a test.", rows)


def best_per_category(sheet: Scoresheet) -> ReportTable:
    rows = [
        key | dict(zip(("best_approach", "mean"), _best(cells), strict=True))
        for key, cells in groups(sheet.scored, "model", "category")
    ]
    return ReportTable("best_per_category", "Highest mean by category", "Over all tiers. A ranking, not a test.", rows)


def tools_and_context(cells: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The cells of the published approaches with tools, and those with the chart in the prompt."""
    return cells.filter(pl.col("approach").is_in(_WITH_TOOLS)), cells.filter(approach="llm-only")


def tools_minus_context(sheet: Scoresheet) -> ReportTable:
    rows = []
    for key, cells in groups(sheet.scored, "model", "tier"):
        tools, context = (side["y"] for side in tools_and_context(cells))
        if (with_tools := mean(tools)) is not None and (without := mean(context)) is not None:
            means = {"tool_mean": with_tools, "llm_only_mean": without, "gap": with_tools - without}
            rows.append(key | means | {"n_tool": len(tools), "n_llm": len(context)})
    why = [] if rows else ["It needs llm-only and at least one approach with tools."]
    method = "The cells of graph, graph-cypher and sql-t2s pooled, minus those of llm-only."
    return ReportTable("13_tool_vs_llmonly_gap", "Tools minus context", method, rows, why)


def latency(sheet: Scoresheet) -> ReportTable:
    timed, seconds = sheet.scored.drop_nulls("latency_ms"), pl.col("latency_ms") / 1000
    rows = _published_rows(timed, ("model", "approach"), median=seconds.median(), mean=seconds.mean(), count=pl.len())
    method = "Seconds of the model and its tools for a cell, without waits for rate limits and retries."
    return ReportTable("12_latency", "Latency", method, rows, [] if rows else ["No cell has a latency."])


def flag_rates(sheet: Scoresheet) -> ReportTable:
    rates = {f"{flag}_rate": pl.mean(flag) for flag in ("gt_suspect", "over_answered")}
    rows = _published_rows(sheet.scored.drop_nulls("gt_suspect"), ("model", "approach"), **rates, n=pl.len())
    why = [] if rows else ["No judge has seen these cells."]
    return ReportTable("8_flag_rates", "The judge's flags", "The share of judged cells with each flag.", rows, why)


def cost(sheet: Scoresheet) -> ReportTable:
    rows = []
    for key, planned in groups(sheet.with_twins, "model", "approach"):
        cells, score = attempted(planned), mean(in_means(planned)["y"])
        if score is None:
            continue
        priced = cells["cost_usd"].drop_nulls()
        rows.append(
            key
            | {"mean_score": score, "usd_per_cell": mean(priced), "usd": priced.sum() if len(priced) else None}
            | {"judge_usd": cells["judge_cost_usd"].sum() if cells["judge_cost_usd"].count() else None}
            | {"cells": len(cells), "unpriced_cells": len(cells) - len(priced)}
        )
    return ReportTable("cost", "Cost", "The current cells. An unknown price is left empty, never counted as $0.", rows)
