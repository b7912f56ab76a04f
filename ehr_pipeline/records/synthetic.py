"""The list of digests by which the shipped sample and the output of `ehr generate` are known to be invented."""

from pathlib import Path

from ehr_pipeline.records.export import known_digests, sample_folder
from ehr_pipeline.records.readers.formats import find_reader
from ehr_pipeline.workspace.content import file_digest
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.folder import Workspace

LIST = "SYNTHETIC.txt"
_HEADING = "# The files with these digests hold invented patients. Any other file in this folder counts as sensitive."


def declare_synthetic(export: Path) -> None:
    """Write the list of the files that are now in this folder."""
    lines = [f"{file_digest(path)}  {path.name}" for path in sorted(export.iterdir()) if path.name != LIST]
    (export / LIST).write_text("\n".join([_HEADING, *lines, ""]), encoding="utf-8")


def is_synthetic(workspace: Workspace, export: Path) -> bool:
    """Whether every file that would be read is, byte for byte, on the export's list or on the sample's."""
    try:
        paths = {file.path for file in find_reader(export).files.values()}
    except EhrError:
        return False
    listed = _listed(sample_folder()) | _listed(export)
    if not all(path.name in listed for path in paths):  # which saves hashing a large export
        return False
    return all(listed[path.name] == found for path, found in known_digests(workspace, "file-digests", paths).items())


def _listed(export: Path) -> dict[str, str]:
    """The digests on a folder's list, by file name."""
    if not (export / LIST).is_file():
        return {}
    lines = (line.partition("  ") for line in (export / LIST).read_text("utf-8", errors="replace").splitlines())
    return {name: digest for digest, _, name in lines}
