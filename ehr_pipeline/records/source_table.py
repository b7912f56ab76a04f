"""A table of an export, in CSV or Parquet and in one file or several, as a view with typed and checked values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from shutil import copyfileobj

from ehr_pipeline.files.csv_layout import bare
from ehr_pipeline.files.encodings import SavedFile
from ehr_pipeline.records import engine, values
from ehr_pipeline.records.csv_table import TRIMMED, Column, CsvTable, Table
from ehr_pipeline.records.reading import Reading
from ehr_pipeline.records.schema import PROVENANCE
from ehr_pipeline.records.tidy_rules import NOT_NEEDED
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.quoting import sql_string

_MONTHS = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_REWRITTEN = rf"-?\d+([.,]\d+)?[eE]\+\d+|{_MONTHS}-\d+|\d+-{_MONTHS}(-\d+)?|\d+/\d+/\d+|#[A-Z/0]+[!?]|#N/A|##+"
_ISO = (
    r"CASE WHEN regexp_matches({0}, '^(1[89]|[2-9]\d)\d\d(-\d\d(-\d\d([ T].*)?)?)?$') AND moment({0}) NOT NULL "
    "THEN {0} END"
)
_THOUSANDS = r"-?[1-9]\d{0,2}([,. ]\d{3})+"
_NUMBER_LIKE = r"-?\d+[.,]\d+|-?\d{1,3}([., ]\d{3})+([.,]\d+)?"


def table(name: str, needed: str, optional: str = "") -> Table:
    """Declare a table. Its needed and its optional columns are each a list of words like `header` or `header:type`."""
    columns = []
    for words, is_required in ((needed, True), (optional, False)):
        for word in words.split():
            header, _, kind = word.partition(":")
            columns.append(Column(header, (bare(header),), kind or "label", is_required))  # type: ignore[arg-type]
    return Table(name, tuple(columns))


def read_table(
    reading: Reading,
    files: list[SavedFile],
    source: Table,
    *,
    patient: str = "",
    counts_as: str = "",
    key: str = "",
    rules: Sequence[values.Rule] = (),
) -> None:
    """Make the view `source_NAME`, which has no rows if there are no files.

    Dates are text in ISO's spelling. A number column `x` is a DOUBLE, with what was no number in `x_text`.
    Each row has the columns of `schema.PROVENANCE`.
    With `patient`, the column of patients' ids, the rows of those whom no tier needs are only counted, under our
    table `counts_as` if there is one.
    With `key`, two different rows with one key are refused, as is a row that breaks a rule.
    """
    parts: list[str] = []
    for file in files:
        part = _Part(reading, file, source, f"staged_{source.name}_{len(parts)}", patient)
        part.stage()
        if counts_as:
            reading.profile.of(counts_as).leave_out(NOT_NEEDED, reading.count(f"{part.name} WHERE not_needed"))
        parts.append(part.typed_query(list(rules)))
        if key:
            part.refuse_repeated(key, " UNION ALL ".join(parts))
    reading.db.execute(f"CREATE VIEW source_{source.name} AS {' UNION ALL '.join(parts) or _no_rows(source)}")


def count_ids(reading: Reading, files: list[SavedFile], patients: Table) -> int:
    """How many patients a table has, from its first column alone. A table with none is refused."""
    key = patients.columns[0]
    read_table(reading, files, Table("ids", (key,)))
    count = reading.count(f"(SELECT DISTINCT {key.name} FROM source_ids WHERE {key.name} NOT NULL)")
    if not count:
        raise EhrError(f"{files[0]}, line 1: the header has no rows below it. Export the table again.")
    return count


def is_parquet(file: SavedFile) -> bool:
    return file.start().startswith("PAR1")


def _no_rows(source: Table) -> str:
    columns = [
        f"NULL::DOUBLE AS {column.name}, NULL::VARCHAR AS {column.name}_text"
        if column.type == "number"
        else f"NULL::VARCHAR AS {column.name}"
        for column in source.columns
    ]
    columns += [f"NULL::VARCHAR AS {name}" for name in PROVENANCE]
    return f"SELECT {', '.join(columns)} WHERE false"


def parquet_source(file: SavedFile, scratch: Path) -> str:
    """A FROM clause for a Parquet file, which is first unpacked if it is in a zip."""
    path = file.path
    if file.member:
        path = scratch / "unpacked.pq"
        with file.open() as packed, path.open("wb") as unpacked:
            copyfileobj(packed, unpacked)
    return f"read_parquet({engine.exact_path(path)}, hive_partitioning = false)"


@dataclass(frozen=True)
class _Part:
    """One file of a table, staged as text under `name`."""

    reading: Reading
    file: SavedFile
    source: Table
    name: str
    patient: str
    """The column of patients' ids, or empty if all rows are needed."""

    def stage(self) -> None:
        if is_parquet(self.file):
            self._stage_parquet()
        else:
            self._stage_csv()

    def _marked(self, rows: str) -> str:
        """The rows with a column `not_needed`. Those rows are blanked, which saves room and keeps their count."""
        if not self.patient or not self.reading.count("patients_not_needed"):
            return f"SELECT *, false AS not_needed FROM ({rows})"
        not_needed = f"({self.patient} IN (FROM patients_not_needed)) IS TRUE"
        blanked = (f"if(not_needed, NULL, {column.name}) AS {column.name}" for column in self.source.columns)
        return f"""SELECT not_needed, {", ".join(blanked)}
                   FROM (SELECT *, {not_needed} AS not_needed FROM ({rows}))"""

    def _stage_parquet(self) -> None:
        try:
            rows = parquet_source(self.file, self.reading.scratch)
            described = self.reading.db.execute(f"DESCRIBE FROM {rows}").fetchall()
            places = {bare(header): place for place, (header, *_) in enumerate(described, 1)}
            columns = []
            for column in self.source.columns:
                place = next((places[header] for header in column.headers if header in places), None)
                if place is None and column.is_required:
                    raise EhrError(f"{self.file} has no {column.name} column. Export the table again.")
                value = TRIMMED.format(f"#{place}::VARCHAR") if place else "NULL::VARCHAR"
                columns.append(f"{value} AS {column.name}")
            self.reading.stage(self.name, self._marked(f"SELECT {', '.join(columns)} FROM {rows}"))
        except engine.BadInput:
            raise EhrError(f"{self.file} is cut short or damaged. Copy or export it again.") from None

    def _stage_csv(self) -> None:
        copy = CsvTable.open(self.file, self.source, self.reading.scratch)
        out = self.reading.scratch / f"{self.name}.parquet"
        # OHDSI ships its vocabulary with tabs and no quoting, and names begin or end with a quotation mark.
        is_vocabulary = (self.source.name, copy.layout.separator) == ("concept", "\t")
        if is_vocabulary and '"concept_id"' not in self.file.start().lower():
            copy = replace(copy, layout=replace(copy.layout, quote=""))
        copy.stage(self.reading.db, out, self._marked)
        copy.warn_of_open_end()
        copy.layout.text.unlink()

    def typed_query(self, rules: list[values.Rule]) -> str:
        """A query for the needed rows with typed values. It first refuses any value that breaks a rule."""
        db, columns = self.reading.db, self.source.columns
        rows = f"{self.name}_needed"
        staged = engine.exact_path(self.reading.scratch / f"{self.name}.parquet")
        db.execute(f"""CREATE VIEW {rows} AS
                       FROM read_parquet({staged}, file_row_number = true, hive_partitioning = false)
                       WHERE NOT not_needed""")
        usual = {column.name: _ISO.format(column.name) for column in columns if column.type in ("date", "timestamp")}
        typed = values.moments(db, self, rows, usual, self.reading.order)
        states_types = any(column.name == "type" for column in columns)
        numeric = "lower(type) IS DISTINCT FROM 'text'" if states_types else "true"
        for column in columns:
            name = column.name
            present = f"CASE WHEN {name} NOT IN {values.ABSENT} THEN {name} END"
            if column.type in ("id", "code", "integer"):
                rules.append((name, f"regexp_full_match({name}, '{_REWRITTEN}')", values.REWRITTEN))
            if column.type in ("id", "code"):
                # 428.0 is a diagnosis, but no code has more than three digits before a point.
                whole = r"-?\d+\.0" if column.type == "id" else r"\d{4,}\.0"
                typed[name] = f"""CASE WHEN regexp_full_match({name}, '{whole}') THEN {name}[:-3]
                    WHEN regexp_full_match({name}, '{values.GROUPED_DIGITS}') THEN translate({name}, ', ', '')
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
        values.enforce(db, self, rows, rules)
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
        if is_parquet(self.file):
            return EhrError(f"{self.file}: {name} {(value or '')[:80]!r} {cause}")
        return CsvTable.open(self.file, self.source, self.reading.scratch).problem(name, value, cause, occurrence)
