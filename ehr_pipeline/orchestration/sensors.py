"""The sensors. The one that can spend money is off until the user turns it on, and obeys the budget."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import dagster as dg

from ehr_pipeline.models.faults import ContestantError, ProviderError
from ehr_pipeline.orchestration import recorded
from ehr_pipeline.orchestration.instance import ACTIVE, sweep
from ehr_pipeline.orchestration.launching import Launcher, evaluate
from ehr_pipeline.orchestration.partitions import key_of, offer
from ehr_pipeline.orchestration.pipeline import Pipeline
from ehr_pipeline.orchestration.withholding import told
from ehr_pipeline.report import current
from ehr_pipeline.study.plan import partitions_of
from ehr_pipeline.study.standing import Standing
from ehr_pipeline.workspace import environment
from ehr_pipeline.workspace.errors import EhrError

_SENSOR_SECONDS = 15
_SECONDS_OF_WORK = 25
"""Dagster gives up on a tick after a minute, so what is left after this long waits for the next one."""
_REST = 10
"""A tick reads the user's data to see whether it has changed, and then rests this many times as long."""
_CHANGE_TAG = "ehr/change"
_FIRST_WAIT, _LONGEST_WAIT = 60, 86_400
"""The seconds before a run that keeps failing is launched again. They double each time."""


@contextmanager
def _pipeline() -> Iterator[Pipeline]:
    with environment.borrowed(), Pipeline.from_environment() as pipeline:
        try:
            yield pipeline
        except Exception as error:
            if pipeline.withholds_records:
                raise EhrError(told(pipeline, error)) from None
            raise


def _seconds_to_rest(pipeline: Pipeline) -> float:
    """Check the planned suites' inputs, and return how long the next tick should wait. A quick check needs no rest."""
    plan, start = pipeline.plan, time.monotonic()
    for partition in plan.partitions:
        plan.inputs_of(plan.lineup.suite_of[partition.approach], partition.tier)
    return max(0.0, _REST * (time.monotonic() - start) - _SENSOR_SECONDS * 2)


@dg.sensor(
    job=evaluate,
    minimum_interval_seconds=_SENSOR_SECONDS,
    default_status=dg.DefaultSensorStatus.RUNNING,
    description="Free: it calls no model. Keeps the partitions and the report in step with ehr.toml, the data and the "
    "ledger, so that a partition is green only while all of its cells are done, and ends runs whose process has died.",
)
def follow_settings(context: dg.SensorEvaluationContext) -> dg.SensorResult:
    instance, deadline = context.instance, time.monotonic() + _SECONDS_OF_WORK
    sweep(instance)
    if time.time() < float(context.cursor or 0):
        return dg.SensorResult(skip_reason="It rests, since reading the data takes long.")
    try:
        with _pipeline() as pipeline:
            plan, launcher = pipeline.plan, Launcher(instance, pipeline, {"ehr/cost": "free"})
            is_idle = not instance.get_runs(dg.RunsFilter(statuses=ACTIVE), limit=1)
            rest = _seconds_to_rest(pipeline)
            sizes = {suite.name: tuple(pipeline.build(suite.name).sizes) for suite in plan.suites}
            unbuilt = [each.but(tiers=sizes[plan.suite_of(each).name]) for each in plan.requests if not each.tiers]
            tiers = [size for own in sizes.values() for size in own]
            offer(instance, [*plan.partitions, *partitions_of(unbuilt)], tiers, only=is_idle)

            def may_run() -> bool:
                return is_idle and time.monotonic() < deadline

            launcher.mirror(plan.partitions, may_run)
            shown = recorded.report_version(instance)
            if shown and may_run() and shown != current.version(plan, current.results(plan)):
                launcher.report()
    except EhrError as error:
        return dg.SensorResult(skip_reason=str(error))
    return dg.SensorResult(skip_reason="Dagster shows what the ledger holds.", cursor=str(time.time() + rest))


@dg.sensor(
    job=evaluate,
    minimum_interval_seconds=_SENSOR_SECONDS,
    description="Spends money, up to the budget. Pays for a model's planned cells again when its settings, Ollama "
    "digest or reported version change, and for one short call every probe_hours to learn that version.",
)
def model_changed(context: dg.SensorEvaluationContext) -> dg.SensorResult:
    cursor, requests = json.loads(context.cursor or "{}"), []
    if time.time() < cursor.get("rests_until", 0):
        return dg.SensorResult(skip_reason="It rests, since reading the data takes long.")
    try:
        with _pipeline() as pipeline:
            plan = pipeline.plan
            cursor["rests_until"] = time.time() + _seconds_to_rest(pipeline)
            pipeline.evaluator.observe(plan.requests)
            offer(context.instance, plan.partitions)
            for model in sorted({each.model for each in plan.partitions if plan.models.is_model(each.model)}):
                _probe(pipeline, model)
            plan.refresh()
            for standing in map(plan.standing, plan.due()):
                key, attempt = str(key_of(standing.partition)), _next_attempt(context.instance, standing)
                if attempt and cursor.get(key) != attempt:
                    cursor[key] = attempt
                    tags = {"ehr/model": standing.partition.model, _CHANGE_TAG: attempt.partition(" ")[0]}
                    requests.append(dg.RunRequest(partition_key=key_of(standing.partition), tags=tags))
    except EhrError as error:
        return dg.SensorResult(skip_reason=str(error))
    return dg.SensorResult(run_requests=requests, cursor=json.dumps(cursor))


def _next_attempt(instance: dg.DagsterInstance, standing: Standing) -> str | None:
    """A name for the run that a due partition needs because its model has changed, or None if it needs none now.

    That is the first run after the change, or the next after one that failed. Other gaps are left to a backfill.
    """
    change = standing.model_version
    tags = {_CHANGE_TAG: change, "dagster/partition": str(key_of(standing.partition))}
    runs = instance.get_run_records(dg.RunsFilter(tags=tags))  # the newest first
    if not runs or runs[0].dagster_run.is_success:
        return f"{change} {len(runs)}" if standing.has_new_model else None
    wait = min(_FIRST_WAIT * (2 ** (len(runs) - 1) - 1), _LONGEST_WAIT)
    has_failed = runs[0].dagster_run.status == dg.DagsterRunStatus.FAILURE
    return f"{change} {len(runs)}" if has_failed and time.time() >= (runs[0].end_time or 0) + wait else None


def _probe(pipeline: Pipeline, model: str) -> None:
    models, hours = pipeline.plan.models, pipeline.settings.probe_hours
    identity = models.identity(model)
    if hours and identity.provider != "ollama" and time.time() - identity.observed.probed > 3600 * hours:
        models.model(model)
        with suppress(EhrError, ProviderError, ContestantError, TimeoutError):
            pipeline.runner.wait_for(models.probe(model), 30)
