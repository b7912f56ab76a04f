"""A table of an export, in CSV or Parquet and in one file or several, as a view with typed and checked values."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from ehr_pipeline.files.csv_layout import bare
from ehr_pipeline.files.encodings import SavedFile
from ehr_pipeline.records import engine, values
from ehr_pipeline.records.reading import Reading
from ehr_pipeline.records.schema import PROVENANCE
from ehr_pipeline.records.source_files import CsvSource, ParquetSource, open_source
from ehr_pipeline.records.tidy_rules import NOT_NEEDED
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.quoting import sql_string

ColumnType = Literal["id", "integer", "code", "label", "text", "number", "date", "timestamp"]
"""A label is text in which NA, as R writes it, is no value. In other text it may be someone's name."""
Rule = tuple[str, str, str]
"""A column, the condition under which its value is refused, and the cause."""

_MONTHS = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_REWRITTEN = rf"-?\d+([.,]\d+)?[eE]\+\d+|{_MONTHS}-\d+|\d+-{_MONTHS}(-\d+)?|\d+/\d+/\d+|#[A-Z/0]+[!?]|#N/A|##+"
_REWRITTEN_CAUSE = (
    "is a code that a spreadsheet rewrote as a number or a date, so its digits are lost. "
    "Use the original export, or open the column as text."
)
_GROUPED_DIGITS = r"-?[1-9]\d{0,2}([, ]\d{3})+"
_THOUSANDS = r"-?[1-9]\d{0,2}([,. ]\d{3})+"
_NUMBER_LIKE = r"-?\d+[.,]\d+|-?\d{1,3}([., ]\d{3})+([.,]\d+)?"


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
    rules: tuple[Rule, ...] = ()
    """The values that are refused, beyond those that no column of their type may have."""


def table(name: str, needed: str, optional: str = "", *rules: Rule) -> Table:
    """Declare a table. Its needed and its optional columns are each a list of words like `header` or `header:type`."""
    columns = []
    for words, is_required in ((needed, True), (optional, False)):
        for word in words.split():
            header, _, kind = word.partition(":")
            columns.append(Column(header, (bare(header),), kind or "label", is_required))  # type: ignore[arg-type]
    return Table(name, tuple(columns), rules)


def read_table(
    reading: Reading, files: list[SavedFile], source: Table, *, patient: str = "", counts_as: str = "", key: str = ""
) -> None:
    """Make the view `source_NAME`, which has no rows if there are no files.

    Dates are text in ISO's spelling. A number column `x` is a DOUBLE, with what was no number in `x_text`.
    Each row has the columns of `schema.PROVENANCE`.
    With `patient`, the column of patients' ids, the rows of those whom no tier needs are only counted, under our
    table `counts_as` if there is one.
    With `key`, two different rows with one key are refused.
    """
    parts: list[str] = []
    for file in files:
        part = _Part(reading, file, source, f"staged_{source.name}_{len(parts)}")
        part.stage(patient)
        if counts_as:
            reading.profile.of(counts_as).leave_out(NOT_NEEDED, reading.count(f"{part.name} WHERE not_needed"))
        parts.append(part.typed_query())
        if key:
            part.refuse_repeated(key, " UNION ALL ".join(parts))
    reading.db.execute(f"CREATE VIEW source_{source.name} AS {' UNION ALL '.join(parts) or _no_rows(source)}")


def headers_of(file: SavedFile, expected: Collection[str]) -> list[str]:
    """A file's headers as `bare` spells them, from its beginning alone."""
    with TemporaryDirectory(prefix="ehr-reading-") as scratch:
        return open_source(file, expected, Path(scratch), only_start=True).headers


def _no_rows(source: Table) -> str:
    columns = [
        f"NULL::DOUBLE AS {column.name}, NULL::VARCHAR AS {column.name}_text"
        if column.type == "number"
        else f"NULL::VARCHAR AS {column.name}"
        for column in source.columns
    ]
    columns += [f"NULL::VARCHAR AS {name}" for name in PROVENANCE]
    return f"SELECT {', '.join(columns)} WHERE false"


@dataclass(frozen=True)
class _Part:
    """One file of a table, staged as text under `name`."""

    reading: Reading
    file: SavedFile
    source: Table
    name: str

    def stage(self, patient: str) -> None:
        """Stage the rows with a column `not_needed`. Those rows are blanked, which saves room and keeps their count."""
        opened, places = self._open()
        names = [column.name for column in self.source.columns]
        trimmed = {name: f"trim(c{place}, ' \t\n')" for name, place in places.items()}
        fields = ", ".join(f"{trimmed.get(name, 'NULL::VARCHAR')} AS {name}" for name in names)
        kept = ", ".join(f"CASE WHEN {name} <> '' AND NOT not_needed THEN {name} END AS {name}" for name in names)
        # A join would shuffle the rows, whose order is their provenance.
        not_needed = f"try_cast({patient} AS id_not_needed) NOT NULL" if patient else "false"
        query = f"""SELECT not_needed, {kept} FROM (
                        SELECT *, {not_needed} AS not_needed FROM (SELECT {fields} FROM ({opened.rows()})))"""
        opened.save(self.reading.db, query, self.reading.scratch / f"{self.name}.parquet")

    def _open(self) -> tuple[CsvSource | ParquetSource, dict[str, int]]:
        """The file, and the place of each column that it has. A missing or doubled column is refused."""
        expected = [header for column in self.source.columns for header in column.headers]
        opened, places = open_source(self.file, expected, self.reading.scratch), {}
        for column in self.source.columns:
            if header := next((header for header in column.headers if header in opened.headers), None):
                if opened.headers.count(header) > 1:
                    raise opened.bad_header(f"two columns are named {header}. Delete one.")
                places[column.name] = opened.headers.index(header)
            elif column.is_required:
                raise opened.bad_header(
                    f"the header has no {column.headers[0]} column. Restore it, or export the table again."
                )
        return opened, places

    def typed_query(self) -> str:
        """A query for the needed rows with typed values. It first refuses any value that breaks a rule."""
        db, columns, rules = self.reading.db, self.source.columns, list(self.source.rules)
        rows = f"{self.name}_needed"
        staged = engine.exact_path(self.reading.scratch / f"{self.name}.parquet")
        db.execute(f"""CREATE VIEW {rows} AS
                       FROM read_parquet({staged}, file_row_number = true, hive_partitioning = false)
                       WHERE NOT not_needed""")
        dates = [column.name for column in columns if column.type in ("date", "timestamp")]
        typed = values.moments(db, self.problem, rows, dates, self.reading.order)
        states_types = any(column.name == "type" for column in columns)
        numeric = "lower(type) IS DISTINCT FROM 'text'" if states_types else "true"
        for column in columns:
            name = column.name
            present = f"CASE WHEN {name} NOT IN {values.ABSENT} THEN {name} END"
            if column.type in ("id", "code", "integer"):
                rules.append((name, f"regexp_full_match({name}, '{_REWRITTEN}')", _REWRITTEN_CAUSE))
            if column.type in ("id", "code"):
                # 428.0 is a diagnosis, but no code has more than three digits before a point.
                whole = r"-?\d+\.0" if column.type == "id" else r"\d{4,}\.0"
                typed[name] = f"""CASE WHEN regexp_full_match({name}, '{whole}') THEN {name}[:-3]
                    WHEN regexp_full_match({name}, '{_GROUPED_DIGITS}') THEN translate({name}, ', ', '')
                    ELSE {present} END"""
            elif column.type == "integer":
                typed[name] = rf"""CASE WHEN regexp_full_match({name}, '-?\d+') THEN {name}
                    WHEN regexp_full_match({name}, '-?\d+[.,]00?') THEN regexp_extract({name}, '-?\d+')
                    WHEN regexp_full_match({name}, '{_THOUSANDS}') THEN translate({name}, ',. ', '') END"""
                unread = f"({typed[name]}) IS NULL AND {name} NOT IN {values.ABSENT}"
                rules.append((name, unread, "is not a whole number. Write it like 1950, or delete the row."))
            elif column.type == "number":
                read = values.number(db, rows, name, numeric)
                typed[name] = f"CASE WHEN {numeric} AND isfinite({read}) AND NOT contains({name}, '_') THEN {read} END"
                # "None" and "-" can be what a test found.
                text = f"CASE WHEN {name} IN ('None', '-') THEN {name} ELSE {present} END"
                typed[f"{name}_text"] = f"CASE WHEN ({typed[name]}) IS NULL THEN {text} END"
                number_like = f"regexp_full_match({values.in_ascii_digits(name)}, '{_NUMBER_LIKE}')"
                unclear = f"{numeric} AND ({read}) IS NULL AND {number_like}"
                rules.append((name, unclear, "is not a number that can be read one way only. Write it like 1234.5."))
            elif column.type == "label":
                typed[name] = f"CASE WHEN {name} NOT IN ('NULL', '\\N', 'NA') THEN {name} END"
            elif column.type == "text":
                typed[name] = f"CASE WHEN {name} NOT IN ('NULL', '\\N') THEN {name} END"
        for name, broken, cause in rules:
            if found := db.execute(f"SELECT {name} FROM {rows} WHERE {broken} LIMIT 1").fetchall():
                raise self.problem(name, found[0][0], cause)
        typed["source_file"] = sql_string(self.file.name_in(self.reading.export))
        typed["source_row"] = "(file_row_number + 1)::VARCHAR"
        return f"SELECT {', '.join(f'{sql} AS {name}' for name, sql in typed.items())} FROM {rows}"

    def refuse_repeated(self, key: str, rows: str) -> None:
        """Refuse two different rows of the query `rows` that have the same value in the column `key`."""
        distinct = f"SELECT DISTINCT * EXCLUDE ({', '.join(PROVENANCE)}) FROM ({rows})"
        twice = f"SELECT {key} FROM ({distinct}) WHERE {key} NOT NULL GROUP BY 1 HAVING count(*) > 1"
        if found := self.reading.db.execute(f"{twice} LIMIT 1").fetchall():
            raise self.problem(key, found[0][0], "is also the id of an earlier, different row. Delete one.", 2)

    def problem(self, name: str, value: str | None, cause: str, occurrence: int = 1) -> EhrError:
        """The error for a bad value of a column, which says where it stands."""
        opened, places = self._open()
        return opened.bad_value(places.get(name, 0), value, cause, occurrence)
