"""The job that fills every gap, and its schedule, which is off until the user turns it on."""

from collections.abc import Iterator
from contextlib import suppress

import dagster as dg

from ehr_pipeline.orchestration.instance import ACTIVE, PARENT_TAG, abandon_tagged
from ehr_pipeline.orchestration.launching import Launcher
from ehr_pipeline.orchestration.partitions import key_of, offer, partition_of
from ehr_pipeline.orchestration.pipeline import Pipeline
from ehr_pipeline.orchestration.resource import RETRIES, explained
from ehr_pipeline.orchestration.withholding import told, withheld_errors, withholding
from ehr_pipeline.study.races import Race, next_round
from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.errors import EhrError, OutstandingError


@dg.op(out=dg.Out(dg.Nothing))
def run_races(context: dg.OpExecutionContext, pipeline: dg.ResourceParam[Pipeline]) -> None:
    """Go on with what a run with --until-decided has begun, or begin it where the settings say until_decided."""
    with withheld_errors(pipeline), explained():
        plan, launcher = pipeline.plan, Launcher(context.instance, pipeline, {PARENT_TAG: context.run.run_id})
        pipeline.look_at(plan.partitions)
        for race in Race.chosen(plan) if pipeline.settings.until_decided else ():
            race.remember(plan)
            race.plan_round(plan)
        for partition in plan.rounds:
            plan.remember(partition)
        plan.refresh()
        races, plan.rounds = Race.remembered(plan), {}
        while next_round(plan, races):
            offer(context.instance, plan.partitions)
            for partition in plan.rounds:
                plan.remember(partition)
                if plan.standing(partition).has_work:
                    with suppress(OutstandingError):  # which the steps after this one try again, and tell
                        launcher.partition(partition)


@dg.op(ins={"races": dg.In(dg.Nothing)}, out=dg.DynamicOut(str))
def find_gaps(context: dg.OpExecutionContext, pipeline: dg.ResourceParam[Pipeline]) -> Iterator[dg.DynamicOutput[str]]:
    """Find the partitions with a cell or a verdict that is missing, stale or in error."""
    with withheld_errors(pipeline), explained():
        plan = pipeline.plan
        pipeline.look_at(plan.partitions)
        offer(context.instance, plan.partitions)
        gaps = [each.partition for each in plan.standings() if each.has_work]
    for partition in gaps:
        name = "".join(sign if sign.isascii() and sign.isalnum() else "_" for sign in key_of(partition))
        yield dg.DynamicOutput(str(key_of(partition)), f"{name}_{digest(partition)[:6]}")


@dg.op(retry_policy=RETRIES)
@withholding
def fill(context: dg.OpExecutionContext, key: str, pipeline: dg.ResourceParam[Pipeline]) -> str:
    """Materialize one partition. Gives what is still outstanding, so that one bad model does not stop the others."""
    tags = {PARENT_TAG: context.run.run_id, "ehr/filling": key}
    abandon_tagged(context.instance, tags)  # the try of a worker that died
    try:
        Launcher(context.instance, pipeline, tags).partition(partition_of(key))
    except EhrError as error:
        return told(pipeline, error)
    return ""


@dg.op
def conclude(context: dg.OpExecutionContext, outstanding: list[str], pipeline: dg.ResourceParam[Pipeline]) -> None:
    """Write the report, and fail if anything is left."""
    with withheld_errors(pipeline), explained():
        Launcher(context.instance, pipeline, {PARENT_TAG: context.run.run_id}).materialize(["report"])
    if left := list(filter(None, outstanding)):
        raise dg.Failure("\n".join(left), allow_retries=False)


@dg.job(
    description="Runs every partition with missing, stale or errored cells, and then the report. Pays for each such "
    "cell and verdict, up to the budget. With until_decided, it stops paying for an approach once that has lost."
)
def backfill() -> None:
    conclude(find_gaps(run_races()).map(fill).collect())


def schedule(cron: str) -> dg.ScheduleDefinition:
    return dg.ScheduleDefinition(
        name="backfill_schedule",
        job=backfill,
        cron_schedule=cron,
        should_execute=lambda context: (
            not context.instance.get_runs(dg.RunsFilter(job_name="backfill", statuses=ACTIVE))
        ),
        description="Launches the backfill job, which pays for all cells and verdicts not yet done, up to the budget.",
    )
