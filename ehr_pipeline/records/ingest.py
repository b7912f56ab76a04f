"""A Synthea export as typed Parquet, with ids made from content and every reference checked."""

import json
import shutil
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Self

from ehr_pipeline import keys
from ehr_pipeline.files.encodings import SavedFile
from ehr_pipeline.records import engine
from ehr_pipeline.records.csv_table import CsvTable
from ehr_pipeline.records.export import LABEL, export_digest, find_tables
from ehr_pipeline.records.schema import CODED_TABLES, TABLES
from ehr_pipeline.records.values import DateOrder, typed_query
from ehr_pipeline.workspace import Workspace

_ID_PREFIXES = {
    "conditions": "con",
    "medications": "med",
    "observations": "obs",
    "procedures": "pro",
    "allergies": "alg",
}


@dataclass(frozen=True)
class Records:
    """A folder with a Parquet file for each table of the whole export, and `concepts.parquet`."""

    folder: Path
    as_of: date
    rows: dict[str, int]

    @classmethod
    def open(cls, folder: Path) -> Self:
        facts = json.loads((folder / "records.json").read_bytes())
        return cls(folder, date.fromisoformat(facts["as_of"]), facts["rows"])


def records_key(workspace: Workspace, export: Path, order: DateOrder | None = None) -> str:
    return keys.records(export_digest(workspace, find_tables(export)), order, _label(export))


def _label(export: Path) -> str | None:
    return (export / LABEL).read_text(encoding="utf-8-sig", errors="replace") if (export / LABEL).is_file() else None


def ingest(workspace: Workspace, export: Path, order: DateOrder | None = None) -> Records:
    def build(out: Path) -> None:
        _convert(find_tables(export), order, out)
        if label := _label(export):
            (out / LABEL).write_text(label, encoding="utf-8")

    return Records.open(workspace.store("records", records_key(workspace, export, order), build))


def _convert(files: dict[str, SavedFile], order: DateOrder | None, out: Path) -> None:
    scratch = out / "scratch"
    scratch.mkdir()
    sheets = {name: CsvTable.open(files[name], table, scratch) for name, table in TABLES.items()}
    with engine.connect() as db:
        for name, sheet in sheets.items():
            sheet.stage(db, scratch / f"staged_{name}.parquet")
            if name in ("patients", "encounters") and not db.execute(f"FROM staged_{name} LIMIT 1").fetchall():
                raise sheet.no_rows()
            db.execute(f"CREATE VIEW typed AS {typed_query(db, sheet, f'staged_{name}', order)}")
            if name in CODED_TABLES:
                query = _with_ids(db, name)
            elif name == "encounters":
                query = _with_providers(db, sheet, sheets["providers"])
            else:
                query = "SELECT DISTINCT * FROM typed"
            engine.save(db, query, out / f"{name}.parquet")
            db.execute("DROP VIEW typed")
            _check_keys(db, sheet)
        engine.save(db, _concepts(), out / "concepts.parquet")
        rows = {name: db.execute(f"SELECT count(*) FROM {name}").fetchall()[0][0] for name in TABLES}
        as_of = db.execute("SELECT max(start)::DATE FROM encounters").fetchall()[0][0]
    shutil.rmtree(scratch)
    (out / "records.json").write_text(json.dumps({"as_of": as_of.isoformat(), "rows": rows}), encoding="utf-8")


def _with_ids(db: engine.Connection, table: str) -> str:
    """An id is a hash of the row, so it survives reordering. Exact duplicates are kept, and numbered into the hash."""
    columns = [name for name, *_ in db.execute("DESCRIBE typed").fetchall()]
    content = "concat_ws(chr(31), " + ", ".join(f"coalesce({name}::VARCHAR, '')" for name in columns) + ")"
    quick = f"hash({', '.join(columns)})"
    db.execute(f"CREATE OR REPLACE TABLE repeated AS SELECT {quick} AS h FROM typed GROUP BY h HAVING count(*) > 1")
    prefix = _ID_PREFIXES[table]
    return f"""
        SELECT '{prefix}-' || left(md5({content}), 16) AS id, *
        FROM typed ANTI JOIN repeated ON h = {quick}
        UNION ALL
        SELECT '{prefix}-' || left(md5(concat({content}, nullif(row_number() OVER (PARTITION BY {content}), 1))), 16), *
        FROM typed SEMI JOIN repeated ON h = {quick}"""


def _with_providers(db: engine.Connection, sheet: CsvTable, providers: CsvTable) -> str:
    """Early layouts have no ORGANIZATION column, and an organization's id under PROVIDER."""
    if (
        "ORGANIZATION" not in sheet.headers
        and not db.execute("FROM typed SEMI JOIN providers p ON p.id = provider_id LIMIT 1").fetchall()
    ):
        _check_reference(db, sheet, "typed", "provider_id", "organizations")
        return "SELECT DISTINCT * REPLACE (NULL::VARCHAR AS provider_id, provider_id AS organization_id) FROM typed"
    # Some exports give several clinicians one id. That matters only where an encounter names it.
    _check_unique(db, providers, "WHERE id IN (SELECT provider_id FROM typed)")
    return "SELECT DISTINCT * FROM typed"


def _check_keys(db: engine.Connection, sheet: CsvTable) -> None:
    name = sheet.table.name
    if name not in CODED_TABLES and name != "providers":
        _check_unique(db, sheet)
    for column in sheet.table.columns:
        if column.name.endswith("_id"):
            _check_reference(db, sheet, name, column.name, column.name.removesuffix("_id") + "s")
    if name in CODED_TABLES:
        crossed = db.execute(
            f"""SELECT r.encounter_id FROM {name} r JOIN encounters e ON e.id = r.encounter_id
                WHERE e.patient_id <> r.patient_id LIMIT 1"""
        ).fetchall()
        if crossed:
            raise sheet.problem(
                "encounter_id", crossed[0][0], "is used for another patient than its own. Mend the row."
            )


def _check_unique(db: engine.Connection, sheet: CsvTable, where: str = "") -> None:
    twice = db.execute(f"SELECT id FROM {sheet.table.name} {where} GROUP BY id HAVING count(*) > 1 LIMIT 1").fetchall()
    if twice:
        raise sheet.problem("id", twice[0][0], "is also the id of an earlier, different row. Delete one.", occurrence=2)


def _check_reference(db: engine.Connection, sheet: CsvTable, table: str, column: str, target: str) -> None:
    unknown = db.execute(
        f"SELECT r.{column} FROM {table} r ANTI JOIN {target} t ON t.id = r.{column} WHERE r.{column} NOT NULL LIMIT 1"
    ).fetchall()
    if unknown:
        raise sheet.problem(
            column,
            unknown[0][0],
            f"is not in the {target} table, which may be cut short or from another export. "
            "Use the files of one export.",
        )


def _concepts() -> str:
    """A code's description is its commonest one, the first in the alphabet on a tie. The others are its aliases."""
    uses = [
        f"SELECT '{kind}' AS kind, code, description, 1 AS weight FROM {name}" for name, kind in CODED_TABLES.items()
    ]
    uses += [
        f"""SELECT 'condition', reason_code, coalesce(reason_description, reason_code), 0
            FROM {name} WHERE reason_code NOT NULL"""
        for name in ("encounters", "medications", "procedures")
    ]
    return f"""
        SELECT kind, code, names[1] AS description, list_sort(names[2:]) AS aliases
        FROM (SELECT kind, code, list(description ORDER BY uses DESC, description) AS names
              FROM (SELECT kind, code, description, sum(weight) AS uses FROM ({" UNION ALL ".join(uses)}) GROUP BY ALL)
              GROUP BY ALL)
        ORDER BY kind, code"""
