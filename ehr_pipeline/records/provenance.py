"""The place in the export that each record was read from, so that anyone can check a gold answer against it."""

from collections.abc import Sequence
from pathlib import Path

from ehr_pipeline.records import engine
from ehr_pipeline.records.schema import FACTS


def sources(records: Path, ids: Sequence[str]) -> list[str]:
    """A line for each row of a store of records that has one of these ids, with its file and its row or resource."""
    lines = []
    with engine.connect(records) as db:
        traced = db.execute("SELECT table_name FROM duckdb_columns() WHERE column_name = 'source_file'").fetchall()
        for table in (table for table in FACTS if (table,) in traced):
            query = f"""SELECT id, source_file, source_row FROM {table}
                        WHERE id IN (SELECT unnest($1::VARCHAR[])) AND source_file NOT NULL ORDER BY id"""
            for record_id, file, row in db.execute(query, [list(ids)]).fetchall():
                place = f"row {row} below the header" if row.isdigit() else row
                lines.append(f"{table} {record_id}: {file}, {place}")
    return lines
