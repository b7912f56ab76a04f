"""The benchmark as the settings and the workspace define it: its partitions, and the state of their cells."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

from ehr_pipeline import keys
from ehr_pipeline.approaches.controls import COMPLY, CONTROLS, REFERENCE, is_control
from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.builds.manifest import Builds
from ehr_pipeline.content import digest
from ehr_pipeline.errors import EhrError, suggestion
from ehr_pipeline.ledger.attempts import Attempt, Ledger
from ehr_pipeline.models.identity import Identity, Observed
from ehr_pipeline.questions.question import Question
from ehr_pipeline.questions.selection import sample
from ehr_pipeline.runs.cells import Cell, Partition, Scope
from ehr_pipeline.runs.suite import Arena, Suite
from ehr_pipeline.settings import Settings, load_settings
from ehr_pipeline.suites import SUITES


@dataclass(frozen=True)
class Choice:
    """What settings choose to run, before anything is built."""

    models: list[str]
    approaches: list[str]
    suite_of: dict[str, Suite]
    """Every approach that exists, chosen or not."""

    @classmethod
    def of(cls, settings: Settings) -> Self:
        suite_of: dict[str, Suite] = {}
        for suite in SUITES.values():
            for name in suite.approaches(settings):
                if name in suite_of:
                    raise EhrError(f"There is already an approach {name}. Give your server another name.")
                suite_of[name] = suite
        controls = [name for name in settings.models if is_control(name)]
        for kind, names, known in (
            ("suite", settings.suites, SUITES),
            ("approach", [*settings.approaches, *settings.prompts], suite_of),
            ("control", controls, CONTROLS),
        ):
            if unknown := [name for name in names if name not in known]:
                raise EhrError(f"There is no {kind} {unknown[0]!r}. {suggestion(unknown[0], known)}")
        if any(map(is_control, settings.judges)):
            raise EhrError("A control cannot judge. Give --judge a model's id.")
        approaches = settings.approaches or [name for name, suite in suite_of.items() if suite.name in settings.suites]
        return cls(list(settings.models) or list(CONTROLS), list(dict.fromkeys(approaches)), suite_of)

    @property
    def suites(self) -> list[str]:
        return list(dict.fromkeys(self.suite_of[approach].name for approach in self.approaches))

    def pairs(self) -> list[tuple[str, str]]:
        return [
            (model, approach) for model in self.models for approach in self.approaches if self.fits(model, approach)
        ]

    def fits(self, model: str, approach: str) -> bool:
        suite = self.suite_of[approach]
        return {REFERENCE: approach in suite.with_reference, COMPLY: suite.name == "safety"}.get(model, True)


class Bench:
    """`tiers` narrows the choice. With `afresh`, the chosen partitions ignore how much was planned for them before."""

    def __init__(self, settings: Settings, tiers: Iterable[int] = (), afresh: bool = False) -> None:
        self.settings, self.choice = settings, Choice.of(settings)
        self.builds = Builds.read(settings.workspace)
        self.ledger = Ledger(settings)
        self._tiers, self._afresh = set(tiers), afresh
        self._arenas: dict[tuple[str, int], Arena] = {}
        self._asked: dict[tuple[str, int], dict[str, dict[str, str]]] = {}
        self._opening = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for arena in self._arenas.values():
            arena.close()
        self.ledger.close()

    @cached_property
    def chosen(self) -> list[Partition]:
        """The partitions that the settings name, tier by tier."""
        found = []
        for model, approach in self.choice.pairs():
            built = self.suite(approach).tiers(self.settings, self.builds)
            found += [Partition(tier, model, approach) for tier in [t for t in built if t in self._tiers] or built]
        return sorted(found, key=lambda partition: partition.tier)

    @cached_property
    def partitions(self) -> list[Partition]:
        """Those, and the ones of earlier runs. The controls stand in only where there is nothing else."""
        chosen = self.chosen if self.settings.models or self._afresh or not self._plans else []
        order = list(self.choice.suite_of)
        return sorted(
            {*chosen, *self._plans}, key=lambda p: (is_control(p.model), p.model, order.index(p.approach), p.tier)
        )

    def narrowed(self, models: Sequence[str], approaches: Sequence[str], tiers: Sequence[str]) -> list[Partition]:
        """The partitions that match these flags. None of a kind means any."""
        sizes = [self.builds.size(size) for size in load_settings(tiers=tuple(tiers)).tiers] if tiers else []
        wanted = (sizes, models, approaches)
        return [p for p in self.partitions if all(not own or part in own for part, own in zip(p, wanted, strict=True))]

    @cached_property
    def _plans(self) -> dict[Partition, Scope]:
        """A model that was taken out of ehr.toml is left out with it."""
        return {
            Partition(plan.tier, plan.model, plan.approach): Scope(plan.sample, plan.repeats, tuple(plan.judges))
            for plan in self.ledger.plans()
            if plan.approach in self.choice.suite_of
            and plan.tier in self.suite(plan.approach).tiers(self.settings, self.builds)
            and (not plan.from_file or self.settings.in_file(plan.model))
        }

    def scope(self, partition: Partition) -> Scope:
        settings = self.settings
        asked: dict[str, Any] = {
            "sample": settings.sample,
            "repeats": settings.repeats,
            "judges": tuple(settings.judges),
        }
        before, is_chosen = self._plans.get(partition), partition in self.chosen
        if before is None or (is_chosen and self._afresh):
            return Scope(**asked)
        given = settings.model_fields_set if is_chosen else ()
        return Scope(**asdict(before) | {name: value for name, value in asked.items() if name in given})

    def remember(self, partition: Partition) -> None:
        """So that later commands know of it without the same flags."""
        from_file = self.settings.in_file(partition.model)
        self.ledger.set_plan(**partition._asdict(), **asdict(self.scope(partition)), from_file=from_file)

    def suite(self, approach: str) -> Suite:
        return self.choice.suite_of[approach]

    def arena(self, suite: Suite, tier: int) -> Arena:
        with self._opening:
            if (suite.name, tier) not in self._arenas:
                self._arenas[suite.name, tier] = suite.open(self.settings, self.builds, tier, self.ledger.seen)
        return self._arenas[suite.name, tier]

    def arena_of(self, partition: Partition) -> Arena:
        return self.arena(self.suite(partition.approach), partition.tier)

    def identity(self, name: str) -> Identity:
        observed = Observed(**self.ledger.seen(f"model {name}"))
        return Identity(name, self.settings.model(name), self.settings.temperature, observed)

    def model_parts(self, name: str) -> dict[str, str]:
        return {"model": name} if is_control(name) else self.identity(name).parts()

    def cells(self, partition: Partition) -> list[Cell]:
        """The planned cells, and any others that are done: a smaller sample hides nothing that was paid for."""
        tier, model, approach = partition
        arena, scope, own = self.arena_of(partition), self.scope(partition), self.model_parts(model)
        current: dict[str, Attempt] = {}
        latest: dict[tuple[str, int], Attempt] = {}
        for attempt in self.ledger.attempts(digest(own), model=model, approach=approach, tier=tier):
            if attempt.status != "error":
                current[attempt.key] = latest[attempt.question_id, attempt.repeat] = attempt
            elif attempt.key not in current or current[attempt.key].status == "error":
                current[attempt.key] = attempt
        questions = [each for each in arena.questions if model != REFERENCE or arena.has_solution(each)]
        planned = {
            each.id for each in (sample(questions, scope.sample, self.builds.seed) if scope.sample else questions)
        }
        repeats = max([scope.repeats, *(repeat + 1 for _, repeat in latest)])
        cells = []
        for question in questions:
            parts = own | self._question_parts(partition, question)
            if model == REFERENCE:
                parts["solution"] = digest(keys.SOLUTIONS)
            for repeat in range(repeats):
                key = digest(parts, approach, tier, repeat)
                found = current.get(key)
                cell = Cell(partition, question, repeat, key, parts, found, latest.get((question.id, repeat)))
                if cell.state == "done" or (question.id in planned and repeat < scope.repeats):
                    cells.append(cell)
        return cells

    def _question_parts(self, partition: Partition, question: Question) -> dict[str, str]:
        known = self._asked.setdefault((partition.approach, partition.tier), {})
        if question.id not in known:
            ask, approach = Ask.of(question), self.arena_of(partition).approaches[partition.approach]
            known[question.id] = approach.parts(ask) | {"question": digest(str(ask))}
        return known[question.id]
