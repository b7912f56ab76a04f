"""Dagster's Celery app, set up so that the step of a worker that dies goes to another."""

from dagster_celery.make_app import make_app
from dagster_celery.tasks import create_task

from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.settings import load_settings

_settings = load_settings()
if _settings.broker_url is None:
    raise EhrError("A worker needs broker_url. Set EHR_BROKER_URL to a Redis URL.")
_url = _settings.broker_url.get_secret_value()

app = make_app({"broker": _url, "backend": _url})
# A step that is not acknowledged in time is handed out again. If its first worker is only slow, claims keep the two
# from paying for the same cell.
app.conf.update(
    task_acks_late=True,
    task_reject_on_worker_lost=True,
    worker_prefetch_multiplier=1,
    broker_transport_options={"visibility_timeout": _settings.claim_seconds * 10},
)
create_task(app)
