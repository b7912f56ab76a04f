"""The cells that fell short, as the page lists them, with the first of their transcripts."""

from collections.abc import Callable, Iterable
from typing import Any

import polars as pl

from ehr_pipeline.approaches.controls import REFUSE
from ehr_pipeline.models.reply import as_text
from ehr_pipeline.study.scoresheet import Row, Scoresheet

TRANSCRIPTS = 1_000
"""How many failed cells have their transcript in the page. `ehr show` has them all, uncut."""
MESSAGE_CHARACTERS = 1_500

_FILTERS = ("suite", "model", "approach", "category", "cause")
_DETAILS = ("tier", "question_id", "y", "detail", "question", "gold", "answer", "judge_reason", "attempt")

Transcripts = Callable[[Iterable[int]], Iterable[tuple[int, dict[str, Any]]]]


def listed(sheets: list[Scoresheet], transcripts: Transcripts | None, with_ids: bool) -> list[Row]:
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
