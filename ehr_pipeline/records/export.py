"""Finding the tables of a Synthea export: a folder, the parent of its `csv/` folder, or a zip of either."""

import gzip
import re
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, cast

from ehr_pipeline.content import digest, file_digest
from ehr_pipeline.errors import EhrError
from ehr_pipeline.records.schema import TABLES
from ehr_pipeline.workspace import Workspace

_TABLE_FILE = re.compile(rf"({'|'.join(TABLES)})\.(csv|tsv)(\.gz)?", re.IGNORECASE)
_DEPTHS = ("*", "*/*", "*/*/*")  # the folder itself, csv/, output/csv/


@dataclass(frozen=True)
class TableFile:
    path: Path
    member: str | None = None
    """Its name inside the zip at `path`."""

    def __str__(self) -> str:
        return f"{self.path}/{self.member}" if self.member else str(self.path)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with ExitStack() as stack:
            if self.member:
                stream = stack.enter_context(stack.enter_context(zipfile.ZipFile(self.path)).open(self.member))
            else:
                stream = stack.enter_context(self.path.open("rb"))
            if str(self).lower().endswith(".gz"):
                stream = cast(IO[bytes], stack.enter_context(gzip.GzipFile(fileobj=stream)))
            yield stream


def sample_folder() -> Path:
    """The shipped 200 patients: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / "sample" if (package / "sample").is_dir() else package.parent / "data" / "sample"


def find_tables(export: Path) -> dict[str, TableFile]:
    if not export.exists():
        raise EhrError(f"{export} does not exist. Give --data the folder of a Synthea CSV export.")
    files = _table_files(export)
    folders = sorted({str(PurePosixPath(str(file)).parent) for file in files if _table_of(file) == "patients"})
    if len(folders) > 1:
        raise EhrError(f"{export} holds several exports ({', '.join(folders[:3])}). Give --data one of them.")
    found: dict[str, TableFile] = {}
    for file in files:
        if folders and str(PurePosixPath(str(file)).parent) != folders[0]:
            continue
        other = found.setdefault(_table_of(file), file)
        if other != file:
            raise EhrError(f"{other} and {file} are the same table. Move one of them away.")
    if missing := [f"{table}.csv" for table in TABLES if table not in found]:
        raise EhrError(f"{export} has no {', '.join(missing)}. Export again from Synthea with every CSV table.")
    return found


def _table_of(file: TableFile) -> str:
    return PurePosixPath(str(file)).name.split(".")[0].lower()


def _table_files(export: Path) -> list[TableFile]:
    if export.is_file():
        if not zipfile.is_zipfile(export):
            raise EhrError(f"{export} is neither a folder nor a whole zip. Give --data the folder of the CSVs.")
        with zipfile.ZipFile(export) as archive:
            names = sorted(archive.namelist())
        return [TableFile(export, name) for name in names if _TABLE_FILE.fullmatch(PurePosixPath(name).name)]
    for pattern in _DEPTHS:
        if files := [TableFile(path) for path in sorted(export.glob(pattern)) if _TABLE_FILE.fullmatch(path.name)]:
            return files
    return []


def export_digest(workspace: Workspace, files: dict[str, TableFile]) -> str:
    """Names the files' bytes. A file whose size and times are as last seen is not read again."""
    seen = workspace.read("file-digests") or {}
    current = {}
    for path in {file.path for file in files.values()}:
        stat = path.stat()
        stamp = digest(stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        current[path] = (stamp, seen.get(stamp) or file_digest(path))
    if dict(current.values()) != seen:
        workspace.write("file-digests", dict(current.values()))
    return digest({table: current[file.path][1] for table, file in files.items()})
