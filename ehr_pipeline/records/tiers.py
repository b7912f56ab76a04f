"""Nested tiers: the first N patients in the order of a hash of their id, with all of their records."""

import json
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Self

from ehr_pipeline.records import engine
from ehr_pipeline.records.ingest import Records
from ehr_pipeline.records.schema import (
    CODED_TABLES,
    COLUMNS,
    PATIENT_TABLES,
    PROVENANCE,
    TABLES_WITH_REASONS,
    date_column,
    no_rows,
)
from ehr_pipeline.workspace import keys
from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.folder import Workspace
from ehr_pipeline.workspace.migrations.stores import check_records, upgraded_tier

DEFAULT_TIERS = (200, 2_000, 20_000)


@dataclass(frozen=True)
class Tier:
    """A folder with a Parquet file for each table of the schema, without provenance.

    Coded tables and `concepts` gain the column `concept`, a concept's key, as in "ICD9CM|4019". So does a reason.
    """

    folder: Path
    size: int
    digest: str
    """The digest of the tier's content, which stays the same when only patients outside the tier change."""
    as_of: date
    """The data's "now". Where dates are shifted it means nothing, and each patient has an `as_of` of their own."""
    rows: dict[str, int]
    shifted_dates: bool
    """Whether each patient's dates were moved on their own, so that no date means anything across patients."""
    code_systems: dict[str, list[str]]
    """For each kind of concept, the systems that the tier has codes of."""
    encounter_classes: list[str]
    """The classes that the tier has encounters of."""
    filled: list[str]
    """The columns that have a value in some row, as `table.column`."""

    @classmethod
    def open(cls, folder: Path) -> Self:
        saved = upgraded_tier(json.loads((folder / "tier.json").read_bytes()))
        saved["as_of"] = date.fromisoformat(saved["as_of"])
        return cls(folder, **saved)

    def has(self, name: str) -> bool:
        """Whether the tier has any value in the table, or in any table's column, of this name."""
        return any(name in column.split(".") for column in self.filled)

    def check_schema(self) -> None:
        """Raise if the tier has an earlier release's schema, which no query of this one can read."""
        if not self.filled:
            raise EhrError("An earlier release built these stores. Run `ehr build`, which costs nothing.")

    def parquet(self, table: str) -> Path:
        return self.folder / f"{table}.parquet"


def choose_sizes(wanted: list[int | str], patients: int) -> tuple[list[int], list[str]]:
    """The tier sizes to build, and a note for each default that the data is too small for."""
    if wanted:
        sizes = sorted({patients if size == "all" else int(size) for size in wanted})
        if sizes[-1] > patients:
            raise EhrError(
                f"Tier {sizes[-1]:,} is larger than the data, which has {patients:,} patients. "
                f"Use --tier all, or make more with `ehr generate --patients {sizes[-1]}`."
            )
        return sizes, []
    sizes = [size for size in DEFAULT_TIERS if size <= patients]
    if not sizes:
        counted = "1 patient" if patients == 1 else f"{patients:,} patients"
        return [patients], [f"The data has {counted}, so there is one tier of that size."]
    left_out = " and ".join(f"{size:,}" for size in DEFAULT_TIERS if size > patients)
    note = f"The data has {patients:,} patients, too few for a tier of {left_out}: left out."
    return sizes, [note] if left_out else []


def cut_tier(workspace: Workspace, records: Records, size: int) -> Tier:
    """The tier of the first `size` patients, which is cut from the records if it is not stored yet."""
    key = keys.tier(records.folder.name, size)
    return Tier.open(workspace.store("tier", key, lambda out: write_changed_tier(records, size, [], {}, out)))


def write_changed_tier(records: Records, size: int, files: list[Path], changes: dict[str, str], out: Path) -> None:
    """Write a tier in which each table of `changes` is what its query gives. The records stay as they are.

    A query reads the table as it was under `{old}`, and each of the Parquet `files` under its stem.
    """
    check_records(records.folder)
    with engine.connect() as db:
        for path in files:
            engine.view(db, path)
        for table in COLUMNS:
            path, rows = records.folder / f"{table}.parquet", no_rows(table)
            if path.exists():
                rows += f" UNION ALL BY NAME FROM {engine.parquet(path)}"
            if table == "patients":
                rows = f"FROM ({rows}) ORDER BY md5(id), id LIMIT {size}"
            if table in changes:
                rows = changes[table].format(old=f"({rows})")
            db.execute(f"CREATE VIEW {table} AS SELECT {_columns(table)} FROM ({rows})")
        _save_tables(db, out)
        _save_facts(db, records, size, out)


def _save_facts(db: engine.Connection, records: Records, size: int, out: Path) -> None:
    filled = {table: engine.filled_columns(db, f"FROM {table}") for table in sorted(COLUMNS)}
    sums = {table: engine.fingerprint(db, table, columns) for table, columns in filled.items() if columns}
    [(as_of,)] = db.execute("SELECT max(as_of) FROM patients").fetchall()
    systems = "SELECT kind, list_sort(list(DISTINCT code_system)) FROM concepts GROUP BY kind ORDER BY kind"
    classes = "SELECT DISTINCT encounter_class FROM encounters ORDER BY encounter_class"
    facts = {
        "size": size,
        "digest": digest(sums, records.shifted_dates),
        "as_of": as_of.isoformat(),
        "rows": {table: sums[table][0] if table in sums else 0 for table in filled},
        "shifted_dates": records.shifted_dates,
        "code_systems": dict(db.execute(systems).fetchall()),
        "encounter_classes": [name for (name,) in db.execute(classes).fetchall()],
        "filled": [f"{table}.{column}" for table, columns in filled.items() for column in columns],
    }
    (out / "tier.json").write_text(json.dumps(facts), encoding="utf-8")


def _columns(table: str) -> str:
    """The SELECT list of the columns that a tier has of one of the records' tables."""
    columns = [name for name in COLUMNS[table] if name not in PROVENANCE]
    if table in (*CODED_TABLES, "concepts"):
        columns.append("code_system || '|' || code AS concept")
    if table in TABLES_WITH_REASONS:
        columns.append("reason_code_system || '|' || reason_code AS reason_concept")
    return ", ".join(columns)


def _save_tables(db: engine.Connection, out: Path) -> None:
    """Write the tier's Parquet. Every record takes its concept's description, so that both stores say the same."""

    def save(table: str, query: str) -> None:
        engine.save(db, query, out / f"{table}.parquet")

    inside = "SEMI JOIN patients p ON p.id = r.patient_id"
    db.execute("CREATE TABLE names AS FROM concepts")
    save("patients", "FROM patients ORDER BY id")
    for table in PATIENT_TABLES:
        if table in CODED_TABLES:
            query = f"""
                SELECT r.* REPLACE (n.description AS description)
                FROM {table} r JOIN names n ON n.kind = '{CODED_TABLES[table]}' AND n.concept = r.concept {inside}
                ORDER BY r.patient_id, r.concept, r.{date_column(table)}, r.id"""
        else:
            query = f"FROM {table} r {inside} ORDER BY patient_id, {date_column(table)}, id"
        save(table, query)
    save("providers", "FROM providers WHERE id IN (SELECT provider_id FROM encounters) ORDER BY id")
    visited = "SELECT organization_id FROM encounters UNION SELECT organization_id FROM providers"
    save("organizations", f"FROM organizations WHERE id IN ({visited}) ORDER BY id")
    used = [f"SELECT DISTINCT '{kind}' AS kind, concept FROM {table}" for table, kind in CODED_TABLES.items()]
    used += [f"SELECT 'condition', reason_concept FROM {table}" for table in TABLES_WITH_REASONS]
    save("concepts", f"FROM names SEMI JOIN ({' UNION '.join(used)}) USING (kind, concept) ORDER BY kind, concept")
