"""Why cells fall short: the tables of causes, evidence and protocol, and the list of the cells themselves."""

from collections.abc import Callable, Iterable
from typing import Any

import polars as pl

from ehr_pipeline.approaches.controls import REFUSE
from ehr_pipeline.models.reply import as_text
from ehr_pipeline.report import glossary
from ehr_pipeline.report.tables import aggregated
from ehr_pipeline.scoring.reliability import is_right, is_wrong, penalties, points
from ehr_pipeline.study.inference import clustered
from ehr_pipeline.study.results import FAILURES
from ehr_pipeline.study.scoresheet import ReportTable, Row, Scoresheet, groups, mean

_CONTESTANT = ("model", "approach")
_NO_DETAIL = ["The results do not record it."]

TRANSCRIPTS = 1_000
"""How many failed cells have their transcript in the page. `ehr show` has them all, uncut."""
MESSAGE_CHARACTERS = 1_500

_FILTERS = ("suite", "model", "approach", "category", "cause")
_DETAILS = ("tier", "question_id", "y", "detail", "question", "gold", "answer", "judge_reason", "attempt")

Transcripts = Callable[[Iterable[int]], Iterable[tuple[int, dict[str, Any]]]]


def reliability(sheet: Scoresheet) -> ReportTable:
    rows = []
    for key, cells in groups(sheet.scored.drop_nulls(["refused", "answerable"]), "model", "approach"):
        right, wrong = cells.select(right=is_right("y"), wrong=is_wrong("y"))
        row = key | {"right": mean(right) or 0.0, "wrong": mean(wrong) or 0.0, "no_answer": mean(~right & ~wrong)}
        intervals: dict[str, float | None] = {}
        for label, penalty in penalties(cells).items():
            name, of_cell = f"rs_{label.lower()}", points("y", penalty)
            found = clustered(cells, of_cell, (-penalty, 1))
            row[name] = cells.select(of_cell.mean()).item()
            intervals[f"{name}_lo"] = found.lo if found else None
            intervals[f"{name}_hi"] = found.hi if found else None
        rows.append(row | intervals)
    method = (
        "EHRSQL's reliability score: 1 for a right answer or a right refusal, 0 for no answer, and minus the penalty "
        "(0, 5, 10 or the number of questions) for a wrong one. Half credit counts as wrong. Each score's lo and hi "
        "are the ends of its 95% interval, which allows for templates."
    )
    return ReportTable("reliability", "Wrong answers against refusals", method, rows, [] if rows else _NO_DETAIL)


def causes(sheet: Scoresheet) -> ReportTable:
    counts = {cause: pl.col("failure").eq(cause).sum() for cause in FAILURES}
    rows = aggregated(sheet.scored.drop_nulls("refused"), _CONTESTANT, cells=pl.len(), **counts)
    method = "Cells that the typed scorer marked down, each under the first cause that its transcript shows."
    return ReportTable("failures", "Why cells fail", method, rows, [] if rows else _NO_DETAIL)


def evidence(sheet: Scoresheet, manifest: dict[str, Any]) -> ReportTable:
    """The table of evidence recall and ceilings. The build measured the ceilings with the reference solutions."""
    known = {(row["tier"], row["approach"]): row["ceiling"] for row in manifest.get("ceilings", [])}
    without_tools = {name for name, about in glossary.approaches(manifest).items() if not about["has_tools"]}
    rows = []
    for key, cells in groups(sheet.scored.drop_nulls("refused"), "model", "tier", "approach"):
        recall = mean(cells["evidence_recall"])
        ceiling = known.get((key["tier"], key["approach"]), recall if key["approach"] in without_tools else None)
        rows.append(key | {"mean": mean(cells["y"]), "evidence_recall": recall, "ceiling": ceiling})
    method = (
        "Evidence recall is the share of a question's supporting records that reached the model. The ceiling is what "
        "the reference solutions score or, for an approach without tools, its evidence recall."
    )
    return ReportTable("evidence", "Evidence and ceilings", method, rows, [] if rows else _NO_DETAIL)


def protocol(sheet: Scoresheet) -> ReportTable:
    rows = aggregated(
        sheet.scored.drop_nulls("tool_mode"),
        _CONTESTANT,
        tool_modes=pl.col("tool_mode").unique().sort().str.join(", "),
        mean_turns=pl.mean("turns"),
        valid_tool_call=(pl.col("tool_calls") > pl.col("protocol_errors")).mean(),
        readable_answer=(pl.col("status") == "answered").mean(),
        repaired=(pl.col("repairs") > 0).mean(),
        **{name: pl.mean(name) for name in ("prompt_cut", "no_lookup", "reminded")},
    )
    method = "Shares of cells. A valid call names a tool that exists, with a JSON object of arguments."
    return ReportTable("protocol", "Keeping to the protocol", method, rows, [] if rows else _NO_DETAIL)


def suite_specific(sheet: Scoresheet) -> list[ReportTable]:
    """The tables of what only some suites measure. Those with no rows are left out."""

    def means(where: str, columns: pl.Expr, *by: str) -> list[Row]:
        return aggregated(sheet.scored.drop_nulls(where), (*_CONTESTANT, *by), columns.mean(), cells=pl.len())

    lists = means("recall", pl.col("precision", "recall"))
    chose = means("tool_choice", pl.col("tool_choice"), "category")
    hard = means("difficulty", pl.col("y").alias("mean"), "difficulty")
    judged = means("faithfulness", pl.col("faithfulness", "relevancy"))
    counts = {kind: pl.col("outcome").eq(kind).sum() for kind in sorted(sheet.scored["outcome"].drop_nulls().unique())}
    ended = aggregated(sheet.scored, _CONTESTANT, cells=pl.len(), **counts) if counts else []
    tables = (
        ReportTable("lists", "How much of a list was right", "Means over the answers that are lists.", lists),
        ReportTable("outcomes", "How cells ended", "Counts, in this suite's own terms.", ended),
        ReportTable("tool_choice", "Tool choice", "The share of a question's expected tools that were called.", chose),
        ReportTable("difficulty", "Mean score by difficulty", "Every scored cell.", hard),
        ReportTable(
            "plan_quality", "Faithfulness and relevancy", "The judge's mean grades of the plans shown.", judged
        ),
    )
    return [table for table in tables if table.rows]


def failed_cells(sheets: list[Scoresheet], transcripts: Transcripts | None, with_ids: bool) -> list[Row]:
    """The cells below full marks or in error, without their empty fields."""
    if not sheets:
        return []
    cells = _worst_first(pl.concat(sheet.planned for sheet in sheets).filter(pl.col("model") != REFUSE))
    cause = pl.when(status="error").then(pl.lit("error")).otherwise(pl.col("failure").fill_null("not recorded"))
    cells = cells.with_columns(cause=cause).select(*_FILTERS, *_DETAILS)
    rows = (cells if with_ids else cells.drop("question_id")).to_dicts()
    attempts = [row["attempt"] for row in rows[:TRANSCRIPTS] if row["attempt"]]
    by_attempt = dict(transcripts(attempts)) if transcripts else {}
    for row in rows:
        transcript = by_attempt.get(row.pop("attempt"), {})
        row["transcript"] = [_turn(message) for message in transcript.get("messages", [])]
    return [{name: value for name, value in row.items() if value not in (None, [])} for row in rows]


def _worst_first(cells: pl.DataFrame) -> pl.DataFrame:
    """The cells that fell short, the worst first. Partitions take turns, so the top of the list is a fair sample."""
    short = cells.filter((pl.col("y") < 1) | (pl.col("status") == "error")).sort("y", "question_id")
    return short.sort(pl.int_range(pl.len()).over("model", "approach", "tier"), "model", "approach", "tier")


def _turn(message: dict[str, Any]) -> tuple[str, str]:
    text, half = as_text(message), MESSAGE_CHARACTERS // 2
    return message["role"], text if len(text) <= MESSAGE_CHARACTERS else f"{text[:half]}\n[… cut …]\n{text[-half:]}"
