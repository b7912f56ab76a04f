"""Nested tiers: the first N patients in the order of a hash of their id, with all of their records."""

import json
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Self

from ehr_pipeline import keys
from ehr_pipeline.content import digest
from ehr_pipeline.errors import EhrError
from ehr_pipeline.records import engine
from ehr_pipeline.records.ingest import Records
from ehr_pipeline.records.schema import ADDED_COLUMNS, CODED_TABLES, COLUMNS, TABLES
from ehr_pipeline.workspace import Workspace

DEFAULT_TIERS = (200, 2_000, 20_000)


@dataclass(frozen=True)
class Tier:
    """A folder with a Parquet file for each table, and `concepts.parquet`."""

    folder: Path
    size: int
    digest: str
    """Names the content, so it stays the same when only patients outside the tier change."""
    as_of: date
    """"Now": the day of the export's last encounter."""
    rows: dict[str, int]

    @classmethod
    def open(cls, folder: Path) -> Self:
        facts = json.loads((folder / "tier.json").read_bytes())
        return cls(folder, facts["size"], facts["digest"], date.fromisoformat(facts["as_of"]), facts["rows"])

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
        return [patients], [f"The data has {patients:,} patients, so there is one tier of that size."]
    left_out = " and ".join(f"{size:,}" for size in DEFAULT_TIERS if size > patients)
    note = f"The data has {patients:,} patients, too few for a tier of {left_out}: left out."
    return sizes, [note] if left_out else []


def cut_tier(workspace: Workspace, records: Records, size: int) -> Tier:
    return Tier.open(
        workspace.store("tier", keys.tier(records.folder.name, size), lambda out: _cut(records, size, out))
    )


def _cut(records: Records, size: int, out: Path) -> None:
    """Every record takes its concept's one description, so that both stores say the same of it."""
    with engine.connect(records.folder) as db:
        for table in (*TABLES, "concepts"):
            columns = ", ".join(name for name in COLUMNS[table] if name not in ADDED_COLUMNS[table])
            db.execute(f"ALTER VIEW {table} RENAME TO whole_{table}")
            db.execute(f"CREATE VIEW {table} AS SELECT {columns} FROM whole_{table}")
        db.execute("CREATE TABLE names AS FROM concepts")
        engine.save(db, f"FROM (FROM patients ORDER BY md5(id), id LIMIT {size}) ORDER BY id", out / "patients.parquet")
        inside = "SEMI JOIN patients p ON p.id = r.patient_id"
        engine.save(db, f"FROM encounters r {inside} ORDER BY patient_id, start, id", out / "encounters.parquet")
        for table, kind in CODED_TABLES.items():
            query = f"""
                SELECT r.* REPLACE (n.description AS description)
                FROM {table} r JOIN names n ON n.kind = '{kind}' AND n.code = r.code {inside}
                ORDER BY r.patient_id, r.code, r.{"date" if table == "observations" else "start"}, r.id"""
            engine.save(db, query, out / f"{table}.parquet")
        engine.save(
            db, "FROM providers WHERE id IN (SELECT provider_id FROM encounters) ORDER BY id", out / "providers.parquet"
        )
        engine.save(
            db,
            """FROM organizations
               WHERE id IN (SELECT organization_id FROM encounters UNION SELECT organization_id FROM providers)
               ORDER BY id""",
            out / "organizations.parquet",
        )
        used = [f"SELECT DISTINCT '{kind}' AS kind, code FROM {table}" for table, kind in CODED_TABLES.items()]
        used += [
            f"SELECT 'condition', reason_code FROM {table}" for table in ("encounters", "medications", "procedures")
        ]
        engine.save(
            db,
            f"FROM names SEMI JOIN ({' UNION '.join(used)}) USING (kind, code) ORDER BY kind, code",
            out / "concepts.parquet",
        )
        sums = {path.stem: _fingerprint(db, path.stem) for path in sorted(out.glob("*.parquet"))}
    facts = {
        "size": size,
        "digest": digest(sums, records.as_of),
        "as_of": records.as_of.isoformat(),
        "rows": {table: rows for table, (rows, _) in sums.items()},
    }
    (out / "tier.json").write_text(json.dumps(facts), encoding="utf-8")


def _fingerprint(db: engine.Connection, table: str) -> tuple[int, int]:
    """The row count and a hash that ignores row order. A coded record's id already is a hash of its content."""
    content = "id" if table in CODED_TABLES else "to_json(t)::VARCHAR"
    return db.execute(f"SELECT count(*), bit_xor(md5_number({content})) FROM {table} t").fetchall()[0]
