"""Ids for the records that a patient has many of, made from their content."""

from typing import TYPE_CHECKING

from ehr_pipeline.records.schema import COLUMNS

if TYPE_CHECKING:  # reading an id must import no engine
    from ehr_pipeline.records import engine

PREFIXES = {
    "conditions": "con",
    "medications": "med",
    "observations": "obs",
    "procedures": "pro",
    "allergies": "alg",
    "notes": "not",
    "microbiology": "mic",
}

_IDENTIFYING = {
    *("patient_id", "encounter_id", "start", "stop", "date", "code", "description", "reason_code"),
    *("reason_description", "value", "value_text", "unit", "title", "text", "specimen", "test", "organism"),
    "antibiotic",
}
"""The columns that say what was recorded, of whom and when. A change to any other leaves a record's id as it is."""


def with_ids(db: "engine.Connection", table: str, rows: str) -> str:
    """A query for the view `rows` with an id before its columns.

    An id is a hash of the row's identifying columns, so it survives reordering. Rows that agree in all of those are
    kept, and numbered into the hash.
    """
    columns = [name for name in COLUMNS[table] if name in _IDENTIFYING]
    others = ", ".join(name for name in COLUMNS[table] if name not in (*_IDENTIFYING, "id"))
    content = "concat_ws(chr(31), " + ", ".join(f"coalesce({name}::VARCHAR, '')" for name in columns) + ")"
    quick_hash = f"hash({', '.join(columns)})"
    # Numbering is slow, so a cheap hash first finds the few rows that may need it.
    repeated = f"SELECT {quick_hash} AS h FROM {rows} GROUP BY h HAVING count(*) > 1"
    db.execute(f"CREATE OR REPLACE TABLE repeated AS {repeated}")
    prefix, number = PREFIXES[table], f"row_number() OVER (PARTITION BY {content} ORDER BY {others})"
    return f"""
        SELECT '{prefix}-' || left(md5({content}), 16) AS id, *
        FROM {rows} ANTI JOIN repeated ON h = {quick_hash}
        UNION ALL
        SELECT '{prefix}-' || left(md5(concat({content}, nullif({number}, 1))), 16), *
        FROM {rows} SEMI JOIN repeated ON h = {quick_hash}"""
