"""The one resource of every asset: the settings, and the builds, plan and runner that follow from them."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import cached_property
from typing import Self

from ehr_pipeline import suites
from ehr_pipeline.builds import inputs
from ehr_pipeline.builds.build import Build
from ehr_pipeline.builds.cohort import Cohort
from ehr_pipeline.builds.privacy import Privacy
from ehr_pipeline.ledger.attempts import Ledger
from ehr_pipeline.stores.embedded_postgres.hold import Embedded
from ehr_pipeline.study.evaluator import Evaluator
from ehr_pipeline.study.plan import Plan
from ehr_pipeline.study.requests import Request
from ehr_pipeline.study.runner import Runner
from ehr_pipeline.workspace.settings import Settings, load_settings


class Pipeline:
    """The pipeline of a run that Dagster launches. It works on the whole plan, with the inputs of the last build."""

    _limits_runs = True

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.suites = suites.available(settings)
        self._builds: dict[tuple[str, int | None], Build] = {}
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

    @property
    def has_plan(self) -> bool:
        """Whether the plan is open, and so keeps to the stores that it has."""
        return "plan" in vars(self)

    def _plan(self) -> Plan:
        return Plan(self.settings, self.suites)

    @property
    def requests(self) -> list[Request]:
        """The requests whose cells this pipeline's runs answer."""
        return self.plan.requests

    @cached_property
    def runner(self) -> Runner:
        return self._open.enter_context(Runner(self.settings, self.plan.ledger, self.plan.models))

    @cached_property
    def evaluator(self) -> Evaluator:
        return Evaluator(self.plan, self.runner, self._limits_runs)


class CommandPipeline(Pipeline):
    """The one pipeline of all of a command's runs. It builds and asks what the command's own settings name.

    `tiers` narrows its requests to these, and adds them to the workspace's.
    """

    _limits_runs = False  # a command's runs are bounded by its `concurrency` alone

    def __init__(self, settings: Settings, tiers: Sequence[int | str] = ()) -> None:
        super().__init__(settings)
        self._tiers, self._cohort = tiers, Cohort(settings, tiers)

    def cohort(self, suite: str = "") -> Cohort:
        return self._cohort

    def _plan(self) -> Plan:
        return Plan(self.settings, self.suites, unflagged=load_settings())

    @cached_property
    def requests(self) -> list[Request]:
        return self.plan.asked_by_run(self._cohort.sizes_of(self._tiers) if self._tiers else [])
