"""What can be said of an export before it is read: its format, its number of patients, and the digest of its files."""

from pathlib import Path

from ehr_pipeline import keys
from ehr_pipeline.content import digest, file_digest
from ehr_pipeline.files.encodings import SavedFile
from ehr_pipeline.records.readers.formats import find_reader
from ehr_pipeline.records.readers.reader import Format
from ehr_pipeline.records.reading import start_reading
from ehr_pipeline.workspace import Workspace

LABEL = "LABEL.txt"
"""If an export has this file, every report on it repeats its text, such as that the data is multiplied."""


def sample_folder() -> Path:
    """The shipped 200 patients: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / "sample" if (package / "sample").is_dir() else package.parent / "data" / "sample"


def format_of(export: Path) -> Format:
    """The format, from the beginnings of a few files. It is "synthea" only for Synthea's own invented patients."""
    return find_reader(export).format


def count_patients(export: Path, workspace: Workspace | None = None) -> int:
    """How many patients the export has. Counting them in FHIR bundles takes long, so a workspace remembers it."""
    reader = find_reader(export)
    key = keys.records(export_digest(workspace, reader.files), None, None) if workspace else ""
    known = (workspace.read("patient-count") if workspace else None) or {}
    if key in known:
        return known[key]
    with start_reading() as reading:
        count = reader.count_patients(reading)
    if workspace:
        workspace.write("patient-count", {key: count})
    return count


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
