"""One CSV file as people save it: where its header is, what separates its fields, and on which line a value stands."""

import csv
import gzip
import io
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Self

import charset_normalizer

from ehr_pipeline.errors import EhrError
from ehr_pipeline.records import engine
from ehr_pipeline.records.export import TableFile
from ehr_pipeline.records.schema import Column, Table

SEPARATORS = ",;\t|"
HEADER_WITHIN = 50
"""The header must stand in this many lines from the top."""


@dataclass(frozen=True)
class Sheet:
    file: TableFile
    table: Table
    text: Path
    """A working copy in plain UTF-8, which DuckDB can read in parallel."""
    separator: str
    header_line: int
    headers: list[str]

    @classmethod
    def open(cls, file: TableFile, table: Table, scratch: Path) -> Self:
        text = scratch / f"{table.name}.csv"
        _copy_as_text(file, text)
        known = {header for column in table.columns for header in column.headers}
        with text.open(encoding="utf-8") as stream:
            top = list(islice(iter(lambda: stream.readline(100_000), ""), HEADER_WITHIN))
        readings = [
            (separator, number, [name.strip().upper() for name in next(csv.reader([line], delimiter=separator), [])])
            for number, line in enumerate(top, 1)
            for separator in SEPARATORS
        ]
        best = max(readings, key=lambda reading: len(known.intersection(reading[2])), default=(",", 1, []))
        sheet = cls(file, table, text, *best)
        for column in table.columns:
            if column.need != "nothing" and sheet.position(column) is None:
                raise EhrError(
                    f"{file}, line {sheet.header_line}: the header has no {column.headers[0]} column. "
                    "Restore it, or export the table again."
                )
        return sheet

    def position(self, column: Column) -> int | None:
        header = next((header for header in column.headers if header in self.headers), None)
        if header and self.headers.count(header) > 1:
            raise EhrError(f"{self.file}, line {self.header_line}: two columns are named {header}. Delete one.")
        return self.headers.index(header) if header else None

    def stage(self, db: engine.Connection, out: Path) -> None:
        """Write the table's columns as trimmed text, without the empty rows, and refuse a row of the wrong shape."""
        fields = ", ".join(f"c{position}: 'VARCHAR'" for position in range(len(self.headers)))
        chosen = {column.name: self.position(column) for column in self.table.columns}
        columns = ", ".join(
            f"{'NULL::VARCHAR' if position is None else _TRIMMED.format(f'c{position}')} AS {name}"
            for name, position in chosen.items()
        )
        engine.save(
            db,
            f"""FROM (SELECT {columns} FROM read_csv(
                    {engine.exact_path(self.text)}, columns = {{{fields}}}, auto_detect = false, header = false,
                    skip = {self.header_line}, delim = {engine.literal(self.separator)}, quote = '"', escape = '"',
                    hive_partitioning = false, store_rejects = true, rejects_limit = 100000))
                WHERE coalesce({", ".join(chosen)}) IS NOT NULL""",
            out,
        )
        rejects = db.execute("SELECT line, csv_line FROM reject_errors ORDER BY line").fetchall()
        db.execute("DROP TABLE reject_errors; DROP TABLE reject_scans")
        if damaged := [line for line, row in rejects if row.strip(SEPARATORS + ' \n"')]:
            shapes = (line for line, row in self._rows() if len(row) != len(self.headers) and "".join(row).strip())
            raise EhrError(
                f"{self.file}, line {next(shapes, damaged[0])}: the row does not have the header's "
                f"{len(self.headers)} fields. The file is cut short, or a quote or a separator is out of place: "
                "mend the row, or export the table again."
            )

    def problem(self, name: str, value: str | None, cause: str, occurrence: int = 1) -> EhrError:
        """The error for a bad value. Rows are read without line numbers, so the line is looked up only now."""
        column = next(column for column in self.table.columns if column.name == name)
        position = self.position(column) or 0
        lines = (
            line
            for line, row in self._rows()
            if "".join(row).strip() and len(row) > position and row[position].strip(_BLANKS) == (value or "")
        )
        line = next(islice(lines, occurrence - 1, None), self.header_line)
        shown = f" {value[:80]!r}" if value else ""
        return EhrError(f"{self.file}, line {line}: {self.headers[position]}{shown} {cause}")

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        with self.text.open(encoding="utf-8") as stream:
            reader = csv.reader(islice(stream, self.header_line, None), delimiter=self.separator)
            start = 1
            try:
                for row in reader:
                    yield self.header_line + start, row
                    start = reader.line_num + 1
            except csv.Error as error:
                raise EhrError(f"{self.file}, line {self.header_line + start}: {error}. Close its quote.") from None


_BLANKS = " \t\u00a0"
_TRIMMED = f"nullif(trim({{}}, '{_BLANKS}'), '')"


def _copy_as_text(file: TableFile, out: Path) -> None:
    try:
        with file.open() as stream:
            head = stream.read(1 << 20) + stream.readline(1 << 20)
        # Whole lines and whole 16-bit units, so that the cut cannot be taken for another encoding.
        head = head[: len(head) // 2 * 2] if len(head) >= 1 << 20 else head
        match = charset_normalizer.from_bytes(head, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
        encoding = (match.encoding if match else "utf_8").replace("utf_8", "utf_8_sig")
        with file.open() as stream, out.open("w", encoding="utf-8", newline="\n") as copy:
            shutil.copyfileobj(io.TextIOWrapper(stream, encoding), copy, 1 << 20)
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        raise EhrError(f"{file} is cut short or damaged ({error}). Copy or export it again.") from None
    except UnicodeError as error:
        raise EhrError(f"{file} is not text in one encoding ({error}). Save it as CSV UTF-8.") from None
