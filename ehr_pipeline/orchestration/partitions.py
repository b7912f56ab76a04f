"""Dagster's partitions. Both dimensions are dynamic, so a new model or tier needs no restart."""

from collections.abc import Iterable, Sequence

import dagster as dg

from ehr_pipeline.orchestration.instance import ACTIVE
from ehr_pipeline.study.cells import Partition

TIERS = dg.DynamicPartitionsDefinition(name="tier")
CONTESTANTS = dg.DynamicPartitionsDefinition(name="contestant")
"""Keys are `approach:model`, since Dagster allows two dimensions and the tier is the other."""
CELLS = dg.MultiPartitionsDefinition({"contestant": CONTESTANTS, "tier": TIERS})


def key_of(partition: Partition) -> str:
    return dg.MultiPartitionKey({"contestant": _contestant(partition), "tier": str(partition.tier)})


def partition_of(key: str) -> Partition:
    contestant, _, tier = key.rpartition("|")
    approach, _, model = contestant.partition(":")
    return Partition(int(tier), model, approach)


def offer_tiers(instance: dg.DagsterInstance, sizes: Iterable[int], only: bool = False) -> None:
    _add(instance, "tier", [str(size) for size in sorted(set(sizes))], only)


def offer(
    instance: dg.DagsterInstance, partitions: Sequence[Partition], more_tiers: Iterable[int] = (), only: bool = False
) -> None:
    """With `only`, other keys are taken away, which must not happen under a run that uses them."""
    offer_tiers(instance, [*more_tiers, *(partition.tier for partition in partitions)], only)
    _add(instance, "contestant", list(dict.fromkeys(map(_contestant, partitions))), only)


def offer_only(instance: dg.DagsterInstance, partitions: Sequence[Partition]) -> None:
    """Take other contestants away. While a run could be using them, that is left to the `follow_settings` sensor."""
    if not instance.get_runs(dg.RunsFilter(statuses=ACTIVE), limit=1):
        _add(instance, "contestant", list(dict.fromkeys(map(_contestant, partitions))), only=True)


def _contestant(partition: Partition) -> str:
    return f"{partition.approach}:{partition.model}"


def _add(instance: dg.DagsterInstance, name: str, keys: list[str], only: bool) -> None:
    """A key that is taken away keeps its history, and finds it again when it comes back."""
    present = instance.get_dynamic_partitions(name)
    if new := [key for key in keys if key not in present]:
        instance.add_dynamic_partitions(name, new)
    for key in set(present) - set(keys) if only else ():
        instance.delete_dynamic_partition(name, key)
