"""What both stores hold: a tier's Parquet tables, and the links between concepts that follow from them."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

from ehr_pipeline.records import engine
from ehr_pipeline.records.schema import COLUMNS
from ehr_pipeline.records.tiers import Tier
from ehr_pipeline.workspace.quoting import sql_string

TABLES = (*COLUMNS, "treats", "indicated_by", "complication_of")

_VIEWS = """
    ALTER VIEW patients RENAME TO people;
    CREATE VIEW patients AS
        SELECT id, nullif(concat_ws(' ', first_name, last_name), '') AS name, * EXCLUDE (id) FROM people;
    CREATE VIEW treats AS
        SELECT DISTINCT concept AS medication_concept, reason_concept AS condition_concept
        FROM medications WHERE reason_concept IS NOT NULL ORDER BY ALL;
    CREATE VIEW indicated_by AS
        SELECT DISTINCT concept AS procedure_concept, reason_concept AS condition_concept
        FROM procedures WHERE reason_concept IS NOT NULL ORDER BY ALL;
    CREATE TABLE complication_of (complication_concept VARCHAR, condition_concept VARCHAR);
"""
_CAUSE = re.compile(r"\b(?:due to|secondary to|caused by|associated with|complication of)\b(.+)")
_DENIAL = re.compile(r"\b(?:not|without|other than|except)\b")


@contextmanager
def connect(tier: Tier) -> Iterator[engine.Connection]:
    """DuckDB, with each of `TABLES` under its name."""
    tier.check_schema()
    with engine.connect(tier.folder) as db:
        db.execute(_VIEWS)
        conditions = db.execute("SELECT concept, description FROM concepts WHERE kind = 'condition'").fetchall()
        engine.insert(db, "complication_of", complications(dict(conditions)))
        yield db


def batches(db: engine.Connection, table: str, rows: int) -> list[str]:
    """Conditions that split a table into runs of about `rows` rows. In the sorted Parquet, each is a seek."""
    [(total,)] = db.execute(f"SELECT count(*) FROM {table}").fetchall()
    if total <= rows or "patient_id" not in engine.columns(db, table):
        return ["true"] if total else []
    ids = [sql_string(id_) for (id_,) in db.execute("SELECT id FROM patients ORDER BY id").fetchall()]
    firsts = ids[:: math.ceil(len(ids) / math.ceil(total / rows))]
    inner = [f"patient_id >= {first} AND patient_id < {following}" for first, following in pairwise(firsts)]
    return [*inner, f"patient_id >= {firsts[-1]}"]


def complications(conditions: dict[str, str]) -> list[tuple[str, str]]:
    """Pairs of keys (complication, condition), from the descriptions alone.

    A is a complication of B when A's description names a cause and every word of B's description is in that cause.
    """
    names = {key: _words(description) for key, description in conditions.items()}
    pairs = []
    for key, description in conditions.items():
        cause = _stated_cause(description)
        if cause:
            pairs += [(key, other) for other, words in names.items() if other != key and words and words <= cause]
    return sorted(pairs)


def _stated_cause(description: str) -> set[str]:
    """The words of the cause that a description names. "Not due to" names none, and "diabetes" is mellitus."""
    stated = _CAUSE.search(description.lower())
    cause = _words(stated[1]) if stated and not _DENIAL.search(description.lower()) else set()
    return cause | {"mellitus"} if "diabetes" in cause and "insipidus" not in cause else cause


def _words(description: str) -> set[str]:
    untagged = re.sub(r"\([a-z /]+\)\s*$", "", description.lower())
    return {"2" if word == "ii" else word for word in re.findall(r"\w+", untagged)}
