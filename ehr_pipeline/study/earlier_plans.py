"""What earlier runs have planned, as the ledger keeps it."""

from collections.abc import Callable, Iterable

from ehr_pipeline.ledger.attempts import Ledger
from ehr_pipeline.study.cells import Partition, Scope
from ehr_pipeline.workspace.settings import Settings, config_path


class EarlierPlans:
    """The scope of each partition that earlier runs planned.

    The partitions of a model that was taken out of ehr.toml are left out, and so are those of a tier that is no longer
    built.
    """

    def __init__(self, settings: Settings, ledger: Ledger, built_tiers: Callable[[str], list[int]]) -> None:
        has_file = config_path().exists()
        rows = [
            row
            for row in ledger.plans()
            if row.tier in built_tiers(row.approach)
            and not (row.from_file and has_file and not settings.in_file(row.model))
        ]
        self._settings = settings
        self.scopes: dict[Partition, Scope] = {}
        for row in rows:
            scope = Scope(row.sample, row.repeats, tuple(row.judges), row.selected or {})
            self.scopes[Partition(row.tier, row.model, row.approach)] = scope
        self.forgotten = ledger.forgotten()
        """The models that `ehr forget` has hidden. Their scopes are kept for when a run asks for them again."""
        self.narrowed_models = {row.model for row in rows} - {row.model for row in rows if not row.narrowed}
        """The models that have only ever been run on some of the approaches, tiers or questions."""

    def shown(self, partitions: Iterable[Partition]) -> list[Partition]:
        """The partitions whose model has not been forgotten."""
        return [partition for partition in partitions if partition.model not in self.forgotten]

    def left_out(self, partition: Partition) -> bool:
        """Whether the model's runs left this partition out on purpose, and the settings do not ask for it by name."""
        if partition in self.scopes or partition.model not in self.narrowed_models:
            return False
        own = [each for each in self.scopes if each.model == partition.model]
        is_new_approach = all(each.approach != partition.approach for each in own)
        is_new_tier = all(each.tier != partition.tier for each in own)
        if is_new_approach and partition.approach not in self._settings.approaches:
            return True
        if is_new_tier:
            return partition.tier not in self._settings.tiers
        return not is_new_approach
