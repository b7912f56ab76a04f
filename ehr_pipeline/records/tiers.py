"""Nested tiers: the first N patients in the order of a hash of their id, with all of their records."""

import json
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any, Self

from ehr_pipeline.records import engine
from ehr_pipeline.records.ingest import Records
from ehr_pipeline.records.schema import ADDED_COLUMNS, CODED_TABLES, COLUMNS, TABLES_WITH_REASONS
from ehr_pipeline.workspace import keys
from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.folder import Workspace

DEFAULT_TIERS = (200, 2_000, 20_000)


@dataclass(frozen=True)
class Tier:
    """A folder with a Parquet file for each table, and `concepts.parquet`."""

    folder: Path
    size: int
    digest: str
    """The digest of the tier's content, which stays the same when only patients outside the tier change."""
    as_of: date
    """The data's "now". Where dates are shifted it means nothing, and each patient has an `as_of` of their own."""
    rows: dict[str, int]
    extended: bool = False
    """Whether the tables have notes, code systems and the other columns that real records need.

    Synthea's tables do not, so that what contestants see of Synthea stays the same from release to release.
    """
    shifted_dates: bool = False
    """Whether each patient's dates were moved on their own, so that no date means anything across patients."""
    code_systems: dict[str, list[str]] = field(default_factory=dict)
    """For each kind of concept, the systems that an extended tier has codes of."""
    encounter_classes: list[str] = field(default_factory=list)
    """The classes that an extended tier has encounters of."""

    @classmethod
    def open(cls, folder: Path) -> Self:
        facts = json.loads((folder / "tier.json").read_bytes())
        return cls(folder, **facts | {"as_of": date.fromisoformat(facts["as_of"])})

    @property
    def key(self) -> str:
        """The column that tells concepts apart. `concept` holds a system and a code, as in "ICD9CM|4019"."""
        return "concept" if self.extended else "code"

    @property
    def patient_tables(self) -> list[str]:
        """The tables whose rows belong to a patient."""
        return ["encounters", *CODED_TABLES, *(["notes"] if self.extended else [])]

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
    folder = workspace.store("tier", keys.tier(records.folder.name, size), lambda out: _cut(records, size, out))
    return Tier.open(folder)


def write_changed_tier(records: Records, size: int, files: list[Path], changes: dict[str, str], out: Path) -> None:
    """Write an extended tier in which each table of `changes` is what its query gives. The records stay as they are.

    A query reads the table as it was under `{old}`, and each of the Parquet `files` under its stem.
    """
    with engine.connect(records.folder) as db:
        for path in files:
            engine.view(db, path)
        _keep_first(db, size)
        for table, query in changes.items():
            db.execute(f"ALTER VIEW {table} RENAME TO old_{table}")
            db.execute(f"CREATE VIEW {table} AS {query.format(old=f'old_{table}')}")
        _write(db, records, size, True, out)


def _cut(records: Records, size: int, out: Path) -> None:
    with engine.connect(records.folder) as db:
        _keep_first(db, size)
        _write(db, records, size, not records.is_synthea, out)


def _keep_first(db: engine.Connection, size: int) -> None:
    db.execute("ALTER VIEW patients RENAME TO everyone")
    db.execute(f"CREATE VIEW patients AS FROM everyone ORDER BY md5(id), id LIMIT {size}")


def _write(db: engine.Connection, records: Records, size: int, extended: bool, out: Path) -> None:
    for table in COLUMNS:
        if extended or table != "notes":
            db.execute(f"ALTER VIEW {table} RENAME TO exported_{table}")
            db.execute(f"CREATE VIEW {table} AS SELECT {_columns(table, extended)} FROM exported_{table}")
    _save_tables(db, extended, out)
    sums = {path.stem: _fingerprint(db, path.stem) for path in sorted(out.glob("*.parquet"))}
    facts: dict[str, Any] = {"size": size, "rows": {table: rows for table, (rows, _) in sums.items()}}
    if extended:
        facts |= _extended_facts(db)
        facts |= {"shifted_dates": records.shifted_dates, "digest": digest(sums, records.shifted_dates)}
    else:
        facts |= {"as_of": records.as_of.isoformat(), "digest": digest(sums, records.as_of)}
    (out / "tier.json").write_text(json.dumps(facts), encoding="utf-8")


def _columns(table: str, extended: bool) -> str:
    """The SELECT list of the columns that a tier keeps of one of the records' tables."""
    if not extended:
        return ", ".join(name for name in COLUMNS[table] if name not in ADDED_COLUMNS.get(table, ()))
    columns = list(COLUMNS[table])
    if table in (*CODED_TABLES, "concepts"):
        columns.append("code_system || '|' || code AS concept")
    if table in TABLES_WITH_REASONS:
        columns.append("reason_code_system || '|' || reason_code AS reason_concept")
    return ", ".join(columns)


def _save_tables(db: engine.Connection, extended: bool, out: Path) -> None:
    """Write the tier's Parquet. Every record takes its concept's description, so that both stores say the same."""

    def save(table: str, query: str) -> None:
        engine.save(db, query, out / f"{table}.parquet")

    key = "concept" if extended else "code"
    inside = "SEMI JOIN patients p ON p.id = r.patient_id"
    db.execute("CREATE TABLE names AS FROM concepts")
    save("patients", "FROM patients ORDER BY id")
    save("encounters", f"FROM encounters r {inside} ORDER BY patient_id, start, id")
    for table, kind in CODED_TABLES.items():
        query = f"""
            SELECT r.* REPLACE (n.description AS description)
            FROM {table} r JOIN names n ON n.kind = '{kind}' AND n.{key} = r.{key} {inside}
            ORDER BY r.patient_id, r.{key}, r.{"date" if table == "observations" else "start"}, r.id"""
        save(table, query)
    if extended:
        save("notes", f"FROM notes r {inside} ORDER BY patient_id, date, id")
    save("providers", "FROM providers WHERE id IN (SELECT provider_id FROM encounters) ORDER BY id")
    visited = "SELECT organization_id FROM encounters UNION SELECT organization_id FROM providers"
    save("organizations", f"FROM organizations WHERE id IN ({visited}) ORDER BY id")
    used = [f"SELECT DISTINCT '{kind}' AS kind, {key} FROM {table}" for table, kind in CODED_TABLES.items()]
    used += [f"SELECT 'condition', reason_{key} FROM {table}" for table in TABLES_WITH_REASONS]
    save("concepts", f"FROM names SEMI JOIN ({' UNION '.join(used)}) USING (kind, {key}) ORDER BY kind, {key}")


def _extended_facts(db: engine.Connection) -> dict[str, Any]:
    [(as_of,)] = db.execute("SELECT max(as_of) FROM patients").fetchall()
    systems = "SELECT kind, list_sort(list(DISTINCT code_system)) FROM concepts GROUP BY kind ORDER BY kind"
    classes = "SELECT DISTINCT encounter_class FROM encounters ORDER BY encounter_class"
    return {
        "extended": True,
        "as_of": as_of.isoformat(),
        "code_systems": dict(db.execute(systems).fetchall()),
        "encounter_classes": [name for (name,) in db.execute(classes).fetchall()],
    }


def _fingerprint(db: engine.Connection, table: str) -> tuple[int, int]:
    """The row count and a hash that ignores row order. A coded record's id already is a hash of its content."""
    content = "id" if table in CODED_TABLES else "to_json(t)::VARCHAR"
    return db.execute(f"SELECT count(*), bit_xor(md5_number({content})) FROM {table} t").fetchall()[0]
