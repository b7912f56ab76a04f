"""Which of an export's files hold which table."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from ehr_pipeline.files.encodings import SavedFile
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


@dataclass(frozen=True)
class TableFiles:
    """The files of each table that a reader uses, and the names of the format's other tables that are there."""

    tables: dict[str, list[SavedFile]]
    unread: list[str]

    @classmethod
    def among(cls, files: list[SavedFile], used: Collection[str], unused: Collection[str] = ()) -> "TableFiles":
        """Sort files into the `used` tables, and note which of the `unused` ones are there."""
        parts: dict[str, dict[str | None, SavedFile]] = defaultdict(dict)
        for file in files:
            table = table_of(file)
            if table and table in used:
                found, stem = parts[table], _stem(file)
                # A table is one file under its own name, or numbered parts. Both together would count rows twice.
                if found and (stem in found or table in found or stem == table):
                    other = found.get(stem) or next(iter(found.values()))
                    raise EhrError(f"{other} and {file} are the same table. Move one of them away.")
                found[stem] = file
        tables = {table: [opened(file) for file in found.values()] for table, found in parts.items()}
        present = {table_of(file) for file in files}
        return cls(tables, sorted(table for table in unused if table in present))

    def __getitem__(self, table: str) -> list[SavedFile]:
        return self.tables.get(table, [])

    def by_name(self) -> dict[str, SavedFile]:
        """Every file, under its table's name and its place among that table's parts."""
        return {f"{table}/{place}": file for table, files in self.tables.items() for place, file in enumerate(files)}
