"""What Dagster should show of a partition, by the ledger, and whether it does."""

from collections import Counter
from typing import Any

import dagster as dg

from ehr_pipeline.orchestration.partitions import CELLS, key_of
from ehr_pipeline.study import tabulation
from ehr_pipeline.study.cells import STATES
from ehr_pipeline.study.results import Tally
from ehr_pipeline.study.standing import Standing

_VERSION_TAG = "dagster/data_version"
_LISTED = 100
"""The most cells that are named in one piece of metadata."""


def counts(standing: Standing) -> dict[str, Any]:
    """How many cells are in each state, and why some are stale. An error may quote a record, so none is given."""
    states = Counter(cell.state for cell in standing.cells)
    reasons = Counter(cell.why for cell in standing.cells if cell.state == "stale")
    return {state: states[state] for state in STATES} | {"why": dict(reasons.most_common(10))}


def progress(standing: Standing) -> dict[str, Any]:
    """The counts, with what was spent and scored so far, and the cells that are in error."""
    tally = Tally.of(tabulation.results([standing]))
    errors = [{"question": cell.question.id, "why": cell.why} for cell in standing.cells if cell.state == "error"]
    facts = {"cost_usd": dollars(tally.cost), "score": tally.score, "scored": tally.scored}
    return counts(standing) | facts | {"cells_in_error": errors[:_LISTED]}


def dollars(amount: float | None) -> float | str:
    return "unknown" if amount is None else round(amount, 6)


def plan_event(standing: Standing) -> dg.AssetMaterialization:
    """`cell_plan` with the ledger's present counts."""
    tags = {_VERSION_TAG: standing.versions["cell_plan"]}
    return dg.AssetMaterialization(
        "cell_plan", partition=key_of(standing.partition), tags=tags, metadata=counts(standing)
    )


def report_version(instance: dg.DagsterInstance) -> str | None:
    """The version of the report that Dagster shows, if it shows any."""
    latest = instance.get_latest_materialization_event(dg.AssetKey("report"))
    event = latest.asset_materialization if latest else None
    return (event.tags or {}).get(_VERSION_TAG) if event else None


class Recorded:
    """What a Dagster instance shows of the partitions."""

    def __init__(self, instance: dg.DagsterInstance, standings: list[Standing]) -> None:
        self._instance = instance
        keys = [key_of(each.partition) for each in standings]
        self._status = {
            asset: instance.get_status_by_partition(dg.AssetKey(asset), keys, CELLS) or {}
            for asset in ("cells", "scores", "verdicts")
        }

    def has_plan(self, standing: Standing) -> bool:
        """Whether `cell_plan` has the partition's present keys and counts."""
        latest = self._latest("cell_plan", standing)
        if latest is None or (latest.tags or {}).get(_VERSION_TAG) != standing.versions["cell_plan"]:
            return False
        return {name: value.value for name, value in latest.metadata.items()} == counts(standing)

    def lacks_metadata(self, standing: Standing) -> bool:
        """Whether `cells` has failed and was never materialized. The UI then shows none of its observations."""
        status = self._status["cells"].get(key_of(standing.partition))
        has_failed = status is not None and status.value == "FAILED" and bool(standing.unfinished)
        return has_failed and self._latest("cells", standing) is None

    def agrees(self, standing: Standing) -> bool:
        """Whether each asset is green and current exactly when the ledger has all that it stands for."""
        has_cells = not standing.unfinished
        is_whole = {"cells": has_cells, "scores": has_cells, "verdicts": not standing.has_work}
        due = standing.versions
        for asset, statuses in self._status.items():
            status = statuses.get(key_of(standing.partition))
            is_green = status is not None and status.value == "MATERIALIZED"
            if is_green != is_whole[asset]:
                return False
            latest = self._latest(asset, standing) if is_green else None
            if latest and (latest.tags or {}).get(_VERSION_TAG) != due[asset]:
                return False
        return True

    def _latest(self, asset: str, standing: Standing) -> dg.AssetMaterialization | None:
        wanted = dg.AssetRecordsFilter(dg.AssetKey(asset), asset_partitions=[key_of(standing.partition)])
        records = self._instance.fetch_materializations(wanted, limit=1).records
        return records[0].asset_materialization if records else None
