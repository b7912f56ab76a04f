"""Ids for the records that a patient has many of, made from their content."""

from ehr_pipeline.records import engine

PREFIXES = {
    "conditions": "con",
    "medications": "med",
    "observations": "obs",
    "procedures": "pro",
    "allergies": "alg",
    "notes": "not",
}


def with_ids(db: engine.Connection, table: str, rows: str) -> str:
    """A query for the view `rows` with an id before its columns.

    An id is a hash of the row, so it survives reordering. Exact duplicates are kept, and numbered into the hash.
    """
    columns = [name for name, *_ in db.execute(f"DESCRIBE {rows}").fetchall()]
    content = "concat_ws(chr(31), " + ", ".join(f"coalesce({name}::VARCHAR, '')" for name in columns) + ")"
    quick_hash = f"hash({', '.join(columns)})"
    # Numbering is slow, so a cheap hash first finds the few rows that may need it.
    repeated = f"SELECT {quick_hash} AS h FROM {rows} GROUP BY h HAVING count(*) > 1"
    db.execute(f"CREATE OR REPLACE TABLE repeated AS {repeated}")
    prefix = PREFIXES[table]
    return f"""
        SELECT '{prefix}-' || left(md5({content}), 16) AS id, *
        FROM {rows} ANTI JOIN repeated ON h = {quick_hash}
        UNION ALL
        SELECT '{prefix}-' || left(md5(concat({content}, nullif(row_number() OVER (PARTITION BY {content}), 1))), 16), *
        FROM {rows} SEMI JOIN repeated ON h = {quick_hash}"""
