"""The sensors. The one that can spend money is off until the user turns it on, and obeys the budget."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import dagster as dg

from ehr_pipeline.models.faults import ContestantError, ProviderError
from ehr_pipeline.orchestration.instance import ACTIVE, sweep
from ehr_pipeline.orchestration.launching import Launcher, evaluate
from ehr_pipeline.orchestration.partitions import key_of, offer
from ehr_pipeline.orchestration.pipeline import Pipeline
from ehr_pipeline.orchestration.recorded import Recorded, plan_event
from ehr_pipeline.orchestration.withholding import told
from ehr_pipeline.study.plan import Plan
from ehr_pipeline.workspace import environment
from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.errors import EhrError, OutstandingError
from ehr_pipeline.workspace.settings import load_settings

_SENSOR_SECONDS = 15
_SECONDS_OF_WORK = 25
"""Dagster gives up on a tick after a minute, so what is left after this long waits for the next one."""


@contextmanager
def _pipeline() -> Iterator[Pipeline]:
    with environment.borrowed(), Pipeline(load_settings()) as pipeline:
        try:
            yield pipeline
        except Exception as error:
            if pipeline.withholds_records:
                raise EhrError(told(pipeline, error)) from None
            raise


@dg.sensor(
    job=evaluate,
    minimum_interval_seconds=_SENSOR_SECONDS,
    default_status=dg.DefaultSensorStatus.RUNNING,
    description="Free: it calls no model. Keeps the partitions in step with ehr.toml and the ledger, so that one is "
    "green only while all of its cells are done, and ends runs whose process has died.",
)
def follow_settings(context: dg.SensorEvaluationContext) -> dg.SensorResult:
    instance, deadline = context.instance, time.monotonic() + _SECONDS_OF_WORK
    sweep(instance)
    try:
        with _pipeline() as pipeline:
            plan = pipeline.plan
            is_busy = bool(instance.get_runs(dg.RunsFilter(statuses=ACTIVE), limit=1))
            tiers = [size for suite in plan.choice.suites_to_build for size in pipeline.build(suite.name).sizes]
            offer(instance, plan.offered, tiers, only=not is_busy)
            standings = [plan.standing(each) for each in plan.offered]
            recorded, launcher = Recorded(instance, standings), Launcher(instance, pipeline, {"ehr/cost": "free"})
            for standing in standings:
                if not recorded.has_plan(standing):
                    instance.report_runless_asset_event(plan_event(standing))
                if not is_busy and time.monotonic() < deadline and not recorded.agrees(standing):
                    # Only a run can turn a partition green or red. This one calls no model, and takes a moment.
                    with suppress(OutstandingError):
                        launcher.partition(standing.partition, reuse_only=True)
    except EhrError as error:
        return dg.SensorResult(skip_reason=str(error))
    return dg.SensorResult(skip_reason="The partitions show what the ledger holds.")


@dg.sensor(
    job=evaluate,
    minimum_interval_seconds=_SENSOR_SECONDS,
    description="Spends money, up to the budget. Pays for all of a model's cells again when its settings, Ollama "
    "digest or reported version change, and for one short call every probe_hours to learn that version.",
)
def model_changed(context: dg.SensorEvaluationContext) -> dg.SensorResult:
    acted_on, requests = json.loads(context.cursor or "{}"), []
    try:
        with _pipeline() as pipeline:
            plan = pipeline.plan
            pipeline.look_at(plan.partitions)
            offer(context.instance, plan.partitions)
            for model in sorted({each.model for each in plan.partitions if plan.models.is_model(each.model)}):
                _probe(pipeline, model)
                fingerprint = digest(plan.models.parts(model))
                if acted_on.get(model) != fingerprint:
                    acted_on[model] = fingerprint
                    requests += _requests(plan, model, fingerprint)
    except EhrError as error:
        return dg.SensorResult(skip_reason=str(error))
    return dg.SensorResult(run_requests=requests, cursor=json.dumps(acted_on))


def _requests(plan: Plan, model: str, fingerprint: str) -> list[dg.RunRequest]:
    """A run for each partition that the model answered as it was before. One that never ran is left to a backfill."""
    requests = []
    for partition in (each for each in plan.partitions if each.model == model):
        outdated = [cell.outdated for cell in plan.standing(partition).cells if cell.state == "stale"]
        if any(attempt and attempt.contestant != fingerprint for attempt in outdated):
            requests.append(dg.RunRequest(partition_key=key_of(partition), tags={"ehr/model": model}))
    return requests


def _probe(pipeline: Pipeline, model: str) -> None:
    models, hours = pipeline.plan.models, pipeline.settings.probe_hours
    identity = models.identity(model)
    if hours and identity.provider != "ollama" and time.time() - identity.observed.probed > 3600 * hours:
        models.model(model)
        with suppress(EhrError, ProviderError, ContestantError, TimeoutError):
            pipeline.runner.wait_for(models.probe(model), 30)
