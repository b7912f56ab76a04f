"""The flags with which `ehr run` asks again for exactly the cells that are planned in a partition."""

from pathlib import Path

from ehr_pipeline.questions.question import Question
from ehr_pipeline.questions.selection import sample
from ehr_pipeline.study.plan import Plan
from ehr_pipeline.study.standing import Standing, askable
from ehr_pipeline.workspace.settings import load_settings

Flags = list[str]

WITHHELD_ID = "ID"
"""Stands for the ids of a sensitive run, since a user's own questions may be named after their patients."""


def by_partition(plan: Plan, standings: list[Standing]) -> dict[str, list[Flags]]:
    """For each partition, the flags of each run that it takes: one for its sample, and others for its selections.

    A flag is left out only where the default and ehr.toml both agree with the plan.
    """
    plain, found = load_settings(), {}
    for standing in standings:
        scope, questions = standing.scope, askable(standing.task, standing.partition.model)
        runs: list[tuple[Flags, int]] = []
        if scope.sample != 0:
            size = scope.sample or (len(questions) if plain.sample else None)
            runs.append((["--sample", str(size)] if size else [], scope.repeats))
        for repeats in sorted(set(scope.selected.values())):
            if selected := [each for each in questions if scope.selected.get(each.id) == repeats]:
                runs.append((_selecting(selected, questions, standing, _own_files(plan, standing)), repeats))
        judges = [word for judge in scope.judges for word in ("--judge", judge)]
        listed = standing.partition._replace(approach=standing.traits.agent or standing.partition.approach)
        found[str(listed)] = [
            flags + (["--repeats", str(repeats)] if max(repeats, plain.repeats) > 1 else []) + judges
            for flags, repeats in runs
        ]
    return found


def _selecting(
    selected: list[Question], questions: list[Question], standing: Standing, files: dict[str, set[str]]
) -> Flags:
    """Flags that name the selection by its file or its categories where that is exact, and otherwise by its ids."""
    categories = sorted({each.category for each in selected})
    pools = [(["--questions", path], [each for each in questions if each.id in ids]) for path, ids in files.items()]
    pools.append(
        (
            [word for name in categories for word in ("--category", name)],
            [each for each in questions if each.category in categories and not each.on_request],
        )
    )
    for flags, pool in pools:
        if sample(pool, len(selected), standing.seed) == selected:
            return [*flags, "--sample", str(len(selected))]
    ids = [WITHHELD_ID] if standing.withholds_records else [each.id for each in selected]
    return [word for name in ids for word in ("--question", name)]


def _own_files(plan: Plan, standing: Standing) -> dict[str, set[str]]:
    """The ids in each file of the user's questions that runs were given, and that is still there."""
    built = plan.manifest.tiers(standing.suite.name)[standing.partition.tier]
    found = {}
    for name, entries in built.remembered.get("asked", {}).items():
        path = Path(name)
        if path.is_file():
            shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
            found[str(shown)] = {entry["fields"]["id"] for entry in entries}
    return found
