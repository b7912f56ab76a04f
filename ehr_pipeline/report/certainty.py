"""How sure one can be: paired differences, non-inferiority, noise, chance, and what missing cells could change."""

import polars as pl

from ehr_pipeline.builds.step import NO_TIER
from ehr_pipeline.report.ranking import head_to_head, shared_means
from ehr_pipeline.report.tables import aggregated
from ehr_pipeline.study.inference import ALPHA, interval, paired
from ehr_pipeline.study.results import STATUSES
from ehr_pipeline.study.scoresheet import ReportTable, Row, Scoresheet, by_model_and_tier, groups, mean, place

MARGIN = 0.05


def accounting(sheet: Scoresheet) -> ReportTable:
    """The table of how many cells were planned, and how many have each status."""
    counts = {"planned": pl.len()} | {status: pl.col("status").eq(status).sum() for status in STATUSES}
    counts |= {"scored": pl.count("y"), "judge_unscored": pl.col("judge_status").eq("unscored").sum()}
    rows = aggregated(sheet.with_twins, ("model", "tier", "approach"), **counts)
    method = "A failed cell is the contestant's doing and scores 0. One in error, stale or missing has no score."
    return ReportTable("accounting", "Every planned cell", method, rows)


def missing_as_zero(sheet: Scoresheet) -> ReportTable:
    """The table of whether the ranking would change if each cell without a score counted as 0."""
    rows = []
    for key, cells in by_model_and_tier(sheet.planned):
        if scored := shared_means(cells):
            zeroed = shared_means(cells.with_columns(pl.col("y").fill_null(0))) or scored
            orders = [", ".join(f"{name} {score:.3f}" for name, score in order) for order in (scored, zeroed)]
            rows.append(
                key
                | {"without_score": cells["y"].null_count(), "winner": scored[0][0], "winner_as_zero": zeroed[0][0]}
                | {"winner_changes": scored[0][0] != zeroed[0][0]}
                | {"ranking_changes": [name for name, _ in scored] != [name for name, _ in zeroed]}
                | {"ranking": orders[0], "ranking_as_zero": orders[1]}
            )
    method = (
        "The ranking on the cells that all approaches share, beside the same when a cell with no score counts as 0. "
        "The decision does not rest on this guess."
    )
    why = [] if rows else ["The approaches have no scored cell in common."]
    return ReportTable("missing_as_zero", "If missing cells count as 0", method, rows, why)


def differences(sheet: Scoresheet) -> ReportTable:
    """The table of the paired difference between each two approaches of a model."""
    rows, left_out = [], []
    for key, cells in by_model_and_tier(sheet.planned):
        pairs = head_to_head(cells)
        if not pairs:
            left_out.append("It needs at least two approaches.")
        for pair in pairs:
            if (test := pair.test) is None:
                left_out.append(f"{place(key)}: {pair.a} and {pair.b} have scores for under two templates in common.")
                continue
            rows.append(
                key
                | {"a": pair.a, "b": pair.b, "difference": test.mean, "ci_lo": test.lo, "ci_hi": test.hi, "p": test.p}
                | {"p_holm": pair.p_holm, "different": pair.p_holm < ALPHA, "detectable": test.detectable}
                | {"pairs": test.n, "clusters": test.clusters, "mean_a": pair.means[0], "mean_b": pair.means[1]}
            )
    method = (
        "a minus b on the cells that both have. 95% intervals by a jackknife over templates; Holm's correction within "
        "a model and tier."
    )
    return ReportTable("paired_differences", "Paired differences", method, rows, left_out)


def missing_bounds(sheet: Scoresheet) -> ReportTable:
    """The table of the least and the most that each difference could be once all cells are finished."""
    rows = [
        key
        | {"a": pair.a, "b": pair.b, "planned_pairs": pair.planned, "without_score": pair.without_score}
        | {"least_difference": pair.worst.mean, "p_least": pair.worst.p}
        | {"most_difference": pair.best.mean, "p_most": pair.best.p}
        for key, cells in groups(sheet.planned, "model")
        for pair in head_to_head(cells)
        if pair.without_score
    ]
    method = (
        "a minus b over all tiers, once every cell that was planned for both is finished. It is least if a's missing "
        "cells are all wrong and b's all right, and most the other way round."
    )
    why = [] if rows else ["No pair of approaches lacks a cell."]
    return ReportTable("missing_bounds", "What the missing cells could change", method, rows, why)


def non_inferiority(sheet: Scoresheet, margin: float) -> ReportTable:
    """The table of whether each approach loses less than `margin` from the smallest tier to the largest."""
    rows, left_out = [], []
    for key, cells in groups(sheet.scored, "model", "approach"):
        tiers = [(tier["tier"], own) for tier, own in groups(cells, "tier") if tier["tier"] != NO_TIER]
        found = paired(tiers[-1][1], tiers[0][1], ["question_id"]) if len(tiers) > 1 else None
        if found is None:
            left_out.append("It needs two tiers with questions from at least two templates in common.")
            continue
        if found.lo > -margin:
            verdict = "holds"
        elif found.hi < 0:
            verdict = "degrades"
        else:
            verdict = "not shown"
        rows.append(
            key
            | {"from_tier": tiers[0][0], "to_tier": tiers[-1][0], "change": found.mean, "ci_lo": found.lo}
            | {"ci_hi": found.hi, "margin": margin, "verdict": verdict, "pairs": found.n}
        )
    method = (
        f"The largest tier minus the smallest, paired by question. It holds only if the whole 95% interval is above "
        f"−{margin:g}; otherwise it degrades if the whole interval is below 0."
    )
    return ReportTable("non_inferiority", "Does it hold up with size?", method, rows, left_out)


def noise(sheet: Scoresheet) -> ReportTable:
    """The table of how much the mean score varies between repeats."""
    rows: list[Row] = []
    for key, cells in groups(sheet.scored, "model", "tier", "approach"):
        repeats = cells["repeat"].n_unique()
        whole = cells.filter(pl.len().over("question_id") == repeats)
        if repeats > 1 and len(whole):
            runs = whole.group_by("repeat").agg(pl.col("y").mean())["y"]
            varied = whole.group_by("question_id").agg(pl.col("y").n_unique() > 1)["y"]
            spread = {"sd_between_runs": runs.std(), "lowest_run": runs.min(), "highest_run": runs.max()}
            rows.append(key | {"repeats": repeats} | spread | {"questions_that_varied": mean(varied)})
    method = "The spread of the mean score between repeats, on the questions that every repeat has."
    return ReportTable(
        "run_to_run", "Run-to-run noise", method, rows, [] if rows else ["It needs --repeats 2 or more."]
    )


def chance_of(cells: pl.DataFrame, scale: str) -> float | None:
    """The strict score of guessing on these cells' questions, or None unless that is known for each of them."""
    questions = cells["tier", "question_id", "chance"].unique(["tier", "question_id"], maintain_order=True)
    if scale != "strict" or questions["chance"].null_count():
        return None
    return mean(questions["chance"])


def chance_by_category(sheet: Scoresheet) -> ReportTable:
    rows = [
        key | {"questions": cells["question_id"].n_unique(), "chance": chance_of(cells, sheet.scale)}
        for key, cells in groups(sheet.planned, "category")
    ]
    rows = [row for row in rows if row["chance"] is not None]
    why = "The results do not record it." if sheet.scale == "strict" else "It is measured on the strict score only."
    method = "What the best guess made without the records would score on the planned questions."
    return ReportTable("chance", "Chance by category", method, rows, [] if rows else [why])


def scores_by(sheet: Scoresheet, column: str) -> list[Row]:
    """Each contestant's mean score for each value of a column, with its interval and what guessing would score."""
    rows = []
    for key, cells in groups(sheet.scored, "model", column, "approach"):
        lo, hi = interval(cells)
        scores = {"n": len(cells), "mean": mean(cells["y"]), "clustered_lo": lo, "clustered_hi": hi}
        rows.append(key | scores | {"chance": chance_of(cells, sheet.scale)})
    return rows


def categories(sheet: Scoresheet) -> ReportTable:
    method = "Every scored cell, over all tiers, beside what guessing would score on the same questions."
    return ReportTable("categories", "Score and chance by category", method, scores_by(sheet, "category"))
