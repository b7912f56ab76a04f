"""What both stores hold: a tier's Parquet tables, and the links between concepts that follow from them."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

from ehr_pipeline.quoting import sql_string
from ehr_pipeline.records import engine
from ehr_pipeline.records.schema import TABLES as RECORD_TABLES
from ehr_pipeline.records.tiers import Tier

TABLES = (*RECORD_TABLES, "concepts", "treats", "indicated_by", "complication_of")

_VIEWS = """
    ALTER VIEW patients RENAME TO people;
    CREATE VIEW patients AS SELECT id, first_name || ' ' || last_name AS name, * EXCLUDE (id) FROM people;
    CREATE VIEW treats AS
        SELECT DISTINCT code AS medication_code, reason_code AS condition_code
        FROM medications WHERE reason_code IS NOT NULL ORDER BY ALL;
    CREATE VIEW indicated_by AS
        SELECT DISTINCT code AS procedure_code, reason_code AS condition_code
        FROM procedures WHERE reason_code IS NOT NULL ORDER BY ALL;
    CREATE TABLE complication_of (complication_code VARCHAR, condition_code VARCHAR);
"""
_CAUSE = re.compile(r"\b(?:due to|secondary to|caused by|associated with|complication of)\b(.+)")


@contextmanager
def connect(tier: Tier) -> Iterator[engine.Connection]:
    """DuckDB, with each of `TABLES` under its name."""
    with engine.connect(tier.folder) as db:
        db.execute(_VIEWS)
        conditions = dict(db.execute("SELECT code, description FROM concepts WHERE kind = 'condition'").fetchall())
        for pair in complications(conditions):
            db.execute("INSERT INTO complication_of VALUES (?, ?)", pair)
        yield db


def columns(db: engine.Connection, query: str) -> dict[str, str]:
    """The name and DuckDB type of each column of a query."""
    return {name: kind for name, kind, *_ in db.execute(f"DESCRIBE {query}").fetchall()}


def batches(db: engine.Connection, table: str, rows: int) -> list[str]:
    """Conditions that split a table into runs of about `rows` rows. In the sorted Parquet, each is a seek."""
    [(total,)] = db.execute(f"SELECT count(*) FROM {table}").fetchall()
    if total <= rows or "patient_id" not in columns(db, table):
        return ["true"] if total else []
    ids = [sql_string(id_) for (id_,) in db.execute("SELECT id FROM patients ORDER BY id").fetchall()]
    firsts = ids[:: math.ceil(len(ids) / math.ceil(total / rows))]
    inner = [f"patient_id >= {first} AND patient_id < {following}" for first, following in pairwise(firsts)]
    return [*inner, f"patient_id >= {firsts[-1]}"]


def complications(conditions: dict[str, str]) -> list[tuple[str, str]]:
    """Pairs of codes (complication, condition), from the descriptions alone.

    A is a complication of B when A's description names a cause and every word of B's description is in that cause.
    "Diabetic" names diabetes as the cause. Diabetes of no stated type is type 2, the one that Synthea models.
    """
    names = {code: _words(description) for code, description in conditions.items()}
    pairs = []
    for code, description in conditions.items():
        stated = _CAUSE.search(description.lower())
        cause = _words(stated[1]) if stated else {"diabetes"} if "diabetic" in names[code] else set()
        if "diabetes" in cause:
            cause |= {"mellitus"} if "type" in cause else {"mellitus", "type", "2"}
        pairs += [(code, other) for other, words in names.items() if other != code and words and words <= cause]
    return sorted(pairs)


def _words(description: str) -> set[str]:
    untagged = re.sub(r"\([a-z /]+\)\s*$", "", description.lower())
    return {"2" if word == "ii" else word for word in re.findall(r"\w+", untagged)}
