"""What a report on sensitive records leaves out. It is taken from the inputs, so no part of the report can show it."""

from typing import Any

import polars as pl

_WORDS = ("question", "gold", "answer", "judge_reason", "detail")
_NAMES = ("question_id", "template")
"""A user's own questions may be named after their patients."""


def is_sensitive(manifest: dict[str, Any]) -> bool:
    return bool(manifest.get("sensitive"))


def shareable_results(results: pl.DataFrame, manifest: dict[str, Any]) -> pl.DataFrame:
    """Sensitive results lose their words and their links to transcripts, and their questions are numbered."""
    if not is_sensitive(manifest):
        return results
    emptied = [pl.lit(None, results.schema[name]).alias(name) for name in (*_WORDS, "attempt")]
    return results.with_columns(*emptied, pl.col(_NAMES).rank("dense").cast(pl.String))


def shareable_manifest(results: pl.DataFrame, manifest: dict[str, Any]) -> dict[str, Any]:
    """A sensitive run's manifest loses the user's prompts, the choice of questions, and notes that name a question."""
    if not is_sensitive(manifest):
        return manifest
    questions = set(results["question"].drop_nulls()) | {name for name in results["question_id"] if not name.isdigit()}
    notes = [note for note in manifest.get("notes", []) if not any(question in note for question in questions)]
    settings = {name: value for name, value in manifest.get("settings", {}).items() if name != "prompts"}
    kept = {name: value for name, value in manifest.items() if name != "plans"}
    return kept | {"notes": notes, "settings": settings}
