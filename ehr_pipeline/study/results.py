"""The table of results: one row for each planned cell. Exports write it, and the report reads it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from ehr_pipeline.models.reply import total_cost

SCHEMA = pl.Schema(
    {
        "suite": pl.String(),
        "model": pl.String(),  # ids that start with "control/" are controls, not models
        "approach": pl.String(),
        "tier": pl.Int64(),
        "question_id": pl.String(),
        "category": pl.String(),
        "repeat": pl.Int64(),  # from 0
        "status": pl.String(),  # answered, failed (scores 0), or error, stale, missing (no score)
        "answer": pl.String(),  # the final answer, as found in the reply
        "score": pl.Float64(),  # strict: 0 or 1
        "judge": pl.Float64(),  # the jury's median; null where not judged or unscored
        "evidence_recall": pl.Float64(),  # null where the question has no supporting records
        "turns": pl.Int64(),
        "latency_ms": pl.Float64(),
        "cost_usd": pl.Float64(),  # null where the price is unknown
        "template": pl.String(),
        "question": pl.String(),
        "gold": pl.String(),
        "answerable": pl.Boolean(),
        "refused": pl.Boolean(),
        "exact_match": pl.Boolean(),
        "token_overlap": pl.Float64(),
        "failure": pl.String(),  # one of FAILURES where the score is below 1
        "detail": pl.String(),  # why the cell failed, is in error or is stale
        "judge_status": pl.String(),  # scored, unscored, or null where no judge has seen it
        "judge_reason": pl.String(),
        "over_answered": pl.Boolean(),
        "gt_suspect": pl.Boolean(),
        "judge_cost_usd": pl.Float64(),
        "tool_mode": pl.String(),  # native, prompt, constrained or none
        "tool_calls": pl.Int64(),
        "repairs": pl.Int64(),
        "protocol_errors": pl.Int64(),
        "prompt_cut": pl.Boolean(),
        "input_tokens": pl.Int64(),
        "output_tokens": pl.Int64(),
        "difficulty": pl.String(),
        "tool_choice": pl.Float64(),  # the share of the question's expected tools that were called
        "outcome": pl.String(),  # the suite's own word for how the cell ended
        "faithfulness": pl.Float64(),
        "relevancy": pl.Float64(),
        "revision": pl.String(),
        "attempt": pl.Int64(),  # the ledger's row, which holds the transcript
        "lenient": pl.Float64(),  # the published rubric, on the same answer: 0, 0.5 or 1
        "precision": pl.Float64(),  # for a list, the share of the given items that are right
        "recall": pl.Float64(),  # for a list, the share of the required items that were given
        "chance": pl.Float64(),  # what the best guess without the records scores; also for unfinished cells
        "no_lookup": pl.Boolean(),  # it answered without a call that reached a tool; null where it had no tools
        "reminded": pl.Boolean(),  # it answered before any lookup, and was told once to make one
        "temperature": pl.Float64(),  # what the provider was sent; null where none was
        "sensitive": pl.Boolean(),  # whether it is of real records, so that a report on an export withholds them too
        "twin_of": pl.String(),  # for a plain twin, the question that it asks again in an easier form
        "outside_loop": pl.Boolean(),  # it is of an agent or an exam, whose prompt, turns and tokens we do not see
        "patient_id": pl.String(),  # whom the question is about; null where it is not about one patient
        "model_ms": pl.Float64(),  # the time spent waiting for the model, without tools, queues and retries
    }
)
"""The columns of every suite. Those that a suite declares in `Suite.columns` follow them."""

STATUSES = ("answered", "failed", "error", "stale", "missing")

FAILURES = (
    "protocol",
    "query error",
    "empty result",
    "evidence missed",
    "evidence misread",
    "needless refusal",
    "invented answer",
    "cause unknown",
)


def schema_with(own_columns: Iterable[str]) -> pl.Schema:
    """Return `SCHEMA`, followed by these text columns of suites."""
    return pl.Schema(SCHEMA | dict.fromkeys(sorted(set(own_columns) - SCHEMA.keys()), pl.String()))


def table_of(rows: list[dict[str, Any]], schema: pl.Schema) -> pl.DataFrame:
    """Return the rows as a table, with null wherever a row lacks a column."""
    return pl.DataFrame({name: [row.get(name) for row in rows] for name in schema}, schema)


@dataclass(frozen=True)
class Tally:
    """What some rows of the table come to. The terminal, the report, the web pages and Dagster all show this."""

    planned: int
    scored: int
    wrong: int
    score: float | None
    judge: float | None
    """The two means leave out plain twins, which are easier on purpose. The counts and the cost do not."""
    cost: float | None
    """In US dollars, with the attempts that ended in error. None if any is unknown."""

    @classmethod
    def of(cls, cells: pl.DataFrame) -> Self:
        score, judge = in_means(cells).select(pl.col("score", "judge").mean()).row(0)
        cost = total_cost(attempted(cells)["cost_usd"])
        return cls(len(cells), cells["score"].count(), len(cells.filter(score=0)), score, judge, cost)


def attempted(cells: pl.DataFrame) -> pl.DataFrame:
    """The cells that count in a cost: those with a current attempt, however it ended."""
    return cells.filter(pl.col("status").is_in(["answered", "failed", "error"]))


def in_means(cells: pl.DataFrame) -> pl.DataFrame:
    """The cells that count in a mean: all but plain twins, unless those were asked alone."""
    others = cells.filter(pl.col("twin_of").is_null())
    return others if len(others) else cells
