"""The plan: which partitions the settings and earlier runs ask for, and how much of each."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any, Self

from ehr_pipeline.approaches.controls import is_control
from ehr_pipeline.builds.manifest import pick_tier
from ehr_pipeline.ledger.attempts import Ledger
from ehr_pipeline.runs.cells import Partition, Scope
from ehr_pipeline.runs.choice import Choice
from ehr_pipeline.runs.model_pool import ModelPool
from ehr_pipeline.runs.standing import Standing
from ehr_pipeline.runs.suite import Suite
from ehr_pipeline.runs.tasks import Tasks
from ehr_pipeline.settings import Settings, config_path, load_settings


class Plan:
    """`tiers` narrows the choice. With `afresh`, the chosen partitions ignore how much was planned for them before."""

    def __init__(
        self, settings: Settings, suites: Mapping[str, Suite], tiers: Iterable[int] = (), afresh: bool = False
    ) -> None:
        self.settings, self.choice = settings, Choice(settings, suites)
        self.ledger = Ledger(settings)
        self.tasks = Tasks(settings, self.ledger)
        self.models = ModelPool(settings, self.ledger, afresh)
        self.manifest, self.privacy = self.tasks.manifest, self.models.privacy
        self._tiers, self._afresh = set(tiers), afresh
        self.refresh()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.tasks.close()
        self.ledger.close()

    def refresh(self) -> None:
        """Read again what runs have planned. A model that was taken out of ehr.toml is left out with it."""
        has_file = config_path().exists()
        self._earlier: dict[Partition, Scope] = {
            Partition(row.tier, row.model, row.approach): Scope(row.sample, row.repeats, tuple(row.judges))
            for row in self.ledger.plans()
            if row.tier in self.built_tiers(row.approach)
            and not (row.from_file and has_file and not self.settings.in_file(row.model))
        }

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
            named = [tier for tier in built if tier in self._tiers]
            found += [Partition(tier, model, approach) for tier in named or built]
        return sorted(found, key=lambda partition: partition.tier)

    @property
    def partitions(self) -> list[Partition]:
        """The chosen partitions, and those that earlier runs planned. Controls stand in where there is nothing else."""
        chosen = self.chosen if self.settings.models or self._afresh or not self._earlier else []
        order = list(self.choice.traits)
        return sorted(
            {*chosen, *self._earlier}, key=lambda p: (is_control(p.model), p.model, order.index(p.approach), p.tier)
        )

    @property
    def offered(self) -> list[Partition]:
        """The partitions that Dagster shows."""
        return self.partitions

    def narrowed(self, models: Sequence[str], approaches: Sequence[str], tiers: Sequence[str]) -> list[Partition]:
        """The partitions that match these flags. Giving none of a kind means any."""
        built = {size: each for name in self.manifest.suites for size, each in self.manifest.tiers(name).items()}
        sizes = [pick_tier(built, size).size for size in load_settings(tiers=tuple(tiers)).tiers] if tiers else []
        return [
            partition
            for partition in self.partitions
            if (not sizes or partition.tier in sizes)
            and (not models or partition.model in models)
            and (not approaches or partition.approach in approaches)
        ]

    def scope(self, partition: Partition) -> Scope:
        """How much of a partition is planned: as the settings say, and where they are silent, as it was before."""
        asked = Scope(self.settings.sample, self.settings.repeats, tuple(self.settings.judges))
        before, is_chosen = self._earlier.get(partition), partition in self.chosen
        if before is None or (is_chosen and self._afresh):
            return asked
        given = self.settings.model_fields_set if is_chosen else set()
        changes: dict[str, Any] = {name: value for name, value in asdict(asked).items() if name in given}
        return replace(before, **changes)

    def remember(self, partition: Partition) -> None:
        """Keep a partition's scope in the ledger, so that later commands know of it without the same flags."""
        from_file = self.settings.in_file(partition.model)
        self.ledger.set_plan(**partition._asdict(), **asdict(self.scope(partition)), from_file=from_file)

    def standing(self, partition: Partition) -> Standing:
        """A partition's cells, as the ledger has them now."""
        suite, scope = self.choice.suite_of[partition.approach], self.scope(partition)
        return Standing(
            partition,
            scope,
            suite,
            self.choice.traits[partition.approach],
            self.tasks.get(suite, partition.tier),
            model_parts={name: self.models.parts(name) for name in (partition.model, *scope.judges)},
            seed=self.manifest.seed,
            ledger=self.ledger,
            withholds_records=self.privacy.withholds_records,
        )

    def standings(self) -> list[Standing]:
        return [self.standing(partition) for partition in self.partitions]
