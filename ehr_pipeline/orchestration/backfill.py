"""The job that fills every gap, and its schedule, which is off until the user turns it on."""

from collections.abc import Iterator

import dagster as dg

from ehr_pipeline.orchestration import building
from ehr_pipeline.orchestration.instance import ACTIVE, PARENT_TAG, abandon_tagged
from ehr_pipeline.orchestration.launching import Launcher
from ehr_pipeline.orchestration.partitions import key_of, offer, partition_of
from ehr_pipeline.orchestration.pipeline import Pipeline
from ehr_pipeline.orchestration.resource import RETRIES
from ehr_pipeline.orchestration.withholding import told, withheld_errors, withholding
from ehr_pipeline.study import outstanding
from ehr_pipeline.study.plan import Plan
from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.errors import EhrError, UnfinishedError


def _launcher(context: dg.OpExecutionContext, pipeline: Pipeline) -> Launcher:
    return Launcher(context.instance, pipeline, {PARENT_TAG: context.run.run_id})


@dg.op(out=dg.Out(dg.Nothing))
@withholding
def build(context: dg.OpExecutionContext, pipeline: dg.ResourceParam[Pipeline]) -> None:
    """Build each planned suite that is new, or whose data has changed. That is free."""
    with Plan(pipeline.settings, pipeline.suites) as before:
        suites = before.suites
    building.build(pipeline, lambda: _launcher(context, pipeline), suites, context.log.info)


@dg.op(ins={"built": dg.In(dg.Nothing)}, out=dg.DynamicOut(str))
def find_gaps(context: dg.OpExecutionContext, pipeline: dg.ResourceParam[Pipeline]) -> Iterator[dg.DynamicOutput[str]]:
    """Find the partitions that are due."""
    with withheld_errors(pipeline):
        pipeline.evaluator.observe(pipeline.requests)
        offer(context.instance, pipeline.plan.partitions)
        due = pipeline.plan.due()
    for partition in due:
        name = "".join(sign if sign.isascii() and sign.isalnum() else "_" for sign in key_of(partition))
        yield dg.DynamicOutput(str(key_of(partition)), f"{name}_{digest(partition)[:6]}")


@dg.op(retry_policy=RETRIES)
@withholding
def fill(context: dg.OpExecutionContext, key: str, pipeline: dg.ResourceParam[Pipeline]) -> str:
    """Materialize one partition. Returns why that failed, so that one bad model does not stop the others."""
    tags = {PARENT_TAG: context.run.run_id, "ehr/filling": key}
    abandon_tagged(context.instance, tags)  # the try of a worker that died
    try:
        Launcher(context.instance, pipeline, tags).partition(partition_of(key))
    except EhrError as error:
        return told(pipeline, error)
    return ""


@dg.op
@withholding
def conclude(context: dg.OpExecutionContext, failures: list[str], pipeline: dg.ResourceParam[Pipeline]) -> None:
    """Write the report, and fail if anything is left."""
    plan, launcher = pipeline.plan, _launcher(context, pipeline)
    plan.refresh(check_inputs=True)
    launcher.mirror(plan.partitions)
    launcher.report()
    if left := outstanding.sentences(plan):
        raise UnfinishedError("\n".join([*filter(None, failures), *left]))


@dg.job(
    description="Builds what has changed, runs every partition with missing, stale or errored cells, and then writes "
    "the report. Pays for each such cell and verdict, up to the budget."
)
def backfill() -> None:
    conclude(find_gaps(build()).map(fill).collect())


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
