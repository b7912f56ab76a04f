"""Finding the tables of a Synthea export: a folder, the parent of its `csv/` folder, or a zip of either."""

import re
import tempfile
from pathlib import Path, PurePosixPath

from ehr_pipeline.content import digest, file_digest
from ehr_pipeline.errors import EhrError
from ehr_pipeline.files.encodings import SavedFile, zip_members
from ehr_pipeline.records.csv_table import CsvTable
from ehr_pipeline.records.schema import TABLES
from ehr_pipeline.workspace import Workspace

_TABLE_FILE = re.compile(rf"({'|'.join(TABLES)})\.(csv|tsv|txt)(\.gz|\.zip)?", re.IGNORECASE)
LABEL = "LABEL.txt"
"""If an export has this file, every report on it repeats its text, such as that the data is multiplied."""
_DEPTHS = ("*", "*/*", "*/*/*")  # the folder itself, csv/, output/csv/


def sample_folder() -> Path:
    """The shipped 200 patients: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / "sample" if (package / "sample").is_dir() else package.parent / "data" / "sample"


def find_tables(export: Path) -> dict[str, SavedFile]:
    if not export.exists():
        raise EhrError(f"{export} does not exist. Give --data the folder of a Synthea CSV export.")
    files = _table_files(export)
    folders = sorted({str(_name(file).parent) for file in files if _table_of(file) == "patients"})
    if len(folders) > 1:
        raise EhrError(f"{export} holds several exports ({', '.join(folders[:3])}). Give --data one of them.")
    found: dict[str, SavedFile] = {}
    for file in files:
        if folders and str(_name(file).parent) != folders[0]:
            continue
        other = found.setdefault(_table_of(file), file)
        if other != file:
            raise EhrError(f"{other} and {file} are the same table. Move one of them away.")
    if missing := [f"{table}.csv" for table in TABLES if table not in found]:
        raise EhrError(f"{export} has no {', '.join(missing)}. Export again from Synthea with every CSV table.")
    return found


def count_patients(export: Path) -> int:
    """How many patients `ingest` will find, from the patients table alone."""
    table = TABLES["patients"]
    with tempfile.TemporaryDirectory(prefix="ehr-patients-") as scratch:
        sheet = CsvTable.open(find_tables(export)["patients"], table, Path(scratch))
        position = sheet.headers.index("ID")
        count = len({row[position] for _, row in sheet.grid.rows()} - {""})
    if not count:
        raise sheet.no_rows()
    return count


def _name(file: SavedFile) -> PurePosixPath:
    return PurePosixPath(str(file).replace("\\", "/"))  # some Windows programs write a zip's names so


def _table_of(file: SavedFile) -> str:
    return _name(file).name.split(".")[0].lower()


def _table_files(export: Path) -> list[SavedFile]:
    if export.is_file():
        if export.suffix.lower() != ".zip":
            raise EhrError(f"{export} is neither a folder nor a zip. Give --data the folder of the CSVs.")
        members = (SavedFile(export, name) for name in zip_members(export))
        return [file for file in members if _TABLE_FILE.fullmatch(_name(file).name)]
    for pattern in _DEPTHS:
        if paths := [path for path in sorted(export.glob(pattern)) if _TABLE_FILE.fullmatch(path.name)]:
            return [SavedFile.at(path) for path in paths]
    return []


def export_digest(workspace: Workspace, files: dict[str, SavedFile]) -> str:
    digests = known_digests(workspace, "file-digests", {file.path for file in files.values()})
    return digest({table: digests[file.path] for table, file in files.items()})


def known_digests(workspace: Workspace, memo: str, paths: set[Path]) -> dict[Path, str]:
    """Names each file's bytes. A file whose size and times are as last seen is not read again."""
    seen = workspace.read(memo) or {}
    current = {}
    for path in paths:
        stat = path.stat()
        stamp = digest(stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        current[path] = (stamp, seen.get(stamp) or file_digest(path))
    if dict(current.values()) != seen:
        workspace.write(memo, dict(current.values()))
    return {path: content for path, (_, content) in current.items()}
