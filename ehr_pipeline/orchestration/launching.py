"""Materializing the assets in this process, as `ehr run` and the backfill job do."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import dagster as dg

from ehr_pipeline import processes
from ehr_pipeline.orchestration import assistant_assets, biomed_assets, build_assets, cell_assets
from ehr_pipeline.orchestration.harness import Harness
from ehr_pipeline.orchestration.instance import PROCESS_TAG
from ehr_pipeline.orchestration.partitions import key_of, offer_tiers
from ehr_pipeline.runs import verdicts as judging
from ehr_pipeline.runs.cells import Cell, Partition
from ehr_pipeline.runs.plan import Bench

SUITE_ASSETS = {"biomed": biomed_assets.ASSETS, "safety": [assistant_assets.safety_cases]}
ASSETS = [
    *chain(*SUITE_ASSETS.values()),
    *assistant_assets.INGESTION,
    assistant_assets.safety_summary,
    build_assets.records,
    *build_assets.TIER_ASSETS,
    *cell_assets.PARTITION_ASSETS,
    cell_assets.report,
]

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def recorded_version(instance: dg.DagsterInstance, asset: str, key: str | None) -> str | None:
    record = instance.get_latest_data_version_record(dg.AssetKey(asset), partition_key=key)
    return (
        (record.asset_materialization.tags or {}).get("dagster/data_version")
        if record and record.asset_materialization
        else None
    )


def has_work(bench: Bench, partition: Partition, cells: list[Cell]) -> bool:
    """Whether a run of the partition could call a model."""
    return any(cell.state != "done" for cell in cells) or bool(judging.open_cases(bench, partition, cells))


def is_recorded(instance: dg.DagsterInstance, bench: Bench, partition: Partition, cells: list[Cell]) -> bool:
    """Whether Dagster shows what the ledger holds."""
    versions = cell_assets.versions(bench, partition, cells)
    return all(recorded_version(instance, asset, key_of(partition)) == version for asset, version in versions.items())


class Launcher:
    def __init__(self, instance: dg.DagsterInstance, harness: Harness, tags: dict[str, str] | None = None) -> None:
        self._instance, self._harness = instance, harness
        self._tags = {PROCESS_TAG: processes.own_name()} | (tags or {})

    def records(self) -> None:
        self.materialize([build_assets.records])

    def tier(self, size: int) -> None:
        offer_tiers(self._instance, self._harness.builder.sizes)
        self.materialize(build_assets.TIER_ASSETS, str(size))

    def suite(self, name: str) -> None:
        """Build what a suite needs beyond the tiers."""
        self.materialize(SUITE_ASSETS[name])

    def partition(self, partition: Partition, recompute: Sequence[str] = ()) -> None:
        config = {"cells": {"config": {"recompute": list(recompute)}}}
        self.materialize(cell_assets.PARTITION_ASSETS, key_of(partition), config)

    def ingest(self, config: dict[str, Any]) -> None:
        self.materialize(assistant_assets.INGESTION, ops={"documents": {"config": config}})

    def safety_summary(self) -> None:
        self.materialize([assistant_assets.safety_summary])

    def report(self) -> None:
        self.materialize([cell_assets.report])

    def materialize(self, assets: Iterable[Any], key: str | None = None, ops: dict[str, Any] | None = None) -> None:
        """A failure is raised as the error that caused it."""
        keys = [key for asset in assets for key in asset.keys]
        try:
            dg.materialize(
                ASSETS,
                selection=dg.AssetSelection.assets(*keys),
                partition_key=key,
                instance=self._instance,
                resources={"harness": self._harness},
                run_config=_QUIET | {"ops": ops or {}},
                tags=self._tags,
            )
        except dg.Failure as failure:
            raise failure.__cause__ or failure from None
        except dg.DagsterExecutionInterruptedError:
            raise KeyboardInterrupt from None
        except dg.DagsterError as error:
            raise self._harness.builder.failure or error from None
