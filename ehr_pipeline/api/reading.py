"""Reading a workspace. No model is called. It may redraw the report, or rebuild an earlier release's stores."""

from collections.abc import Sequence
from contextlib import suppress

from ehr_pipeline import suites
from ehr_pipeline.api.outcome import LOG, Results
from ehr_pipeline.builds import inputs
from ehr_pipeline.builds.manifest import Manifest, pick_tier
from ehr_pipeline.study.cells import Partition
from ehr_pipeline.study.lineup import Lineup
from ehr_pipeline.study.plan import Plan, partitions_of
from ehr_pipeline.study.requests import Request, requests_of
from ehr_pipeline.study.suite import Suite
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.settings import Settings, load_settings


def open_plan(settings: Settings) -> Plan:
    """The plan of a workspace in which something is built."""
    manifest, known = Manifest.read(settings.workspace), suites.available(settings)
    if not any(map(manifest.tiers, manifest.suites)):
        raise EhrError("This workspace has no built and checked tier. Run `ehr build`, or set EHR_HOME.")
    for suite in known.values():
        if any(map(inputs.is_of_other_release, manifest.tiers(suite.name).values())):
            _upgrade(settings, suite)
    return Plan(settings, known)


def _upgrade(settings: Settings, suite: Suite) -> None:
    """Build a suite with this release's code, which is free. Only then can it be told which of its cells still hold.

    If its inputs cannot be read, it stays as it is, and the plan says so.
    """
    from ehr_pipeline.api.building import on_demand
    from ehr_pipeline.orchestration import building
    from ehr_pipeline.orchestration.pipeline import Pipeline

    with suppress(EhrError, OSError), Pipeline(settings) as pipeline, on_demand(pipeline) as launch:
        building.build(pipeline, launch, [suite], LOG.warning)


def matching(
    plan: Plan, models: Sequence[str], approaches: Sequence[str], tiers: Sequence[int | str]
) -> tuple[list[Request], list[Partition]]:
    """The requests of the plan, and its partitions that match these flags. Giving none of a kind means any.

    Where nothing that is planned matches, they are those that a run with these flags would ask for.
    """
    if hidden := plan.forgotten.intersection(models):
        raise EhrError(f"{min(hidden)} is forgotten. `ehr run --model {min(hidden)}` brings its cells back.")
    built = {size: each for name in plan.manifest.suites for size, each in plan.manifest.tiers(name).items()}
    sizes = [pick_tier(built, size).size for size in tiers]
    names = {full for name in approaches for full in plan.lineup.called(name, plan.lineup.every_suite)}

    def among(partitions: list[Partition]) -> list[Partition]:
        return [
            each
            for each in partitions
            if (not sizes or each.tier in sizes)
            and (not models or each.model in models)
            and (not approaches or each.approach in names)
        ]

    if (found := among(plan.partitions)) or not (models or approaches):
        return plan.requests, found
    settings = load_settings(models=tuple(models), approaches=tuple(approaches))
    requests = requests_of(settings, Lineup(settings, plan.lineup.every_suite), plan.built_tiers)
    return requests, among(partitions_of(requests))


def results(plan: Plan, problems: Sequence[str] = ()) -> Results:
    """The workspace's results, with the report and the choice that are drawn from exactly these cells."""
    from ehr_pipeline.report import current

    with current.up_to_date(plan) as cells:
        return Results(cells, current.choice(plan), current.decisions(plan), current.page(plan), tuple(problems))
