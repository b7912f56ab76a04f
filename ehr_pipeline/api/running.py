"""Running everything that is missing or stale, through to the report. Each partition is one Dagster run."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import replace
from statistics import median

from ehr_pipeline.api import building, reading
from ehr_pipeline.api.outcome import Listener, Results
from ehr_pipeline.approaches.agents import agent
from ehr_pipeline.builds.build import Build
from ehr_pipeline.orchestration.on_demand import Dagster
from ehr_pipeline.orchestration.pipeline import Pipeline
from ehr_pipeline.report import current, manifest
from ehr_pipeline.study import receivers
from ehr_pipeline.study.cells import Partition
from ehr_pipeline.study.choice import Choice
from ehr_pipeline.study.outsiders import Outsiders
from ehr_pipeline.study.plan import Plan
from ehr_pipeline.study.races import Race, next_round
from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.errors import EhrError, OutstandingError
from ehr_pipeline.workspace.settings import Settings

_MOST_RUNS = 8
"""Dagster runs in progress at once."""


def run(
    settings: Settings,
    tiers: Sequence[int | str] = (),
    recompute: Sequence[str] = (),
    listener: Listener = Listener(),  # noqa: B008, frozen
) -> Results:
    """`tiers` narrows the run to these, and adds them to the workspace's."""
    with building.launching(settings, tiers) as (pipeline, dagster):
        prepare(pipeline, dagster, listener)
        problems = (_in_rounds if settings.until_decided else evaluate)(pipeline, dagster, recompute, listener)
        problems += _changed_under_the_run(pipeline)
        plan = pipeline.plan
        if not problems and dagster.is_open:
            dagster.now_shows = _version(plan)
        if pipeline.runner.progress.finished or not current.is_current(plan, current.results(plan)):
            dagster.launcher.materialize(["report"])
        results = reading.results(plan, ())
        problems += _failed_summaries(plan, dagster, results)
        results = replace(results, problems=tuple(problems))
        listener.finished(plan, results)
    for problem in problems:
        listener.warn(problem)
    return results


def prepare(pipeline: Pipeline, dagster: Dagster, listener: Listener) -> None:
    """Check the choice, and build what it needs."""
    settings, choice = pipeline.settings, Choice(pipeline.settings, pipeline.suites)
    if examinees := set(Outsiders.read(settings.workspace).examinees) & {*settings.models, *settings.agents}:
        name = min(examinees)
        raise EhrError(f"{name} sits exams here. Go on with `ehr exam --as {name}`, or give this one another name.")
    if not choice.pairs():
        raise EhrError("That control cannot take part in these approaches. Choose others, or a model.")
    receivers.check_choice(choice, pipeline.cohort)
    building.build_chosen(pipeline, dagster, listener)
    given = {name: agent.key_of(name, settings) for name in settings.agents if settings.is_argument(name)}
    Outsiders(agents=given).remember(settings.workspace)
    receivers.check_partitions(pipeline.plan, pipeline.plan.chosen)


def evaluate(pipeline: Pipeline, dagster: Dagster, recompute: Sequence[str], listener: Listener) -> list[str]:
    """Run each chosen partition that has work, or that Dagster shows otherwise than the ledger. Gives the problems."""
    plan, runner = pipeline.plan, pipeline.runner
    pipeline.look_at(plan.chosen)
    if plan.chosen and all(partition.approach in runner.stopped_approaches for partition in plan.chosen):
        raise EhrError(" ".join(runner.stopped_approaches.values()))
    standings = plan.work()
    again = {each.partition: sorted({c.question.id for c in each.cells} & set(recompute)) for each in standings}
    if unknown := set(recompute).difference(*again.values()):
        raise EhrError(f"This run has no question {min(unknown)}. `ehr questions` lists the ids.")
    for warning in manifest.kinship(plan):
        listener.warn(warning)
    for each in standings:
        plan.remember(each.partition)
    due = [each for each in standings if again[each.partition] or each.has_work]
    if due or not dagster.still_shows(_version(plan)):
        finished = [each for each in standings if not (again[each.partition] or each.has_work)]
        due += dagster.launcher.shown_wrongly(finished)
    for each in due:
        runner.progress.planned[each.partition] = len(runner.due(each, again[each.partition]))
    with listener.watch(runner.progress):
        _run_all(pipeline, dagster, {each.partition: again[each.partition] for each in due})
    after = [plan.asked(each.partition) for each in due]
    problems = [*plan.models.stopped.values(), *runner.stopped_approaches.values()]
    problems += [f"{count:,} ended in error: {cause}" for cause, count in runner.progress.errors.most_common(3)]
    left = reading.outstanding(after)
    if left and plan.filter and any(plan.standing(each.partition).unfinished for each in after if each.open_cases):
        left.append("Answers are judged once all of their partition is done. `ehr status` shows what it lacks.")
    if not left and any(runner.due(each, again[each.partition]) for each in after):
        left = ["Not every cell could be recomputed. Those keep their older attempt."]
    return problems + left if left else []


def _in_rounds(pipeline: Pipeline, dagster: Dagster, recompute: Sequence[str], listener: Listener) -> list[str]:
    """Evaluate round after round, for as long as any race moves on."""
    plan, progress = pipeline.plan, pipeline.runner.progress
    pipeline.look_at(plan.chosen)
    races = Race.chosen(plan)
    for race in races:
        race.remember(plan)
    next_round(plan, races)
    problems = evaluate(pipeline, dagster, recompute, listener)
    while next_round(plan, races):
        progress.planned = Counter({"earlier rounds": progress.finished})
        problems = evaluate(pipeline, dagster, (), replace(listener, warn=lambda repeated: None))
    return problems


def _changed_under_the_run(pipeline: Pipeline) -> list[str]:
    """A server's data can change while cells are answered, which are then marked against the gold of other data."""
    plan, problems = pipeline.plan, []
    for suite in plan.choice.suites if pipeline.runner.progress.finished else ():
        built = next(iter(plan.manifest.tiers(suite.name).values()))
        if suite.reads_a_server(plan.settings, built) and Build(suite, pipeline.cohort).key != built.key:
            problems.append(
                f"The data or the questions of {suite.name} changed during this run, so do not rely on its scores. "
                "The next run asks its cells again. Use a copy that stays the same."
            )
    return problems


def _failed_summaries(plan: Plan, dagster: Dagster, results: Results) -> list[str]:
    """Bring each chosen suite's own summary up to date in Dagster, and tell of the checks that it fails."""
    problems = []
    for suite in plan.choice.suites:
        if suite.summary:
            if dagster.is_open:
                dagster.launcher.materialize([suite.summary.name])
            passed = suite.summary.passed(results.cells.filter(suite=suite.name))
            if failed := " and ".join(name for name in passed if passed[name] is False):
                problems.append(f"The {suite.name} suite fails its check of {failed}. The report has the cells.")
    return problems


def _version(plan: Plan) -> str:
    """A name for all that Dagster should show of the chosen partitions."""
    standings = map(plan.standing, plan.chosen)
    return digest(plan.partitions, [(each.versions, each.has_work) for each in standings])


def _run_all(pipeline: Pipeline, dagster: Dagster, recompute: dict[Partition, list[str]]) -> None:
    """Enough runs are in progress at once to keep every slot for a cell busy across the borders of partitions."""

    def run_one(partition: Partition) -> None:
        with suppress(OutstandingError):  # which is told once, at the end
            dagster.launcher.partition(partition, recompute[partition])

    usual_cells = median([count for count in pipeline.runner.progress.planned.values() if count] or [1])
    threads = min(_MOST_RUNS, 2 + int(pipeline.settings.concurrency / usual_cells))
    with ThreadPoolExecutor(threads) as pool:
        try:
            for started in as_completed([pool.submit(run_one, partition) for partition in recompute]):
                started.result()
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            pipeline.runner.interrupt()
            raise
