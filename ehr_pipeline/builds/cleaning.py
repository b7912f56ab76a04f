"""Freeing the stores that no build and no reader uses any more. The ledger is never touched."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from filelock import Timeout

from ehr_pipeline.builds.manifest import Manifest
from ehr_pipeline.stores.access import drop_schema
from ehr_pipeline.workspace.errors import OutstandingError, StoreInUseError
from ehr_pipeline.workspace.leases import unused
from ehr_pipeline.workspace.settings import Settings


@dataclass(frozen=True)
class Cleaned:
    """What became of the superseded stores."""

    removed: list[Path]
    freed: int
    """The bytes of the removed stores, outside PostgreSQL."""
    in_use: list[Path]


def clean(settings: Settings, dry_run: bool = False) -> Cleaned:
    """Remove each superseded store that is neither being read nor being built. With `dry_run`, only say which."""
    removed, in_use, freed = [], [], 0
    with ExitStack() as held:
        try:
            held.enter_context(unused(settings.workspace.stores))
        except StoreInUseError:  # until a build ends, its new stores look superseded
            raise OutstandingError(
                "A build or another `ehr clean` is in progress, so nothing was removed. Try again when it has ended."
            ) from None
        # Tables come last: on a full disk, PostgreSQL can start only once some files are gone.
        for folder in sorted(_superseded(settings), key=_stands_for_tables):
            try:
                freed += _remove(settings, folder, dry_run)
                removed.append(folder)
            except (Timeout, StoreInUseError):
                in_use.append(folder)
    return Cleaned(removed, freed, in_use)


def _superseded(settings: Settings) -> list[Path]:
    workspace = settings.workspace
    manifest = Manifest.read(workspace)
    used = {manifest.records, *manifest.store_names()}
    for note in (workspace.home / "in-use").glob("*.json"):  # these name stores made on demand, such as an index
        used.update(workspace.read(f"in-use/{note.stem}"))
    return sorted(folder for folder in workspace.stores.glob("*") if folder.name not in used)


def _remove(settings: Settings, folder: Path, dry_run: bool) -> int:
    """Remove one store and give its size. Raises Timeout if it is being built, and StoreInUseError if it is read."""
    workspace = settings.workspace
    being_built = workspace.lock(folder.name.removesuffix(".draft"))
    hold = unused if dry_run else workspace.removing
    with being_built.acquire(timeout=0), hold(folder):
        if _stands_for_tables(folder) and not dry_run:
            drop_schema(workspace, settings.pg_dsn, folder)
        return sum(path.stat().st_size for path in folder.rglob("*"))


def _stands_for_tables(folder: Path) -> bool:
    """Whether this store's data is in PostgreSQL, and its folder only stands for it."""
    return folder.name.startswith("sql-") and folder.suffix != ".draft"
