"""Building one suite at one tier: run its steps and checks, then switch the workspace to the result in one step."""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

from ehr_pipeline.builds import privacy
from ehr_pipeline.builds.cohort import Cohort
from ehr_pipeline.builds.manifest import Built, Manifest
from ehr_pipeline.builds.step import CYPHER_PROBLEM, Check, Made, Outcome, Recipe, Step
from ehr_pipeline.workspace import keys
from ehr_pipeline.workspace.disk import says_disk_is_full
from ehr_pipeline.workspace.errors import DiskFullError, OutstandingError

T = TypeVar("T")

SETTINGS, RELEASE = "settings", "release"
"""What every build remembers, beside what its recipe does. `inputs.py` reads them."""


class Build:
    """What a step or a check is given. With no `size`, it is of the recipe's smallest tier."""

    def __init__(self, recipe: Recipe, cohort: Cohort, size: int | None = None) -> None:
        self.recipe, self.cohort, self._size = recipe, cohort, size
        self.settings, self.workspace = cohort.settings, cohort.workspace
        self.published = {built.size: built for built in Manifest.read(self.workspace).suites.get(recipe.name, [])}
        self._as_published: Built | None = None
        self._known: dict[Callable[[Self], Any], Any] = {}

    @classmethod
    def as_published(cls, recipe: Recipe, cohort: Cohort, built: Built) -> Self:
        """The build that has these stores, whatever has happened to the data or the settings since."""
        build = cls(recipe, cohort, built.size)
        build._as_published = built
        return build

    def at(self, size: int) -> Self:
        """The same build at another tier."""
        if self._as_published:
            return self.as_published(self.recipe, self.cohort, self.published[size])
        return self if size == self.size else type(self)(self.recipe, self.cohort, size)

    @cached_property
    def sizes(self) -> list[int]:
        """All the tiers that the suite is to have, the smallest first."""
        return list(self.published) if self._as_published else self.recipe.tiers(self)

    @property
    def size(self) -> int:
        return self.sizes[0] if self._size is None else self._size

    @property
    def remembered(self) -> dict[str, Any]:
        """What the recipe remembered when it was last published."""
        return next((built.remembered for built in self.published.values()), {})

    @cached_property
    def key(self) -> str:
        """Names all that the suite is built from at this tier. Nothing has to be built to know it."""
        if self._as_published:
            return self._as_published.key
        return keys.build(self.size, {step.name: step.key(self) for step in self.recipe.steps})

    def once(self, read: Callable[[Self], T]) -> T:
        """What `read` gives for this build. It is called once, however many steps need it."""
        if read not in self._known:
            self._known[read] = read(self)
        return self._known[read]

    def made(self, step: Step) -> Made:
        return self.once(step.build)

    def folder(self, step: Step) -> Path:
        """A step's store, which is built now if it has to be."""
        if self._as_published:
            return self._as_published.folder(self.workspace, step.name)
        folder = self.made(step).folder
        assert folder, f"the step {step.name} has no store"
        return folder

    def store(self, step: Step, fill: Callable[[Path], object]) -> Path:
        """A store for this step, named by its key and its inputs' stores. If there is none, `fill` makes it."""
        inputs = [self.folder(each).name for each in step.inputs]
        return self.workspace.store(step.name, keys.step(step.key(self), inputs), fill)

    def is_current(self, ask_server: bool = True) -> bool:
        """Whether the workspace has this build, whole and checked."""
        built = self.published.get(self.size)
        if built is None or built.withdrawn or built.key != self.key:
            return False
        if not all((self.workspace.stores / name).exists() for name in built.stores.values()):
            return False
        existing = self.as_published(self.recipe, self.cohort, built)
        return not ask_server or all(step.is_loaded(existing) for step in self.recipe.steps)

    def check(self, check: Check) -> Outcome:
        """Run a check and keep its outcome. Published stores that fail are withdrawn."""
        outcome = check.run(self)
        if any(map(says_disk_is_full, outcome.problems + outcome.cypher_problems)):
            raise DiskFullError("the temporary files")  # which says nothing of the stores
        self.workspace.write(self._outcome_file(check), asdict(outcome))
        if outcome.problems:
            with Manifest.change(self.workspace) as manifest:
                tiers = manifest.suites.get(self.recipe.name, [])
                for place, built in enumerate(tiers):
                    if (built.size, built.key) == (self.size, self.key):
                        tiers[place] = replace(built, withdrawn=True)
        return outcome

    def failure(self, check: Check, problems: list[str]) -> OutstandingError:
        """The error that tells the user of a failed check."""
        where = f"Tier {self.size}" if check.step.per_tier else f"The {self.recipe.name} suite"
        more = f" (and {len(problems) - 1} more)" if len(problems) > 1 else ""
        return OutstandingError(f"{where} fails the check {check.name}: {problems[0]}{more} Run `ehr build --force`.")

    def failed_check(self) -> OutstandingError | None:
        """The error for the first check that has run and failed."""
        for check in self.recipe.checks:
            kept = self.workspace.read(self._outcome_file(check))
            if kept and kept["problems"]:
                return self.failure(check, kept["problems"])
        return None

    def publish(self) -> Built:
        """Switch the workspace to this build, if every check has passed. A check that has not run is run now."""
        folders = {step.name: self.made(step).folder for step in self.recipe.steps}
        facts: dict[str, Any] = {}
        for check in self.recipe.checks:
            kept = self.workspace.read(self._outcome_file(check))
            outcome = Outcome(**kept) if kept else self.check(check)
            if outcome.problems:
                raise self.failure(check, outcome.problems)
            facts |= outcome.facts
            if outcome.cypher_problems:
                facts[CYPHER_PROBLEM] = outcome.cypher_problems[0]
        stores = {name: folder.name for name, folder in folders.items() if folder}
        built = Built(self.size, self.key, stores, facts)
        self.remember(built)
        return built

    def remember(self, *new: Built) -> None:
        """Keep these settings for the next command, and of the published tiers those that agree with them."""
        question_files = [str(path.absolute()) for path in self.settings.question_files]
        remembered = self.recipe.remember(self) | {
            SETTINGS: [self.settings.of_file.inputs_digest(), question_files],
            RELEASE: keys.of_builders(),
        }
        current_keys = {size: self.at(size).key for size in self.sizes}
        with Manifest.change(self.workspace) as manifest:
            tiers = {built.size: built for built in (*manifest.suites.get(self.recipe.name, []), *new)}
            manifest.suites[self.recipe.name] = [
                replace(tiers[size], remembered=remembered)
                for size, key in current_keys.items()
                if size in tiers and tiers[size].key == key
            ]
            manifest.seed = self.cohort.seed
            if any(step.name == "records" for step in self.recipe.steps):
                self.cohort.remember(manifest)
                privacy.remember(self.cohort, manifest)

    def _outcome_file(self, check: Check) -> str:
        return f"checks/{keys.check(check.name, self.key)}"
