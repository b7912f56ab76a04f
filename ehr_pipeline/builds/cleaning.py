"""Freeing the stores that no build uses any more. The ledger is never touched."""

from pathlib import Path

from filelock import Timeout

from ehr_pipeline.builds.manifest import Manifest
from ehr_pipeline.settings import Settings
from ehr_pipeline.stores.access import drop_schemas


def superseded(settings: Settings) -> list[Path]:
    workspace = settings.workspace
    manifest = Manifest.read(workspace)
    used = {manifest.records}
    for tiers in manifest.suites.values():
        used.update(name for built in tiers for name in built.stores.values())
    for note in (workspace.home / "in-use").glob("*.json"):  # of stores that are made on demand, such as an index
        used.update(workspace.read(f"in-use/{note.stem}"))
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
