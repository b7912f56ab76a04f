"""The cells that have no score: how many there are of each kind, why, and the command that finishes them."""

import shlex
from typing import Any

import polars as pl

from ehr_pipeline.report.study import NO_TIER

_KINDS = {
    "error": "ended in error",
    "stale": "stale, from before a change",
    "missing": "not run",
    "unjudged": "answered but not judged",
}
_CAUSE_CHARACTERS = 200


def counts(cells: pl.DataFrame) -> dict[str, int]:
    """How many of the cells lack a score, by the reason."""
    statuses = cells.filter(pl.col("y").is_null())["status"].replace(["answered", "failed"], "unjudged").to_list()
    return {kind: statuses.count(kind) for kind in _KINDS if kind in statuses}


def sentences(cells: pl.DataFrame) -> list[str]:
    """What happened to the cells that have no score."""
    kinds = counts(cells)
    if not kinds:
        return [f"All {len(cells):,} planned cells have a score."]
    parts = ", ".join(f"{count:,} {_KINDS[kind]}" for kind, count in kinds.items())
    said = [f"No score for {sum(kinds.values()):,} of {len(cells):,} planned cells: {parts}."]
    for status, opening in (("error", "The commonest error"), ("stale", "Why they are stale")):
        causes = cells.filter(status=status)["detail"].drop_nulls()
        if len(causes):
            said.append(f"{opening}: {causes.mode().sort()[0][:_CAUSE_CHARACTERS].rstrip('.')}.")
    return said


def command(cells: pl.DataFrame, manifest: dict[str, Any], scale: str) -> str:
    """The `ehr run` that gives all of one model's approaches in one suite the same cells, and finishes them."""
    model, suite = cells["model"][0], cells["suite"][0]
    approaches = sorted(cells["approach"].unique())
    words = ["ehr", "run", "--suite", suite]
    if approaches != [model]:  # an agent is its own model
        words += ["--model", model]
    for approach in approaches:
        words += ["--approach", approach]
    for tier in sorted(set(cells["tier"]) - {NO_TIER}):
        words += ["--tier", str(tier)]
    if cells["repeat"].n_unique() > 1:
        words += ["--repeats", str(cells["repeat"].n_unique())]
    return shlex.join(words)
