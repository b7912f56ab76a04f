"""Running everything that is missing or stale, through to the report. Each partition is one Dagster run."""

from collections.abc import Sequence
from dataclasses import replace

from ehr_pipeline.api import building, reading
from ehr_pipeline.api.building import Launch
from ehr_pipeline.api.outcome import Listener, Results
from ehr_pipeline.approaches.agents import agent
from ehr_pipeline.orchestration.pipeline import CommandPipeline
from ehr_pipeline.report import manifest
from ehr_pipeline.study import outstanding, preflight
from ehr_pipeline.study.cells import Cell, Partition
from ehr_pipeline.study.lineup import Lineup
from ehr_pipeline.study.outsiders import Outsiders
from ehr_pipeline.study.plan import Plan, partitions_of
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.settings import Settings


def run(
    settings: Settings,
    tiers: Sequence[int | str] = (),
    recompute: Sequence[str] = (),
    listener: Listener = Listener(),  # noqa: B008, frozen
) -> Results:
    """Store the run's requests, have Dagster run the partitions that are due for them, and read the results.

    `tiers` narrows the run to these, and adds them to the workspace's.
    """
    with building.launching(settings, tiers) as (pipeline, launch):
        prepare(pipeline, launch, listener)
        plan, requests, runner = pipeline.plan, pipeline.requests, pipeline.runner
        pipeline.evaluator.observe(requests)
        if all(each.approach in runner.stopped_approaches for each in partitions_of(requests)):
            raise EhrError(" ".join(map(str, runner.stopped_approaches.values())))
        again = _to_recompute(pipeline, recompute)
        plan.store(requests, sets_criteria=True)
        for warning in manifest.kinship(plan):
            listener.warn(warning)
        if due := list(dict.fromkeys([*plan.due(requests), *again])):
            _evaluate(pipeline, launch, due, again, listener)
        results = reading.results(plan)
        plan.cache_grades()
        results = replace(results, problems=(*_left(pipeline, again), *_failed_summaries(plan, results)))
        listener.finished(plan, requests, results)
    for problem in results.problems:
        listener.warn(problem)
    return results


def prepare(pipeline: CommandPipeline, launch: Launch, listener: Listener) -> None:
    """Check the lineup, and build what it needs."""
    settings, lineup = pipeline.settings, Lineup(pipeline.settings, pipeline.suites)
    if examinees := set(Outsiders.read(settings.workspace).examinees) & {*settings.models, *settings.agents}:
        name = min(examinees)
        raise EhrError(f"{name} sits exams here. Go on with `ehr exam --as {name}`, or give this one another name.")
    if not lineup.pairs():
        raise EhrError("That control cannot take part in these approaches. Choose others, or a model.")
    preflight.check_lineup(lineup, pipeline.cohort())
    building.build_chosen(pipeline, launch, listener)
    given = {name: agent.key_of(name, settings) for name in settings.agents if settings.is_argument(name)}
    Outsiders(agents=given).remember(settings.workspace)
    preflight.check_requests(pipeline.plan, pipeline.requests)
    for warning in preflight.unused_settings(pipeline.plan, pipeline.requests):
        listener.warn(warning)


def _to_recompute(pipeline: CommandPipeline, ids: Sequence[str]) -> dict[Partition, list[Cell]]:
    """The run's cells of these questions, by partition."""
    standings = [pipeline.plan.standing(each, pipeline.requests) for each in partitions_of(pipeline.requests) if ids]
    found = {each.partition: [cell for cell in each.cells if cell.question.id in ids] for each in standings}
    if unknown := set(ids) - {cell.question.id for cells in found.values() for cell in cells}:
        raise EhrError(f"This run has no question {min(unknown)}. `ehr questions` lists the ids.")
    return {partition: cells for partition, cells in found.items() if cells}


def _evaluate(
    pipeline: CommandPipeline,
    launch: Launch,
    due: list[Partition],
    again: dict[Partition, list[Cell]],
    listener: Listener,
) -> None:
    plan, progress = pipeline.plan, pipeline.runner.progress
    progress.planned.update(cell.key for each in due for cell in plan.standing(each, pipeline.requests).unfinished)
    with listener.watch(progress):
        launch().evaluate(due, {each: [cell.key for cell in again[each]] for each in again})
    plan.refresh(check_inputs=True)
    launch().mirror(partitions_of(pipeline.requests))
    launch().report()


def _left(pipeline: CommandPipeline, again: dict[Partition, list[Cell]]) -> list[str]:
    """What the run has left undone, after the reasons why. There is no sentence if it has done all."""
    plan, runner = pipeline.plan, pipeline.runner
    left = outstanding.sentences(plan, pipeline.requests)
    if not left and any(cell in plan.standing(each).cells for each in again for cell in again[each]):
        left = ["Not every cell could be recomputed. Those keep their older attempt."]
    reasons = [str(stop) for stop in (*plan.models.stopped.values(), *runner.stopped_approaches.values())]
    reasons += [f"{count:,} ended in error: {cause}" for cause, count in runner.progress.errors.most_common(3)]
    return reasons + left if left else []


def _failed_summaries(plan: Plan, results: Results) -> list[str]:
    """A sentence for each chosen suite that fails a check of its own."""
    problems = []
    for suite in plan.lineup.suites:
        passed = suite.summary.passed(results.cells.filter(suite=suite.name)) if suite.summary else {}
        if failed := " and ".join(name for name in passed if passed[name] is False):
            problems.append(f"The {suite.name} suite fails its check of {failed}. The report has the cells.")
    return problems
