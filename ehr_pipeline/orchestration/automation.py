"""Jobs, sensors and the schedule. Whatever can spend money is off until the user turns it on, and obeys the budget."""

import json
import time
from collections.abc import Iterator
from contextlib import suppress

import dagster as dg

from ehr_pipeline.approaches.controls import is_control
from ehr_pipeline.content import digest
from ehr_pipeline.errors import EhrError
from ehr_pipeline.models.faults import ContestantError, ProviderError
from ehr_pipeline.orchestration import cell_assets, launching
from ehr_pipeline.orchestration.harness import RETRIES, Harness, explained
from ehr_pipeline.orchestration.instance import PARENT_TAG, abandon_tagged, sweep
from ehr_pipeline.orchestration.launching import Launcher
from ehr_pipeline.orchestration.partitions import key_of, offer, offer_tiers, partition_of
from ehr_pipeline.runs.plan import Bench
from ehr_pipeline.settings import load_settings

_SENSOR_SECONDS = 15
_ACTIVE = [dg.DagsterRunStatus[name] for name in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED")]

evaluate = dg.define_asset_job(
    "evaluate", cell_assets.PARTITION_ASSETS, description="Answer, score and judge one model × approach × tier."
)


@dg.op(out=dg.DynamicOut(str))
def find_gaps(context: dg.OpExecutionContext, harness: dg.ResourceParam[Harness]) -> Iterator[dg.DynamicOutput[str]]:
    """The partitions with a cell or a verdict that is missing, stale or in error."""
    with explained():
        bench = harness.bench
        harness.runner.roster.look(bench.partitions)
        offer(context.instance, bench.partitions)
        gaps = [each for each in bench.partitions if launching.has_work(bench, each, bench.cells(each))]
    for partition in gaps:
        name = "".join(sign if sign.isascii() and sign.isalnum() else "_" for sign in key_of(partition))
        yield dg.DynamicOutput(str(key_of(partition)), f"{name}_{digest(partition)[:6]}")


@dg.op(retry_policy=RETRIES)
def fill(context: dg.OpExecutionContext, key: str, harness: dg.ResourceParam[Harness]) -> str:
    """Materialize one partition. Gives what is still outstanding, so that one bad model does not stop the others."""
    tags = {PARENT_TAG: context.run.run_id, "ehr/filling": key}
    abandon_tagged(context.instance, tags)  # the try of a worker that died
    try:
        Launcher(context.instance, harness, tags).partition(partition_of(key))
    except EhrError as error:
        return str(error)
    return ""


@dg.op
def conclude(context: dg.OpExecutionContext, outstanding: list[str], harness: dg.ResourceParam[Harness]) -> None:
    """Write the report, and fail if anything is left."""
    with explained():
        Launcher(context.instance, harness, {PARENT_TAG: context.run.run_id}).report()
    if left := list(filter(None, outstanding)):
        raise dg.Failure("\n".join(left), allow_retries=False)


@dg.job(description="Run every partition with missing, stale or errored cells, and then the report.")
def backfill() -> None:
    conclude(find_gaps().map(fill).collect())


def backfill_schedule(cron: str) -> dg.ScheduleDefinition:
    return dg.ScheduleDefinition(
        name="backfill_schedule",
        job=backfill,
        cron_schedule=cron,
        should_execute=lambda context: (
            not context.instance.get_runs(dg.RunsFilter(job_name="backfill", statuses=_ACTIVE))
        ),
        description="Launches the backfill job, which can spend money.",
    )


@dg.sensor(job=evaluate, minimum_interval_seconds=_SENSOR_SECONDS, default_status=dg.DefaultSensorStatus.RUNNING)
def follow_settings(context: dg.SensorEvaluationContext) -> dg.SensorResult:
    """Free. Keeps the partitions and their staleness in step with ehr.toml and the ledger, and ends dead runs."""
    instance, requests, events = context.instance, [], []
    sweep(instance)
    try:
        with Harness(load_settings()) as harness:
            busy = bool(instance.get_runs(dg.RunsFilter(statuses=_ACTIVE), limit=1))
            offer_tiers(instance, harness.builder.sizes, only=not busy)
            offer(instance, harness.bench.partitions, only=not busy)
            for partition in harness.bench.partitions:
                key, cells = key_of(partition), harness.bench.cells(partition)
                version = cell_assets.plan_version(cells)
                if launching.recorded_version(instance, "cell_plan", key) != version:
                    tags, metadata = {"dagster/data_version": version}, cell_assets.plan_metadata(cells)
                    events.append(dg.AssetMaterialization("cell_plan", partition=key, tags=tags, metadata=metadata))
                # A setting that is changed back finds its cells in the ledger, which Dagster has yet to learn.
                is_done = not busy and not launching.has_work(harness.bench, partition, cells)
                if is_done and not launching.is_recorded(instance, harness.bench, partition, cells):
                    free = {"config": {"reuse_only": True}}
                    requests.append(
                        dg.RunRequest(partition_key=key, run_config={"ops": {"cells": free, "verdicts": free}})
                    )
    except EhrError as error:
        return dg.SensorResult(skip_reason=str(error))
    return dg.SensorResult(run_requests=requests, asset_events=list(events))


@dg.sensor(job=evaluate, minimum_interval_seconds=_SENSOR_SECONDS)
def model_changed(context: dg.SensorEvaluationContext) -> dg.SensorResult:
    """Can spend money. Runs a model's partitions again when its settings, Ollama digest or reported version change."""
    acted_on, requests = json.loads(context.cursor or "{}"), []
    try:
        with Harness(load_settings()) as harness:
            bench = harness.bench
            harness.runner.roster.look(bench.partitions)
            offer(context.instance, bench.partitions)
            for model in sorted({each.model for each in bench.partitions if not is_control(each.model)}):
                _probe(harness, model)
                if acted_on.get(model) != (fingerprint := digest(bench.model_parts(model))):
                    acted_on[model] = fingerprint
                    requests += _requests(bench, model, fingerprint)
    except EhrError as error:
        return dg.SensorResult(skip_reason=str(error))
    return dg.SensorResult(run_requests=requests, cursor=json.dumps(acted_on))


def _requests(bench: Bench, model: str, fingerprint: str) -> list[dg.RunRequest]:
    """For the partitions that were answered by the model as it was before. One that never ran is left to a backfill."""
    return [
        dg.RunRequest(partition_key=key_of(partition), tags={"ehr/model": model})
        for partition in bench.partitions
        if partition.model == model
        and any(
            c.state == "stale" and c.outdated and c.outdated.contestant != fingerprint for c in bench.cells(partition)
        )
    ]


def _probe(harness: Harness, model: str) -> None:
    identity, hours, roster = harness.bench.identity(model), harness.settings.probe_hours, harness.runner.roster
    if hours and identity.provider != "ollama" and time.time() - identity.observed.probed > 3600 * hours:
        roster.prepare(model)
        with suppress(EhrError, ProviderError, ContestantError, TimeoutError):
            harness.runner.submit(roster.probe(model)).result(30)
