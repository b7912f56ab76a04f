"""The one resource of every asset: the settings, and the builds, plan and runner that follow from them."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from ehr_pipeline import suites
from ehr_pipeline.builds.build import Build
from ehr_pipeline.builds.cohort import Cohort
from ehr_pipeline.builds.privacy import Privacy
from ehr_pipeline.stores.embedded_postgres.hold import Embedded
from ehr_pipeline.study import receivers
from ehr_pipeline.study.cells import Partition
from ehr_pipeline.study.plan import Plan
from ehr_pipeline.study.runner import Runner
from ehr_pipeline.workspace.errors import ApproachStoppedError, EhrError
from ehr_pipeline.workspace.settings import Settings


class Pipeline:
    """A command makes one for all of its runs. In the UI each run makes its own, from ehr.toml as it is then."""

    def __init__(self, settings: Settings, tiers: Sequence[int | str] = (), by_command: bool = False) -> None:
        self.settings, self.by_command, self._tiers = settings, by_command, tiers
        self.suites = suites.available(settings)
        self.cohort = Cohort(settings, tiers)
        self.to_ingest: dict[str, Any] = {}
        """The config of the `documents` asset, where it is not to be stored with the run."""
        self.ingested: dict[Path, str | Exception] = {}
        """What became of each file that the `documents` asset was given."""
        self.failed_check: EhrError | None = None
        """The last check that failed, of which Dagster's own error says too little."""
        self._builds: dict[tuple[str, int | None], Build] = {}
        self._looked_at: set[object] = set()
        self._looking = threading.Lock()
        self._postgres: Embedded | None = None
        self._open = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def build(self, suite: str, size: int | None = None) -> Build:
        """A suite's build at a tier, by default its smallest."""
        if (suite, size) not in self._builds:
            self._builds[suite, size] = Build(self.suites[suite], self.cohort, size)
        return self._builds[suite, size]

    def keep_postgres(self) -> None:
        """Start the workspace's PostgreSQL without waiting, and keep it up, or each step would start it again."""
        if not self.settings.pg_dsn and self._postgres is None:
            self._postgres = self._open.enter_context(closing(Embedded(self.settings.workspace.folder("postgres"))))
            self._postgres.address()

    @cached_property
    def withholds_records(self) -> bool:
        """Whether Dagster is told nothing of a patient, on account of what is built or of what is about to be."""
        return Privacy.of(self.settings).withholds_records or Privacy.of_export(self.cohort).withholds_records

    @cached_property
    def plan(self) -> Plan:
        """The plan over what is built by the time it is first used."""
        sizes = self.cohort.sizes_of(self._tiers) if self._tiers else []
        return self._open.enter_context(Plan(self.settings, self.suites, sizes, afresh=self.by_command))

    @cached_property
    def runner(self) -> Runner:
        return self._open.enter_context(Runner(self.settings, self.plan.ledger, self.plan.models))

    def look_at(self, partitions: Sequence[Partition]) -> None:
        """Record what is free to learn of their models, judges and servers. Call this before any key is computed."""
        plan = self.plan
        names = {name for each in partitions for name in (each.model, *plan.judges(each)) if plan.models.is_model(name)}
        places = {(each.approach, each.tier) for each in partitions if plan.choice.traits[each.approach].listing}
        with self._looking:
            receivers.check_partitions(plan, partitions)
            for name in sorted(names - self._looked_at):
                plan.models.look_at(name)
            receivers.check_partitions(plan, partitions)  # Ollama has now said which models it passes on
            for approach, tier in sorted(places - self._looked_at):
                suite, traits = plan.choice.suite_of[approach], plan.choice.traits[approach]
                try:
                    if approach not in self.runner.stopped_approaches:
                        self.runner.wait_for(plan.tasks.look_at(suite, traits, tier))
                except ApproachStoppedError as stop:
                    self.runner.stopped_approaches[approach] = str(stop)
            self._looked_at |= names | places
