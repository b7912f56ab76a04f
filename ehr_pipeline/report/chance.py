"""Chance: what the best guess made without the records would score. It is measured on the strict score alone."""

import polars as pl

from ehr_pipeline.study.inference import interval
from ehr_pipeline.study.scoresheet import ReportTable, Scoresheet, groups, mean


def of_cells(cells: pl.DataFrame, scale: str) -> float | None:
    """What guessing would score on these cells' questions, or None unless that is known for each of them."""
    questions = cells.unique(["tier", "question_id"]).sort("tier", "question_id")
    if scale != "strict" or questions["chance"].null_count():
        return None
    return mean(questions["chance"])


def by_category(sheet: Scoresheet) -> ReportTable:
    rows = [
        key | {"questions": cells["question_id"].n_unique(), "chance": of_cells(cells, sheet.scale)}
        for key, cells in groups(sheet.planned, "category")
    ]
    rows = [row for row in rows if row["chance"] is not None]
    why = "The results do not record it." if sheet.scale == "strict" else "It is measured on the strict score only."
    method = "What the best guess made without the records would score on the planned questions."
    return ReportTable("chance", "Chance by category", method, rows, [] if rows else [why])


def against_scores(sheet: Scoresheet) -> ReportTable:
    rows = []
    for key, cells in groups(sheet.scored, "model", "category", "approach"):
        lo, hi = interval(cells)
        scores = {"n": len(cells), "mean": mean(cells["y"]), "clustered_lo": lo, "clustered_hi": hi}
        rows.append(key | scores | {"chance": of_cells(cells, sheet.scale)})
    method = "Every scored cell, over all tiers, beside what guessing would score on the same questions."
    return ReportTable("categories", "Score and chance by category", method, rows)
