"""One file of an export's table, in CSV or Parquet: its headers, its rows as text, and where a bad value stands."""

import logging
from collections.abc import Collection
from dataclasses import replace
from itertools import islice
from pathlib import Path
from shutil import copyfileobj

from ehr_pipeline.files.csv_layout import SEPARATORS, CsvLayout, bare
from ehr_pipeline.files.encodings import MB, SavedFile, ends_with_line_break
from ehr_pipeline.records import engine
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.quoting import sql_string

LARGEST = 50_000 * MB
"""The largest CSV that is read. For scale, twelve million observations take about 2,500 MB."""
_REJECTS_KEPT = 10_000
_IF_FILLED = r"WHEN regexp_matches({}, '[^ \t\n]') THEN true".format


def open_source(
    file: SavedFile, expected: Collection[str], scratch: Path, *, only_start: bool = False
) -> "CsvSource | ParquetSource":
    """Open a file whose header has some of the `expected` names. A working copy of it may be made in `scratch`."""
    if file.start().startswith("PAR1"):
        return ParquetSource(file, scratch / "unpacked.pq")
    layout = CsvLayout.open(file, expected, scratch / "table.csv", LARGEST, only_start=only_start)
    # OHDSI ships its vocabulary with tabs and no quoting, and names begin or end with a quotation mark.
    is_unquoted = "CONCEPTNAME" in expected and layout.separator == "\t" and '"concept_id"' not in file.start().lower()
    return CsvSource(replace(layout, quote="") if is_unquoted else layout)


class CsvSource:
    def __init__(self, layout: CsvLayout) -> None:
        self._layout = layout
        self.headers = [bare(header) for header in layout.headers]

    def rows(self) -> str:
        """A query for the rows that are not empty, with the fields as text under the names `c0`, `c1` and so on."""
        layout, names = self._layout, [f"c{place}" for place in range(len(self.headers))]
        return f"""
            FROM read_csv(
                {engine.exact_path(layout.text)}, columns = {dict.fromkeys(names, "VARCHAR")}, auto_detect = false,
                header = false, skip = {layout.header_line}, delim = {sql_string(layout.separator)},
                quote = '{layout.quote}', escape = '{layout.quote}', hive_partitioning = false,
                store_rejects = true, rejects_limit = {_REJECTS_KEPT})
            WHERE CASE {" ".join(map(_IF_FILLED, names))} END"""

    def save(self, db: engine.Connection, query: str, out: Path) -> None:
        """Write a query of `rows` to Parquet, and refuse a row of the wrong shape."""
        layout = self._layout
        engine.save(db, query, out)
        rejects = db.execute("SELECT line, csv_line, error_message FROM reject_errors ORDER BY line").fetchall()
        db.execute("DROP TABLE reject_errors; DROP TABLE reject_scans")
        damaged = [(line, fault) for line, row, fault in rejects if row.strip(SEPARATORS + ' \n"')]
        if damaged or len(rejects) >= _REJECTS_KEPT:
            for _ in layout.rows():  # DuckDB counts rows, not lines, so this raises at a more exact place
                pass
        if damaged:
            raise layout.misshapen(damaged[0][0], f"the row cannot be read ({damaged[0][1].rstrip('.')})")
        if not ends_with_line_break(layout.text):  # which is the only sign of a cut inside a row's last field
            logging.getLogger(__name__).warning(
                "%s does not end with a line break. Check that it is not cut short.", layout.file
            )
        layout.text.unlink()

    def bad_header(self, cause: str) -> EhrError:
        return self._layout.problem(self._layout.header_line, cause)

    def bad_value(self, place: int, value: str | None, cause: str, occurrence: int) -> EhrError:
        """Rows are read without line numbers, so the value's line is looked up only now."""
        lines = (line for line, row in self._layout.rows() if row[place] == (value or "").strip())
        line = next(islice(lines, occurrence - 1, None), self._layout.header_line)
        shown = f" {value[:80]!r}" if value else ""
        return self._layout.problem(line, f"{self.headers[place]}{shown} {cause}")


class ParquetSource:
    """Has the methods of `CsvSource`. A file in a zip is unpacked to `copy`."""

    def __init__(self, file: SavedFile, copy: Path) -> None:
        self._file = file
        self._damaged = EhrError(f"{file} is cut short or damaged. Copy or export it again.")
        if file.member:
            with file.open() as packed, copy.open("wb") as unpacked:
                copyfileobj(packed, unpacked)
        self._table = engine.parquet(copy if file.member else file.path)
        try:
            with engine.connect() as db:
                self._names = list(engine.columns(db, f"FROM {self._table}"))
        except engine.BadInput:
            raise self._damaged from None
        self.headers = [bare(name) for name in self._names]

    def rows(self) -> str:
        fields = (f"#{place + 1}::VARCHAR AS c{place}" for place in range(len(self.headers)))
        return f"SELECT {', '.join(fields)} FROM {self._table}"

    def save(self, db: engine.Connection, query: str, out: Path) -> None:
        try:
            engine.save(db, query, out)
        except engine.BadInput:
            raise self._damaged from None

    def bad_header(self, cause: str) -> EhrError:
        return EhrError(f"{self._file}: {cause}")

    def bad_value(self, place: int, value: str | None, cause: str, occurrence: int) -> EhrError:
        return EhrError(f"{self._file}: {self._names[place]} {(value or '')[:80]!r} {cause}")
