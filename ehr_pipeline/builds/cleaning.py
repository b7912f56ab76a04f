"""Freeing the stores that no build uses any more. The ledger is never touched."""

from pathlib import Path

from filelock import Timeout

from ehr_pipeline.builds.manifest import Builds
from ehr_pipeline.settings import Settings
from ehr_pipeline.stores.access import drop_schemas


def superseded(settings: Settings) -> list[Path]:
    workspace = settings.workspace
    builds = Builds.read(workspace)
    used = {builds.records, *(name for built in builds.tiers.values() for name in built.stores.values())}
    for suite in (workspace.read("suites") or {}).values():
        used.update(suite["stores"].values())
    return sorted(folder for folder in workspace.stores.glob("*") if folder.name not in used)


def clean(settings: Settings) -> tuple[int, int]:
    """How many stores were removed, and their bytes outside PostgreSQL. One that is being built is left."""
    removed = freed = 0
    for folder in superseded(settings):
        try:
            with settings.workspace.lock(folder.name.removesuffix(".draft")).acquire(timeout=0):
                if folder.name.startswith("sql-") and folder.suffix != ".draft":
                    drop_schemas(settings.workspace, settings.pg_dsn, [folder])
                freed += sum(path.stat().st_size for path in folder.rglob("*"))
                settings.workspace.discard(folder)
                removed += 1
        except Timeout:
            continue
    return removed, freed
