"""The one resource of every asset: the settings, and the builds, plan and runner that follow from them."""

import threading
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext, suppress
from functools import cached_property
from typing import Self

from filelock import Timeout

from ehr_pipeline import suites
from ehr_pipeline.builds import inputs
from ehr_pipeline.builds.build import Build
from ehr_pipeline.builds.cohort import Cohort
from ehr_pipeline.builds.privacy import Privacy
from ehr_pipeline.ledger.attempts import Ledger
from ehr_pipeline.stores.embedded_postgres.hold import Embedded
from ehr_pipeline.study import outstanding, receivers
from ehr_pipeline.study.cells import Partition
from ehr_pipeline.study.lineup import with_needs
from ehr_pipeline.study.plan import Plan, partitions_of
from ehr_pipeline.study.races import Race
from ehr_pipeline.study.requests import Request
from ehr_pipeline.study.runner import Runner
from ehr_pipeline.study.suite import Suite
from ehr_pipeline.workspace.errors import ApproachStoppedError, UnfinishedError
from ehr_pipeline.workspace.leases import Lease
from ehr_pipeline.workspace.settings import Settings, load_settings


class Pipeline:
    """The pipeline of a run that Dagster launches. It works on the whole plan, with the inputs of the last build."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.suites = suites.available(settings)
        self._builds: dict[tuple[str, int | None], Build] = {}
        self._observed: set[object] = set()
        self._observing = threading.Lock()
        self._postgres: Embedded | None = None
        self._open = ExitStack()

    @classmethod
    def from_environment(cls) -> Self:
        """Read ehr.toml anew. If that has no budget, the latest that a run was given as a flag holds."""
        settings = load_settings()
        if settings.budget is None:
            with closing(Ledger(settings)) as ledger:
                budgets = [each["budget"] for each in ledger.requests() if "budget" in each]
            settings = settings.model_copy(update={"budget": budgets[-1]}) if budgets else settings
        return cls(settings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def cohort(self, suite: str) -> Cohort:
        """The patients that a suite is built from."""
        return Cohort(inputs.as_built(self.suites[suite], self.settings))

    def build(self, suite: str, size: int | None = None) -> Build:
        """A suite's build at a tier, by default its smallest."""
        if (suite, size) not in self._builds:
            cohort = self.cohort(suite) if size is None else self.build(suite).cohort
            self._builds[suite, size] = Build(self.suites[suite], cohort, size)
        return self._builds[suite, size]

    def keep_postgres(self) -> None:
        """Start the workspace's PostgreSQL without waiting, and keep it up, or each step would start it again."""
        if not self.settings.pg_dsn and self._postgres is None:
            self._postgres = self._open.enter_context(closing(Embedded(self.settings.workspace.folder("postgres"))))
            self._postgres.address()

    @cached_property
    def withholds_records(self) -> bool:
        """Whether Dagster is told nothing of a patient, on account of what is built or of what is about to be."""
        return Privacy.of(self.settings).withholds_records or Privacy.of_export(Cohort(self.settings)).withholds_records

    @cached_property
    def plan(self) -> Plan:
        """The plan over what is built by the time it is first used."""
        return self._open.enter_context(self._plan())

    def _plan(self) -> Plan:
        return Plan(self.settings, self.suites)

    def build_if_changed(self, suite: Suite) -> None:
        """Build a suite that is new or whose data has changed, unless the plan already keeps to the stores it has."""
        for each in with_needs([suite]) if "plan" not in vars(self) else ():
            with Lease(self.settings.workspace.folder("stores")):
                for build in (self.build(each.name, size) for size in self.build(each.name).sizes):
                    if not build.is_current():
                        build.publish()

    def provider_slot(self, model: str) -> AbstractContextManager[object]:
        """Wait until fewer runs use this model's provider than its `runs` allows, on any machine."""
        provider = self.plan.models.provider(model)
        locks = [self.settings.workspace.lock(f"{provider}-{n}") for n in range(self.settings.provider(provider).runs)]
        while True:
            for lock in locks:
                with suppress(Timeout):
                    return lock.acquire(blocking=False)
            time.sleep(1)

    @property
    def requests(self) -> list[Request]:
        """The requests whose cells this pipeline's runs answer."""
        return self.plan.requests

    @cached_property
    def runner(self) -> Runner:
        return self._open.enter_context(Runner(self.settings, self.plan.ledger, self.plan.models))

    def answer(self, partition: Partition, recompute: Sequence[str] = ()) -> None:
        """Answer the cells of a partition that are due, and those of the questions in `recompute` again.

        A race cannot go on without the rivals' cells, so the first of its partitions to run takes it to its end.
        """
        plan, runner = self.plan, self.runner
        own = [request for request in self.requests if partition in request.partitions]
        if plan.standing(partition, own).is_outdated:
            raise UnfinishedError(" ".join(outstanding.of_builds(plan, own)))
        if not any(partition in request.partitions for request in plan.stored.values()):
            plan.store(own)  # or a later run with flags would leave these cells out of the plan
        try:
            for race in plan.races(own):
                self._run_race(race)
            with self.provider_slot(partition.model):
                runner.answer([plan.standing(partition, own)], recompute)
        finally:
            plan.refresh()

    def _run_race(self, race: Race) -> None:
        """Ask round after round, until one gets no new attempt."""
        plan, has_moved = self.plan, True
        self.observe(race.requests)
        with self.settings.workspace.lock(f"race-{race.id}"):
            if new := [each for each in race.requests if each.id not in plan.stored]:
                plan.store(new)
            while has_moved:
                plan.refresh()
                self._judge_sentences(race)
                has_moved = False
                for request in race.requests:
                    with self.provider_slot(request.model):
                        has_moved |= self.runner.answer([plan.standing(each, [request]) for each in request.partitions])

    def _judge_sentences(self, race: Race) -> None:
        """A round is over only when its cells have scores, and an answer that is a sentence gets one from a judge."""
        judged = [(each, request) for request in race.requests if request.judges for each in request.partitions]
        cases = [case for each, request in judged for case in self.plan.standing(each, [request]).open_cases]
        if needed := {case.key: case for case in cases if case.question.form == "sentence"}:
            self.runner.judge(list(needed.values()))
            self.plan.refresh()

    def observe(self, requests: Sequence[Request]) -> None:
        """Check where these requests would send records, and store the versions of their models and servers.

        That calls no model. It can change the cells' keys, so it comes before any is read.
        """
        plan = self.plan
        names = {name for each in requests for name in (each.model, *each.judges) if plan.models.is_model(name)}
        places = {(each.approach, each.tier) for each in partitions_of(requests)}
        with self._observing:
            if names | places <= self._observed:
                return
            receivers.check_requests(plan, requests)
            for name in sorted(names - self._observed):
                plan.models.observe(name)
            receivers.check_requests(plan, requests)  # Ollama has now said which models it passes on
            for approach, tier in sorted(places - self._observed):
                suite, traits = plan.lineup.suite_of[approach], plan.lineup.traits[approach]
                try:
                    if traits.listing and approach not in self.runner.stopped_approaches:
                        self.runner.wait_for(plan.tasks.observe(suite, traits, tier))
                except ApproachStoppedError as stop:
                    self.runner.stopped_approaches[approach] = stop
            self._observed |= names | places
            plan.refresh()


class CommandPipeline(Pipeline):
    """The one pipeline of all of a command's runs. It builds and asks what the command's own settings name.

    `tiers` narrows its requests to these, and adds them to the workspace's.
    """

    def __init__(self, settings: Settings, tiers: Sequence[int | str] = ()) -> None:
        super().__init__(settings)
        self._tiers, self._cohort = tiers, Cohort(settings, tiers)

    def cohort(self, suite: str = "") -> Cohort:
        return self._cohort

    def provider_slot(self, model: str) -> AbstractContextManager[object]:
        """A command's runs are bounded by its `concurrency` alone."""
        return nullcontext()

    def _plan(self) -> Plan:
        return Plan(self.settings, self.suites, unflagged=load_settings())

    @cached_property
    def requests(self) -> list[Request]:
        return self.plan.asked_by_run(self._cohort.sizes_of(self._tiers) if self._tiers else [])
