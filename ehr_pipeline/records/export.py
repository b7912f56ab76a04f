"""What can be said of an export before it is read: its format, its number of patients, and the digest of its files."""

import time
from pathlib import Path

from ehr_pipeline.files.encodings import SavedFile
from ehr_pipeline.records.readers.formats import find_reader
from ehr_pipeline.records.readers.reader import Format
from ehr_pipeline.records.reading import start_reading
from ehr_pipeline.workspace import keys
from ehr_pipeline.workspace.content import digest, file_digest
from ehr_pipeline.workspace.folder import Workspace

LABEL = "LABEL.txt"
"""If an export has this file, every report on it repeats its text, such as that the data is multiplied."""
_TICK_SECONDS = 2
"""The coarsest file times. A file that changed more recently than this can change again and keep its times."""


def sample_folder() -> Path:
    """The folder of the 200 sample patients, which is inside the package in a wheel and beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / "sample" if (package / "sample").is_dir() else package.parent / "data" / "sample"


def format_of(export: Path) -> Format:
    """An export's format, told from the start of a few files."""
    return find_reader(export).format


def count_patients(export: Path, workspace: Workspace) -> int:
    """How many patients the export has. Counting them in FHIR bundles takes long, so the workspace caches it."""
    reader = find_reader(export)
    key = keys.records(export_digest(workspace, reader.files), None, None)
    known = workspace.read("patient-count") or {}
    if key not in known:
        with start_reading(export) as reading:
            known = {key: reader.count_patients(reading)}
        workspace.write("patient-count", known)
    return known[key]


def export_digest(workspace: Workspace, files: dict[str, SavedFile]) -> str:
    """One digest of the content of all the files that a reader reads."""
    digests = known_digests(workspace, "file-digests", {file.path for file in files.values()})
    return digest({table: digests[file.path] for table, file in files.items()})


def known_digests(workspace: Workspace, memo: str, paths: set[Path]) -> dict[Path, str]:
    """The digest of each file's bytes, which the workspace remembers under the name `memo`.

    A file whose size and times are as last seen is not read again. Its ctime is among them, which no program can set.
    """
    seen = workspace.read(memo) or {}
    by_path, by_stamp = {}, {}
    for path in paths:
        stat = path.stat()
        stamp = digest(stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        is_settled = abs(time.time() - stat.st_ctime) > _TICK_SECONDS
        by_path[path] = seen.get(stamp) or file_digest(path)
        if is_settled:
            by_stamp[stamp] = by_path[path]
    if by_stamp != seen:
        workspace.write(memo, by_stamp)
    return by_path
