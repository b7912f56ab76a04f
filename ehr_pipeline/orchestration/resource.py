"""The pipeline as a resource of Dagster's, and how a step's errors are told and tried again."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager

import dagster as dg

from ehr_pipeline.ledger.database import LedgerError
from ehr_pipeline.orchestration import history
from ehr_pipeline.orchestration.instance import PROCESS_TAG
from ehr_pipeline.orchestration.pipeline import Pipeline
from ehr_pipeline.stores.limits import StoreDownError
from ehr_pipeline.workspace import environment, processes
from ehr_pipeline.workspace.disk import says_disk_is_full
from ehr_pipeline.workspace.errors import EhrError

RETRIES = dg.RetryPolicy(max_retries=2, delay=1, backoff=dg.Backoff.EXPONENTIAL, jitter=dg.Jitter.PLUS_MINUS)
"""For a store that is down or a step that crashed. A provider's faults are retried call by call, further down."""


@dg.resource(description="Reads ehr.toml, .env and the EHR_* variables anew for each run.")
def from_environment(context: dg.InitResourceContext) -> Iterator[Pipeline]:
    with ExitStack() as held:
        with explained():
            held.enter_context(environment.borrowed())
            pipeline = held.enter_context(Pipeline.from_environment())
        assert context.instance and context.run
        history.keep_clean(context.instance, pipeline, context.run.run_id)
        if not pipeline.settings.broker_url:  # a Celery step is not its run
            context.instance.add_run_tags(context.run.run_id, {PROCESS_TAG: processes.own_name()})
        yield pipeline


@contextmanager
def explained() -> Iterator[None]:
    """What the user can fix fails the step with its one sentence, and is tried again only if that could help."""
    try:
        yield
    except (dg.DagsterExecutionInterruptedError, KeyboardInterrupt, CancelledError):  # or a retry policy would go on
        raise dg.Failure("Interrupted.", allow_retries=False) from KeyboardInterrupt()
    except (EhrError, OSError) as error:
        may_pass = isinstance(error, StoreDownError | LedgerError) and not says_disk_is_full(str(error))
        raise dg.Failure(str(error), allow_retries=may_pass) from error
