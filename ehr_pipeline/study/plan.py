"""The plan: which partitions the settings and earlier runs ask for, and how much of each."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any, Self

from ehr_pipeline.approaches.controls import is_control
from ehr_pipeline.builds.manifest import pick_tier
from ehr_pipeline.ledger.attempts import Ledger
from ehr_pipeline.questions.selection import sample
from ehr_pipeline.study.cells import Partition, Scope
from ehr_pipeline.study.choice import Choice
from ehr_pipeline.study.earlier_plans import EarlierPlans
from ehr_pipeline.study.model_pool import ModelPool
from ehr_pipeline.study.question_filter import QuestionFilter
from ehr_pipeline.study.standing import Standing, askable
from ehr_pipeline.study.suite import Suite, Task
from ehr_pipeline.study.tasks import Tasks
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.settings import Settings, load_settings

_NOTHING = Scope(sample=0, repeats=1, judges=())


def race_name(model: str, suite: str) -> str:
    """The name under which the ledger keeps a race."""
    return f"race {model} {suite}"


class Plan:
    """`tiers` narrows the choice. With `afresh`, the chosen partitions ignore how much was planned for them before."""

    def __init__(
        self, settings: Settings, suites: Mapping[str, Suite], tiers: Iterable[int] = (), afresh: bool = False
    ) -> None:
        self.settings, self.choice = settings, Choice(settings, suites)
        self.filter = QuestionFilter.of(settings)
        self.ledger = Ledger(settings)
        self.tasks = Tasks(settings, self.ledger)
        self.models = ModelPool(settings, self.ledger, afresh)
        self.manifest, self.privacy = self.tasks.manifest, self.models.privacy
        self.tiers, self._afresh = set(tiers), afresh
        self.rounds: dict[Partition, Scope] = {}
        """For the partitions of a race, what its present round asks of them."""
        self.refresh()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.tasks.close()
        self.ledger.close()

    def refresh(self) -> None:
        """Read again what runs have planned."""
        self._earlier = EarlierPlans(self.settings, self.ledger, self.built_tiers)

    def built_tiers(self, approach: str) -> list[int]:
        suite = self.choice.suite_of.get(approach)
        if suite is None:
            return []
        needed = [self.manifest.tiers(each.name) for each in suite.needs]
        return [tier for tier in self.manifest.tiers(suite.name) if all(tier in tiers for tiers in needed)]

    @cached_property
    def chosen(self) -> list[Partition]:
        """The partitions that the settings name, tier by tier."""
        found = []
        for model, approach in self.choice.pairs():
            built = self.built_tiers(approach)
            named = [tier for tier in built if tier in self.tiers]
            found += [Partition(tier, model, approach) for tier in named or built]
        return sorted(found, key=lambda partition: partition.tier)

    @property
    def partitions(self) -> list[Partition]:
        """The partitions that someone has asked for, in the settings or in an earlier run."""
        return [partition for partition in self.offered if self._afresh or not self._earlier.left_out(partition)]

    @property
    def offered(self) -> list[Partition]:
        """The chosen partitions, and those that earlier runs planned. Controls stand in where there is nothing else.

        A forgotten model is left out, except from a run that chooses it.
        """
        earlier = self._earlier.shown(self._earlier.scopes)
        chosen = self.chosen if self._afresh else self._earlier.shown(self.chosen)
        order = list(self.choice.traits)
        every = {*earlier, *chosen} if self.settings.models or self._afresh or not earlier else set(earlier)
        return sorted(every, key=lambda p: (is_control(p.model), p.model, order.index(p.approach), p.tier))

    def narrowed(self, models: Sequence[str], approaches: Sequence[str], tiers: Sequence[str]) -> list[Partition]:
        """The partitions that match these flags. Giving none of a kind means any."""
        if hidden := [model for model in models if model in self._earlier.forgotten]:
            raise EhrError(f"{hidden[0]} is forgotten. `ehr run --model {hidden[0]}` brings its cells back.")
        built = {size: each for name in self.manifest.suites for size, each in self.manifest.tiers(name).items()}
        sizes = [pick_tier(built, size).size for size in load_settings(tiers=tuple(tiers)).tiers] if tiers else []
        return [
            partition
            for partition in self.partitions
            if (not sizes or partition.tier in sizes)
            and (not models or partition.model in models)
            and (not approaches or self._is_among(partition.approach, approaches))
        ]

    def _is_among(self, approach: str, names: Sequence[str]) -> bool:
        """An approach's short name finds it in every suite."""
        return approach in names or approach.removeprefix(f"{self.choice.suite_of[approach].name}-") in names

    def scope(self, partition: Partition) -> Scope:
        """How much of a partition is planned: as the settings say, and where they are silent, as it was before.

        A selection adds to the plan and takes nothing from it, so that it cannot hide what a wider run left undone.
        """
        if partition in self.rounds:
            return self.rounds[partition]
        before, is_chosen = self._earlier.scopes.get(partition), partition in self.chosen
        if self.filter and is_chosen:
            asked, before = self._selected_scope(partition), before or _NOTHING
            selected = before.selected | {
                name: max(repeats, before.selected.get(name, 0)) for name, repeats in asked.selected.items()
            }
            return replace(before, judges=asked.judges or before.judges, selected=selected)
        asked = Scope(self.settings.sample, self.settings.repeats, tuple(self.settings.judges))
        if before is None or (is_chosen and self._afresh):
            return asked
        given = self.settings.model_fields_set if is_chosen and before.sample != 0 else set()
        changes: dict[str, Any] = {name: value for name, value in asdict(asked).items() if name in given}
        return replace(before, **changes)

    def judges(self, partition: Partition) -> tuple[str, ...]:
        """The judges of a partition's scope, which are known without opening its suite."""
        if self.filter and partition in self.chosen:
            return tuple(self.settings.judges) or self._earlier.scopes.get(partition, _NOTHING).judges
        return self.scope(partition).judges

    def _selected_scope(self, partition: Partition) -> Scope:
        """The selection alone. Questions that are named by their ids are all asked, whatever the size of the sample."""
        assert self.filter
        questions = [each for each in askable(self._task(partition), partition.model) if self.filter.holds(each)]
        if self.settings.sample and not self.filter.ids:
            questions = sample(questions, self.settings.sample, self.manifest.seed)
        if self.settings.twins:
            chosen = {question.id for question in questions}
            questions += [each for each in askable(self._task(partition), partition.model) if each.twin_of in chosen]
        repeats = self.settings.repeats
        return Scope(0, repeats, tuple(self.settings.judges), {question.id: repeats for question in questions})

    def remember(self, partition: Partition) -> None:
        """Keep a partition's scope in the ledger, so that later commands know of it without the same flags."""
        from_file = self.settings.in_file(partition.model)
        narrowed = self._is_narrowed if self._afresh else partition.model in self._earlier.narrowed_models
        scope = asdict(self.scope(partition))
        self.ledger.set_plan(**partition._asdict(), **scope, from_file=from_file, narrowed=narrowed)
        race = race_name(partition.model, self.choice.suite_of[partition.approach].name)
        is_planned_anew = self._afresh and partition not in self.rounds and not self.filter
        if is_planned_anew and partition.approach in self.ledger.seen(race).get("approaches", ()):
            self.ledger.set_seen(race, {})
        if partition.model in self._earlier.forgotten:
            self.ledger.bring_back(partition.model)

    @cached_property
    def _is_narrowed(self) -> bool:
        """Whether flags or arguments have chosen something else than `ehr run` alone would."""
        plain, given = load_settings(), self.settings
        other_approaches = (given.approaches, given.suites) != (plain.approaches, plain.suites)
        return other_approaches or bool(self.tiers or self.filter)

    def standing(self, partition: Partition) -> Standing:
        """A partition's cells, as the ledger has them now."""
        return self._standing(partition, self.scope(partition))

    def asked(self, partition: Partition) -> Standing:
        """The part of a partition that a run with these settings works on. Without a selection, that is all of it."""
        if self.filter and partition in self.chosen and partition not in self.rounds:
            return self.within(partition, self._selected_scope(partition))
        return self.standing(partition)

    def within(self, partition: Partition, scope: Scope) -> Standing:
        """The cells of this scope alone."""
        return replace(self._standing(partition, scope), only_planned=True)

    def work(self) -> list[Standing]:
        """What a run with these settings works on, in each chosen partition that has any of the selected questions."""
        if not self.filter:
            return [self.standing(partition) for partition in self.chosen]
        banks = [self._task(partition).bank for partition in self.chosen]
        self.filter.require_found([question for bank in banks for question in bank.questions])
        found = [standing for standing in map(self.asked, self.chosen) if standing.cells]
        if not found:
            raise EhrError("The reference control has no solution to these questions. Choose a model.")
        return found

    def _task(self, partition: Partition) -> Task:
        return self.tasks.get(self.choice.suite_of[partition.approach], partition.tier)

    def _standing(self, partition: Partition, scope: Scope) -> Standing:
        return Standing(
            partition,
            scope,
            self.choice.suite_of[partition.approach],
            self.choice.traits[partition.approach],
            self._task(partition),
            model_parts={name: self.models.parts(name) for name in (partition.model, *scope.judges)},
            seed=self.manifest.seed,
            ledger=self.ledger,
            withholds_records=self.privacy.withholds_records,
            is_outside=self.models.is_outside(partition.model),
        )

    def standings(self) -> list[Standing]:
        return [self.standing(partition) for partition in self.partitions]
