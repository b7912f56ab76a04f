"""An export of any format as our typed tables, in a store of Parquet files."""

import json
from dataclasses import asdict, dataclass
from datetime import date
from pathlib import Path
from typing import Self

from pydantic import TypeAdapter

from ehr_pipeline.records.export import LABEL, export_digest
from ehr_pipeline.records.profile import Profile
from ehr_pipeline.records.readers.formats import find_reader
from ehr_pipeline.records.readers.reader import Format, Reader
from ehr_pipeline.records.reading import ALWAYS_READ, Reading, start_reading
from ehr_pipeline.records.schema import CODED_TABLES, FACTS
from ehr_pipeline.records.values import DateOrder
from ehr_pipeline.workspace import keys
from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.folder import Workspace
from ehr_pipeline.workspace.migrations.stores import upgraded_records


@dataclass(frozen=True)
class Records:
    """A folder with a Parquet file for each table of `schema.COLUMNS`."""

    folder: Path
    as_of: date
    """The data's "now". Where dates are shifted it means nothing, and each patient has an `as_of` of their own."""
    rows: dict[str, int]
    format: Format
    shifted_dates: bool
    patients: int
    """How many patients the whole export has, though only those of the largest tier may have been read."""
    profile: Profile

    @classmethod
    def open(cls, folder: Path) -> Self:
        saved = json.loads((folder / "records.json").read_bytes())
        return TypeAdapter(cls).validate_python(upgraded_records(saved) | {"folder": folder})


def records_key(
    workspace: Workspace,
    export: Path,
    order: DateOrder | None = None,
    largest: int | None = None,
    time_zone: str | None = None,
) -> str:
    """The key of the store that `ingest` makes from the same arguments."""
    reader = find_reader(export)
    names = [file.name_in(export) for file in reader.files.values()]  # which each row's provenance holds
    files = digest(export_digest(workspace, reader.files), names)
    return keys.records(files, order, _label(export), _most_patients(largest), time_zone)


def ingest(
    workspace: Workspace,
    export: Path,
    order: DateOrder | None = None,
    largest: int | None = None,
    time_zone: str | None = None,
) -> Records:
    """Read the export, unless that has been done. With `largest`, only what a tier of that size needs is read."""

    def build(out: Path) -> None:
        reader = find_reader(export)
        with start_reading(export, out, order, _most_patients(largest), time_zone) as reading:
            reader.write_tables(reading)
            facts = _facts(reader, reading)
        (out / "records.json").write_text(json.dumps(facts), encoding="utf-8")
        if label := _label(export):
            (out / LABEL).write_text(label, encoding="utf-8")

    return Records.open(workspace.store("records", records_key(workspace, export, order, largest, time_zone), build))


def _most_patients(largest: int | None) -> int | None:
    """How many patients' records must be read, or None for all of them."""
    return None if largest is None else max(largest, ALWAYS_READ)


def _label(export: Path) -> str | None:
    return (export / LABEL).read_text(encoding="utf-8-sig", errors="replace") if (export / LABEL).is_file() else None


def _facts(reader: Reader, reading: Reading) -> dict[str, object]:
    """What `records.json` says of the tables that have just been written."""
    db, profile = reading.db, reading.profile
    rows = {table: reading.count(table) for table in FACTS}
    profile.tables = {table: profile.of(table) for table in rows}
    for table, counts in profile.tables.items():
        counts.kept = rows[table]
    profile.missing = [table for table, counts in profile.tables.items() if not counts.read]
    for table in CODED_TABLES:
        counted = db.execute(f"SELECT code_system, count(*) FROM {table} GROUP BY 1 ORDER BY 1").fetchall()
        profile.code_systems[table] = dict(counted)
    first_patients = f"FROM patients ORDER BY md5(id), id LIMIT {ALWAYS_READ}"
    [(as_of,)] = db.execute(f"SELECT max(as_of) FROM ({first_patients})").fetchall()
    return {
        "as_of": as_of.isoformat(),
        "rows": rows,
        "format": reader.format,
        "shifted_dates": reading.shifted_dates,
        "patients": reading.count("everyone"),
        "profile": asdict(profile),
    }
