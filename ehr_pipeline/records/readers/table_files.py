"""Which of an export's files hold which table, and what the readers of tables have in common."""

import re
from collections import defaultdict
from collections.abc import Collection
from typing import Any

from ehr_pipeline.files.encodings import SavedFile
from ehr_pipeline.records.reading import Reading
from ehr_pipeline.records.source_table import Table, read_table
from ehr_pipeline.workspace.errors import EhrError

_TABLE_FILE = re.compile(r"(.+?)(\.(csv|tsv|txt)(\.gz|\.zip)?|(\.(snappy|zstd|gz))?\.(parquet|pq))")
_PART_NUMBER = re.compile(r"[._-](part[._-]?)?\d+$")
_PART_OF_FOLDER = re.compile(r"(part|data)[._-]?\d.*|\d+")


def table_of(file: SavedFile) -> str | None:
    """The table that a file is named for: `person.csv.gz`, `PERSON_001.csv` or `person/part-0.parquet`."""
    stem = _stem(file)
    if stem is None:
        return None
    if _PART_OF_FOLDER.fullmatch(stem):
        return file.name.parent.name.lower().removesuffix(".parquet")
    return _PART_NUMBER.sub("", stem)


def folder_of(file: SavedFile) -> str:
    """The folder in which the file's table lies."""
    if _PART_OF_FOLDER.fullmatch(_stem(file) or ""):
        return str(file.name.parent.parent)
    return str(file.name.parent)


def _stem(file: SavedFile) -> str | None:
    match = _TABLE_FILE.fullmatch(file.name.name.lower())
    return match[1] if match else None


def opened(file: SavedFile) -> SavedFile:
    """The file itself or, for a zip of one table, the file in it."""
    return file if file.member else SavedFile.at(file.path)


class TableReader:
    """The base of each `Reader` whose format is a set of tables."""

    def __init__(self, files: list[SavedFile], sources: list[Table], unused: Collection[str]) -> None:
        """`sources` are the tables that are read, the patients first. `unused` names the format's other tables."""
        self.sources = {source.name: source for source in sources}
        parts: dict[str, dict[str | None, SavedFile]] = defaultdict(dict)
        for file in files:
            if (table := table_of(file)) and table in self.sources:
                found, stem = parts[table], _stem(file)
                # A table is one file under its own name, or numbered parts. Both together would count rows twice.
                if found and (stem in found or table in found or stem == table):
                    other = found.get(stem) or next(iter(found.values()))
                    raise EhrError(f"{other} and {file} are the same table. Move one of them away.")
                found[stem] = file
        self.parts = {table: [opened(file) for file in found.values()] for table, found in parts.items()}
        self.files = {f"{table}/{at}": file for table, found in self.parts.items() for at, file in enumerate(found)}
        self._unread = sorted({table_of(file) or "" for file in files}.intersection(unused))

    def count_patients(self, reading: Reading) -> int:
        """Count them by their table's first column alone. A table with none is refused."""
        patients = next(iter(self.sources.values()))
        files, key = self.parts[patients.name], patients.columns[0]
        read_table(reading, files, Table("ids", (key,)))
        count = reading.count(f"(SELECT DISTINCT {key.name} FROM source_ids WHERE {key.name} NOT NULL)")
        if not count:
            raise EhrError(f"{files[0]}, line 1: the header has no rows below it. Export the table again.")
        return count

    def start(self, reading: Reading) -> None:
        """Refuse an export with no patients, and note the tables that are not read."""
        self.count_patients(reading)
        reading.profile.unread = self._unread

    def read(self, reading: Reading, table: str, **options: Any) -> None:
        """Make the view `source_TABLE`, with the options of `read_table`."""
        read_table(reading, self.parts.get(table, []), self.sources[table], **options)
