"""Erasing Dagster's history when the data becomes sensitive, since earlier runs may have recorded its questions."""

import sqlite3
from contextlib import closing
from typing import TYPE_CHECKING

from ehr_pipeline.orchestration.pipeline import Pipeline

if TYPE_CHECKING:
    import dagster as dg

_MARK = "dagster/withheld"
"""True while every run in the history has withheld records."""


def must_be_erased(pipeline: Pipeline) -> bool:
    """Whether the records are to be withheld, and Dagster may hold some. This does not import Dagster."""
    workspace = pipeline.settings.workspace
    return pipeline.withholds_records and (workspace.home / "dagster").exists() and not workspace.read(_MARK)


def keep_clean(instance: "dg.DagsterInstance", pipeline: Pipeline, own_run: str | None = None) -> None:
    """Call this before Dagster is told anything. It erases the history if need be, and notes what is to come."""
    workspace = pipeline.settings.workspace
    with workspace.lock("dagster-history"):
        if must_be_erased(pipeline):
            workspace.write(_MARK, _erase(instance, pipeline, own_run))
        elif not pipeline.withholds_records and workspace.read(_MARK):
            workspace.write(_MARK, False)


def _erase(instance: "dg.DagsterInstance", pipeline: Pipeline, own_run: str | None) -> bool:
    """Delete the finished runs, the assets' events and the sensors' ticks. Returns whether no other run is left."""
    import dagster as dg

    runs = [run for run in instance.get_runs() if run.run_id != own_run]
    for run_id in ("", *(run.run_id for run in runs if run.is_finished)):  # events of no run have the empty id
        instance.delete_run(run_id)
    instance.wipe_assets(list(instance.get_asset_keys()))
    for state in instance.all_instigator_state():
        instance.purge_ticks(state.instigator_origin_id, state.selector_id, before=float(2**33))
    for path in (pipeline.settings.workspace.home / "dagster").rglob("*.db"):
        with closing(sqlite3.connect(path, timeout=60)) as database:  # deleted rows stay in the file until then
            database.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
    return all(run.is_finished or run.status == dg.DagsterRunStatus.QUEUED for run in runs)
