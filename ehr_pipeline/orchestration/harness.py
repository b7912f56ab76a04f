"""The one resource of every asset: the settings, and the builder, bench and runner that follow from them."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Self

import dagster as dg

from ehr_pipeline import processes
from ehr_pipeline.errors import EhrError
from ehr_pipeline.ledger.database import LedgerError
from ehr_pipeline.orchestration.instance import PROCESS_TAG
from ehr_pipeline.runs.plan import Bench
from ehr_pipeline.runs.runner import Runner
from ehr_pipeline.settings import Settings, load_settings
from ehr_pipeline.stores.limits import StoreDownError
from ehr_pipeline.suites.biomed.steps import BiomedBuilder
from ehr_pipeline.suites.ehr.steps import Builder
from ehr_pipeline.suites.safety.suite import SafetyBuilder

RETRIES = dg.RetryPolicy(max_retries=2, delay=1, backoff=dg.Backoff.EXPONENTIAL, jitter=dg.Jitter.PLUS_MINUS)
"""For a store that is down or a step that crashed. A provider's faults are retried call by call, further down."""


class Harness:
    """The command line makes one for all of its runs. In the UI each run makes its own, from ehr.toml as it is then."""

    def __init__(self, settings: Settings, tiers: Sequence[int | str] = (), by_command: bool = False) -> None:
        self.settings, self.by_command, self._tiers = settings, by_command, tiers
        self._open = ExitStack()
        # What assets leave for the command that launched them to print.
        self.ingested: dict[Path, str | Exception] = {}
        self.safety_checks: dict[str, bool | None] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    @cached_property
    def builder(self) -> Builder:
        return Builder(self.settings, self._tiers)

    @cached_property
    def biomed(self) -> BiomedBuilder:
        return BiomedBuilder(self.builder)

    @cached_property
    def safety(self) -> SafetyBuilder:
        return SafetyBuilder(self.builder)

    @cached_property
    def bench(self) -> Bench:
        """Of what is built by the time it is first used."""
        sizes = self.builder.sizes_of(self._tiers) if self._tiers else []
        return self._open.enter_context(Bench(self.settings, sizes, afresh=self.by_command))

    @cached_property
    def runner(self) -> Runner:
        return self._open.enter_context(Runner(self.bench))


@dg.resource(description="Reads ehr.toml and the EHR_* variables anew for each run.")
def from_environment(context: dg.InitResourceContext) -> Iterator[Harness]:
    with explained():
        settings = load_settings()
    if context.instance and context.run and not settings.broker_url:  # with Celery, a step is not its run's process
        context.instance.add_run_tags(context.run.run_id, {PROCESS_TAG: processes.own_name()})
    with Harness(settings) as harness:
        yield harness


@contextmanager
def explained() -> Iterator[None]:
    """What the user can fix fails the step with its one sentence, and is tried again only if that could help."""
    try:
        yield
    except dg.DagsterExecutionInterruptedError:  # which a retry policy would otherwise take for a reason to go on
        raise dg.Failure("Interrupted.", allow_retries=False) from KeyboardInterrupt()
    except (EhrError, OSError) as error:
        raise dg.Failure(str(error), allow_retries=isinstance(error, StoreDownError | LedgerError)) from error
