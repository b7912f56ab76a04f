"""The cells that have no score: how many there are of each kind, why, and the command that finishes them."""

import shlex
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import polars as pl

from ehr_pipeline.study.cells import Partition
from ehr_pipeline.study.scores import NO_TIER, groups

_KINDS = {
    "error": "ended in error",
    "stale": "stale, from before a change",
    "missing": "not run",
    "unjudged": "answered but not judged",
}
_CAUSE_CHARACTERS = 200
_EXAM_FLAGS = ("--sample", "--category")
_SELECTING = frozenset({"--questions", "--category", "--question"})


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
    """The `ehr run` that finishes what was planned for one model in one suite, and asks for nothing more.

    Partitions that were planned alike share a run, in which the finished ones cost nothing. Where all are finished, the
    approaches have no cell in common, and each is given the cells of the others.
    """
    model, suite = cells["model"][0], cells["suite"][0]
    runs: dict[tuple[str, ...], dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
    is_finished, needed = not cells["y"].null_count(), set()
    for key, own in groups(cells, "approach", "tier"):
        for flags in _flags(own, manifest):
            if scale == "judge" and "--judge" not in flags:
                flags = flags + [word for judge in manifest.get("judges", []) for word in ("--judge", judge)]
            for approach in cells["approach"].unique() if is_finished else [key["approach"]]:
                runs[tuple(flags)][approach].add(key["tier"])
            if is_finished or own["y"].null_count():
                needed.add(tuple(flags))
    commands = []
    # A run without a selection plans its partitions anew, so those come before the selections that add to them.
    for chosen in sorted(needed, key=lambda flags: (not _SELECTING.isdisjoint(flags), flags)):
        by_tiers = defaultdict(list)
        for approach, tiers in sorted(runs[chosen].items()):
            by_tiers[tuple(sorted(tiers))].append(approach)
        if model in manifest.get("examinees", []):
            commands += _exams(suite, model, runs[chosen], chosen)
            continue
        commands += [run_command(suite, model, approaches, tiers, chosen) for tiers, approaches in by_tiers.items()]
    return " && ".join(commands)


def _flags(cells: pl.DataFrame, manifest: dict[str, Any]) -> list[list[str]]:
    """The flags of each run that one partition takes. An export does not say how its questions were chosen."""
    partition = Partition(cells["tier"][0], cells["model"][0], cells["approach"][0])
    if planned := manifest.get("run_flags", {}).get(str(partition)):
        return planned
    repeats = cells["repeat"].n_unique()
    flags = ["--sample", str(cells["question_id"].n_unique())]
    return [[*flags, "--repeats", str(repeats)] if repeats > 1 else flags]


def _exams(suite: str, name: str, tiers_of: dict[str, set[int]], flags: tuple[str, ...]) -> list[str]:
    """The `ehr exam` commands that finish an examinee's cells.

    An exam is of one approach at one tier, and takes no flags but those that choose its questions.
    """
    choosing = [word for pair in zip(flags[::2], flags[1::2], strict=True) if pair[0] in _EXAM_FLAGS for word in pair]
    commands = []
    for approach, tiers in sorted(tiers_of.items()):
        for tier in sorted(tiers):
            of_tier = [] if tier == NO_TIER else ["--tier", str(tier)]
            words = ["ehr", "exam", "--as", name, "--suite", suite, "--approach", approach, *of_tier, *choosing]
            commands.append(shlex.join(words))
    return commands


def run_command(suite: str, model: str, approaches: list[str], tiers: Iterable[int], flags: Iterable[str]) -> str:
    """The `ehr run` command for one model with these approaches, tiers and further flags."""
    words = ["ehr", "run", "--suite", suite]
    if approaches != [model]:  # an agent is its own model
        words += ["--model", model]
    for approach in approaches:
        words += ["--approach", approach]
    for tier in tiers:
        if tier != NO_TIER:
            words += ["--tier", str(tier)]
    return shlex.join([*words, *flags])
