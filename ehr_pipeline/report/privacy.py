"""What a report on sensitive records leaves out. It is removed from the report's inputs, so no part can show it."""

import re
from typing import Any

import polars as pl

_WORDS = ("question", "gold", "answer", "judge_reason", "patient_id")
_NAMES = ("question_id", "template")
"""A user's own questions may be named after their patients."""


def are_sensitive(results: pl.DataFrame) -> bool:
    """Whether these cells are marked as being of real records."""
    return bool(results["sensitive"].any())


def withholds_records(manifest: dict[str, Any]) -> bool:
    """Whether the records are sensitive, and the user has not asked to see them."""
    return bool(manifest.get("sensitive"))


def shareable_results(results: pl.DataFrame, manifest: dict[str, Any]) -> pl.DataFrame:
    """The results as a report may show them.

    Sensitive ones lose their words and their links to transcripts, and their questions are numbered. Why a cell is
    stale is kept, since that only names a part of the cell's key.
    """
    if not withholds_records(manifest):
        return results
    emptied = [pl.lit(None, results.schema[name]).alias(name) for name in (*_WORDS, "attempt")]
    numbered = [(f"{name} " + pl.col(name).rank("dense").cast(pl.String).str.zfill(9)).alias(name) for name in _NAMES]
    numbers = results.select(name="question_id", number=numbered[0]).unique()
    unasked = pl.when(pl.col("twin_of").is_not_null()).then(pl.lit("a question that was not asked"))
    numbered.append(pl.col("twin_of").replace_strict(numbers["name"], numbers["number"], default=unasked))
    return results.with_columns(*emptied, *numbered, pl.when(status="stale").then("detail").alias("detail"))


def shareable_manifest(results: pl.DataFrame, manifest: dict[str, Any]) -> dict[str, Any]:
    """The manifest as a report may show it.

    A sensitive run's loses the user's prompts, and the notes that name a question.
    """
    if not withholds_records(manifest):
        return manifest
    names = {*results["question"].drop_nulls(), *(name for name in results["question_id"] if not name.isdigit())}
    notes = [note for note in manifest.get("notes", []) if not any(_mentions(note, name) for name in names)]
    settings = {name: value for name, value in manifest.get("settings", {}).items() if name != "prompts"}
    data = manifest.get("data", {})
    if data.get("patients") == 1:  # one patient's file is usually named after them
        data = data | {"name": "one patient's records"}
    approaches = {
        name: about | {"role": None} if about.get("is_users") else about
        for name, about in manifest.get("approaches", {}).items()
    }
    return manifest | {"data": data, "notes": notes, "settings": settings, "approaches": approaches}


def _mentions(note: str, name: str) -> bool:
    return name in note and bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", note))
