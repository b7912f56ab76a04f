"""One table of an export: which of a file's columns are its own, and on which line a bad value stands."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal, Self

from ehr_pipeline.files.csv_layout import SEPARATORS, CsvLayout, bare
from ehr_pipeline.files.encodings import MB, SavedFile, ends_with_line_break
from ehr_pipeline.records import engine
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.quoting import sql_string

LARGEST = 50_000 * MB
"""The largest CSV that is read. For scale, twelve million observations take about 2,500 MB."""
_REJECTS_KEPT = 10_000
TRIMMED = "nullif(trim({}, ' \t\n'), '')"
"""SQL for a field without the space around it, which is NULL if nothing is left."""

ColumnType = Literal["id", "integer", "code", "label", "text", "number", "date", "timestamp"]
"""A label is text in which NA, as R writes it, is no value. In other text it may be someone's name."""


@dataclass(frozen=True)
class Column:
    """A column that a reader takes from an export, under our name for it."""

    name: str
    headers: tuple[str, ...]
    """The headers that the column may have, the preferred one first, as `bare` spells them."""
    type: ColumnType = "text"
    is_required: bool = False
    """Whether a file without this column is refused."""


@dataclass(frozen=True)
class Table:
    """The columns that a reader takes from one table of an export."""

    name: str
    columns: tuple[Column, ...]


@dataclass(frozen=True)
class CsvTable:
    """A CSV file, opened as one table of an export."""

    layout: CsvLayout
    table: Table
    headers: list[str]
    """The file's headers, as `bare` spells them."""

    @classmethod
    def open(cls, file: SavedFile, table: Table, scratch: Path) -> Self:
        """Make a working copy of the file in `scratch`, and refuse it if its header lacks a needed column."""
        known = [header for column in table.columns for header in column.headers]
        layout = CsvLayout.open(file, known, scratch / f"{table.name}.csv", LARGEST)
        opened = cls(layout, table, [bare(header) for header in layout.headers])
        for column in table.columns:
            if column.is_required and opened.position(column) is None:
                raise layout.problem(
                    layout.header_line,
                    f"the header has no {column.headers[0]} column. Restore it, or export the table again.",
                )
        return opened

    def position(self, column: Column) -> int | None:
        """The column's place in the file, counted from 0, or None if the file lacks it."""
        header = next((header for header in column.headers if header in self.headers), None)
        if header and self.headers.count(header) > 1:
            raise self.layout.problem(self.layout.header_line, f"two columns are named {header}. Delete one.")
        return self.headers.index(header) if header else None

    def _query(self) -> str:
        """A query for the table's columns as trimmed text, without the empty rows."""
        layout = self.layout
        fields = ", ".join(f"c{position}: 'VARCHAR'" for position in range(len(self.headers)))
        chosen = {column.name: self.position(column) for column in self.table.columns}
        columns = ", ".join(
            f"{'NULL::VARCHAR' if position is None else TRIMMED.format(f'c{position}')} AS {name}"
            for name, position in chosen.items()
        )
        filled = ", ".join(TRIMMED.format(f"c{position}") for position in range(len(self.headers)))
        return f"""
            SELECT {columns} FROM read_csv(
                {engine.exact_path(layout.text)}, columns = {{{fields}}}, auto_detect = false, header = false,
                skip = {layout.header_line}, delim = {sql_string(layout.separator)},
                quote = '{layout.quote}', escape = '{layout.quote}', hive_partitioning = false,
                store_rejects = true, rejects_limit = {_REJECTS_KEPT})
            WHERE coalesce({filled}) IS NOT NULL"""

    def stage(self, db: engine.Connection, out: Path, adapt: Callable[[str], str]) -> None:
        """Write the rows to Parquet in order, as `adapt` changes their query, and refuse a row of the wrong shape."""
        layout = self.layout
        engine.save(db, adapt(self._query()), out)
        rejects = db.execute("SELECT line, csv_line, error_message FROM reject_errors ORDER BY line").fetchall()
        db.execute("DROP TABLE reject_errors; DROP TABLE reject_scans")
        damaged = [(line, fault) for line, row, fault in rejects if row.strip(SEPARATORS + ' \n"')]
        if damaged or len(rejects) >= _REJECTS_KEPT:
            # DuckDB counts rows, not lines, so reading them here finds the place more exactly.
            layout.check_rows()
        if damaged:
            raise layout.misshapen(damaged[0][0], f"the row cannot be read ({damaged[0][1].rstrip('.')})")

    def warn_of_open_end(self) -> None:
        """Warn if the last line has no line break, which is the only sign of a cut inside a row's last field."""
        if not ends_with_line_break(self.layout.text):
            logging.getLogger(__name__).warning(
                "%s does not end with a line break. Check that it is not cut short.", self.layout.file
            )

    def problem(self, name: str, value: str | None, cause: str, occurrence: int = 1) -> EhrError:
        """The error for a bad value. Rows are read without line numbers, so the line is looked up only now."""
        column = next(column for column in self.table.columns if column.name == name)
        position = self.position(column) or 0
        lines = (line for line, row in self.layout.rows() if row[position] == (value or "").strip())
        line = next(islice(lines, occurrence - 1, None), self.layout.header_line)
        shown = f" {value[:80]!r}" if value else ""
        return self.layout.problem(line, f"{self.headers[position]}{shown} {cause}")
