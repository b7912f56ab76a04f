"""What `ehr dev` and `dagster dev` load."""

import dagster as dg

from ehr_pipeline.orchestration import backfill, sensors
from ehr_pipeline.orchestration.assets import every_asset
from ehr_pipeline.orchestration.launching import evaluate
from ehr_pipeline.orchestration.pipeline import Pipeline
from ehr_pipeline.orchestration.resource import from_environment
from ehr_pipeline.study.lineup import Lineup
from ehr_pipeline.workspace import environment
from ehr_pipeline.workspace.settings import Settings, load_settings


def build_definitions(settings: Settings) -> dg.Definitions:
    """Steps run in their run's process or, where `broker_url` is set, on Celery workers."""
    executor = dg.in_process_executor
    if settings.broker_url:
        from dagster_celery import celery_executor

        broker = {"env": "EHR_BROKER_URL"}  # by name, so that its password is not stored with each run
        executor = celery_executor.configured({"broker": broker, "backend": broker})
    pipeline = Pipeline(settings)
    return dg.Definitions(
        assets=every_asset(pipeline.suites, Lineup(settings, pipeline.suites).suites_to_build, pipeline.build),
        jobs=[evaluate, backfill.backfill],
        sensors=[sensors.follow_settings, sensors.model_changed],
        schedules=[backfill.schedule(settings.backfill_cron)],
        resources={"pipeline": from_environment},
        executor=executor,
    )


with environment.borrowed():
    defs = build_definitions(load_settings())
