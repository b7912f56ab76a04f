"""The cells that have no score: how many there are of each kind, why, and the command that finishes them."""

import shlex
from typing import Any

import polars as pl

from ehr_pipeline.study.commands import run_command
from ehr_pipeline.study.scoresheet import groups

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
    """The commands that finish what was asked of these cells' models in one suite, and ask for nothing more.

    Where all is finished, the contestants have no cell in common, and each is given the questions of the others.
    """
    suite = cells["suite"][0]
    approaches = {key["model"]: sorted(own["approach"].unique()) for key, own in groups(cells, "model")}
    requests = [each for each in manifest.get("requests", []) if each["model"] in approaches and each["suite"] == suite]
    requests = requests or _guessed_requests(cells)
    found = [each["command"] for each in requests if each["needed"]]
    if not found and (cells["y"].null_count() or approaches.keys() & set(manifest.get("examinees", []))):
        found = [each["command"] for each in requests]
    found = found or [
        run_command(suite, [model], own, each["tiers"], each["flags"])
        for model, own in approaches.items()
        for each in requests
    ]
    judges = [word for judge in manifest.get("judges", []) for word in ("--judge", judge)] if scale == "judge" else []
    judged = (each if "--judge" in each else f"{each} {shlex.join(judges)}".strip() for each in found)
    return " && ".join(dict.fromkeys(judged))


def _guessed_requests(cells: pl.DataFrame) -> list[dict[str, Any]]:
    """The requests behind an export, which does not say how its questions were chosen. They are taken for a sample."""
    alike = cells.group_by("model", "approach", "tier").agg(
        sample=pl.col("question_id").n_unique(), repeats=pl.col("repeat").n_unique(), lacks=pl.col("y").null_count()
    )
    asked = ("model", "sample", "repeats")
    by_approach = alike.group_by(*asked, "approach").agg(pl.col("tier").sort(), pl.col("lacks").sum())
    runs = by_approach.group_by(*asked, "tier").agg(pl.col("approach").sort(), pl.col("lacks").sum())
    found = []
    for model, size, repeats, tiers, approaches, lacks in sorted(runs.rows()):
        flags = ["--sample", str(size), *(["--repeats", str(repeats)] if repeats > 1 else [])]
        words = run_command(cells["suite"][0], [model], approaches, tiers, flags)
        found.append({"tiers": tiers, "flags": flags, "command": words, "needed": lacks > 0})
    return found
