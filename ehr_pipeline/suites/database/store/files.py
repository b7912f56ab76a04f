"""A database that is a file. It is copied, so that its owner is never locked out and no run sees it change.

This process never opens the original or its journals: `open_in_child` says why.
"""

import gzip
import shutil
import zlib
from importlib import import_module
from pathlib import Path
from types import ModuleType

from ehr_pipeline.records.export import known_digests
from ehr_pipeline.suites.database.store.address import ENGINES, Address
from ehr_pipeline.suites.database.store.source import UnreadableError
from ehr_pipeline.workspace.content import digest, open_in_child
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.folder import Workspace

_JOURNALS = {"sqlite": ("-wal", "-journal"), "duckdb": (".wal",)}


def engine_of(engine: str) -> ModuleType:
    """The module that reads this engine's files. Only the one that is needed is imported."""
    return import_module(f"{__package__}.{engine}_file")


def copy_in(folder: Path, engine: str) -> Path:
    """The path of the database's copy in a store's folder."""
    return next(folder.glob(f"*.{engine}"), folder / f"copy.{engine}")


def name_of_copy(address: Address) -> str:
    """The copy's file name. It keeps the original's stem, since DuckDB names a database so and a view may use that."""
    assert address.path
    return f"{address.path.name.lstrip('.').partition('.')[0]}.{address.engine}"


def version(address: Address, workspace: Workspace) -> str:
    """A digest of the bytes of the database and its journals. Only a file that has been written to is read again."""
    parts = _parts(address)
    digests = known_digests(workspace, f"digests/{digest(address.url)}", set(parts.values()))
    return digest({ending: digests[path] for ending, path in parts.items()})


def copy(address: Address, workspace: Workspace, wanted: str, folder: Path) -> None:
    """Copy the `wanted` version into a folder as bytes, since even a read-only connection can leave files beside it."""
    target = folder / name_of_copy(address)
    for ending, path in _parts(address).items():
        try:
            with open_in_child(path) as original, Path(f"{target}{ending}").open("wb") as out:
                shutil.copyfileobj(gzip.GzipFile(fileobj=original) if path.suffix == ".gz" else original, out)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise EhrError(f"{path} cannot be unpacked ({error}). Copy it again.") from None
    if version(address, workspace) != wanted:
        raise EhrError(f"{address.path} was written to while it was being copied. Try again when it is at rest.")
    try:
        engine_of(address.engine).settle(target)
    except UnreadableError as error:
        raise EhrError(
            f"{address.path} cannot be read by {ENGINES[address.engine]} ({error}). Check {address.setting}."
        ) from None


def _parts(address: Address) -> dict[str, Path]:
    """The database's file and any journal that holds its latest changes, by what their names end in."""
    if not address.path or not address.path.is_file():
        raise EhrError(f"{address.setting} names {address.path}, and there is no such file. Check the path.")
    path = address.path.resolve()
    journals = {ending: Path(f"{path}{ending}") for ending in _JOURNALS[address.engine]}
    return {"": path} | {ending: each for ending, each in journals.items() if each.is_file() and each.stat().st_size}
