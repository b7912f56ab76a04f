"""What `ehr dev` and `dagster dev` load."""

import dagster as dg

from ehr_pipeline.orchestration import automation
from ehr_pipeline.orchestration.harness import from_environment
from ehr_pipeline.orchestration.launching import ASSETS
from ehr_pipeline.settings import Settings, load_settings


def build_definitions(settings: Settings) -> dg.Definitions:
    """Steps run in their run's process or, where `broker_url` is set, on Celery workers."""
    executor = dg.in_process_executor
    if settings.broker_url:
        from dagster_celery import celery_executor

        broker = {"env": "EHR_BROKER_URL"}  # by name, so that its password is not stored with each run
        executor = celery_executor.configured({"broker": broker, "backend": broker})
    return dg.Definitions(
        assets=ASSETS,
        jobs=[automation.evaluate, automation.backfill],
        sensors=[automation.follow_settings, automation.model_changed],
        schedules=[automation.backfill_schedule(settings.backfill_cron)],
        resources={"harness": from_environment},
        executor=executor,
    )


defs = build_definitions(load_settings())
