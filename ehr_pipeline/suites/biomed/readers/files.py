"""Find the publishers' files anywhere under a folder, and detect the layout of each."""

import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ehr_pipeline.files.csv_layout import HEADER_WITHIN, bare, separator_of
from ehr_pipeline.files.encodings import SavedFile, zip_members
from ehr_pipeline.suites.biomed.readers.layouts import API_PAGE, LAYOUTS, FileLayout
from ehr_pipeline.workspace.errors import EhrError

_TEXT = re.compile(r"[^.].*\.(csv|tsv|txt|json|gmt|gaf|obo)(\.gz)?", re.IGNORECASE)
_NOT_DATA = re.compile(r"\..*|SHA256SUMS|.*\.validator")
"""Hidden files, and those in which the download keeps its own records."""
_MOST_NAMED = 40


@dataclass(frozen=True)
class Found:
    """A publisher's file. One that is not a table has no `fields`."""

    file: SavedFile
    layout: FileLayout
    separator: str = "\t"
    fields: tuple[str, ...] = ()
    """The header as it is written or, where there is none, the widest of the first rows."""
    lines_above: int = 0
    """The number of lines of comments or titles above the table."""

    @property
    def name(self) -> str:
        return _name(self.file)

    @property
    def columns(self) -> list[str]:
        """The column names that the layout's queries use."""
        if self.layout.unnamed:
            return [f"C{number}" for number in range(len(self.fields))]
        names = [bare(field) for field in self.fields]
        return [name if name and names.count(name) == 1 else f"X{number}" for number, name in enumerate(names)]


def find(folder: Path) -> list[Found]:
    """Each file under the folder that is in a publisher's layout."""
    if not folder.is_dir():
        raise EhrError(f"There is no folder {folder}. Run `ehr knowledge download`, or give --sources your own.")
    recognised = [_recognise(file) for file in _files_under(folder) if _TEXT.fullmatch(_name(file))]
    found = [each for each in recognised if each]
    if not found:
        remedy = unrecognised(folder, found) or "docs/questions.md lists those that are read."
        raise EhrError(f"{folder} holds none of the publishers' files. {remedy}")
    return found


def unrecognised(folder: Path, found: list[Found]) -> str | None:
    """A note that names the other files under the folder, if there are any. Those that look like data come first."""
    known = {each.file for each in found}
    others = [file for file in _files_under(folder) if file not in known and not _NOT_DATA.fullmatch(_name(file))]
    if not others:
        return None
    others.sort(key=lambda file: not _TEXT.fullmatch(_name(file)))
    names = ", ".join(str(Path(str(file)).relative_to(folder)) for file in others[:_MOST_NAMED])
    if len(others) > _MOST_NAMED:
        names += f" and {len(others) - _MOST_NAMED:,} more"
    return f"Not recognised, and so not read: {names}. docs/questions.md lists the files that are read."


def _files_under(folder: Path) -> list[SavedFile]:
    files: list[SavedFile] = []
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        if path.suffix.lower() == ".zip" and not path.name.startswith("."):
            files += [SavedFile(path, name) for name in zip_members(path)]
        else:
            files.append(SavedFile(path))
    return files


def _name(file: SavedFile) -> str:
    return PurePosixPath(str(file)).name


def _recognise(file: SavedFile) -> Found | None:
    """Match the file's name and first lines against the layouts. Return the first match, or None."""
    start = file.start().replace("\0", "").lstrip("\ufffd")  # what UTF-16 leaves when it is read as UTF-8
    if ".json" in _name(file).lower():
        return Found(file, API_PAGE) if '"protocolSection"' in start else None
    lines = re.split(r"\r\n?|\n", start)[:HEADER_WITHIN]
    layouts = [layout for layout in LAYOUTS if re.search(layout.name, _name(file), re.IGNORECASE)]
    for number, line in enumerate(lines):
        separator = separator_of(line) or " "
        fields = tuple(line.split(separator))
        columns = set(map(bare, fields))
        for layout in layouts:
            if layout.unnamed:
                return _without_header(file, layout, lines)
            if not layout.header:
                return Found(file, layout)
            if columns.issuperset(layout.header.upper().split()):
                return Found(file, layout, separator, fields, number)
    return None


def _without_header(file: SavedFile, layout: FileLayout, lines: list[str]) -> Found:
    """A file whose table has no header. It starts at the first line that is no comment and holds two values."""
    rows = {number: line.split("\t") for number, line in enumerate(lines) if not line.startswith("#")}
    rows = {number: fields for number, fields in rows.items() if len(list(filter(str.strip, fields))) > 1}
    if not rows:
        raise EhrError(f"{file} has no rows of values with tabs between them. Download it again, or move it away.")
    widest = max(rows.values(), key=len)
    return Found(file, layout, "\t", tuple(widest), min(rows))
