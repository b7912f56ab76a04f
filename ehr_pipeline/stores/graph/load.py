"""Bulk load into Kuzu."""

import shutil
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from ehr_pipeline.records import engine
from ehr_pipeline.records.tiers import Tier
from ehr_pipeline.stores import facts, schema_text
from ehr_pipeline.stores.graph import layout
from ehr_pipeline.stores.graph.layout import GraphTable
from ehr_pipeline.stores.graph.store import FILE, describe
from ehr_pipeline.stores.graph.writer import writing
from ehr_pipeline.stores.limits import MIB
from ehr_pipeline.workspace.quoting import cypher_string

BUFFER_MB = 2048
EDGE_BYTES = 600
"""Kuzu builds all edges of 131,072 nodes at once, and a tier has fewer patients than that. Loading in batches is
slower and saves nothing, so the buffer must hold the largest table."""

_KUZU_TYPES = {"VARCHAR": "STRING", "VARCHAR[]": "STRING[]", "BIGINT": "INT64", "INTEGER": "INT32"}


def load(tier: Tier, folder: Path) -> None:
    buffer_mb = max(BUFFER_MB, EDGE_BYTES * max(tier.rows.values()) // MIB)
    with facts.connect(tier) as db:
        empty = {name for table in layout.TABLES for name in _empty_parts(db, table)}
        indexes = [statement for indexed, statement in layout.TEXT_INDEXES.items() if indexed not in empty]
        fill(db, layout.TABLES, indexes, schema_text.graph_notes(tier), folder, buffer_mb, empty, "STRING")
    shutil.copy(tier.folder / "tier.json", folder)  # so that the folder can be served by itself


def _empty_parts(db: engine.Connection, table: GraphTable) -> list[str]:
    """Each `Table.property` that has no value, and the table's own name if it has no row."""
    filled = engine.filled_columns(db, table.query())
    empty = [f"{table.name}.{name}" for name in engine.columns(db, table.query()) if name not in filled]
    return empty if filled else [table.name, *empty]


def fill(
    db: engine.Connection,
    tables: Sequence[GraphTable],
    indexes: Iterable[str],
    notes: str,
    folder: Path,
    buffer_mb: int,
    untold: Collection[str] = (),
    usual_type: str | None = None,
) -> None:
    """Fill an empty folder with the database and the text of its schema, as `describe` writes it.

    `indexes` are the statements that make them.
    """
    queries = [table.query() for table in tables]
    with writing(folder / FILE, buffer_mb) as run, engine.exported(db, queries, engine.PARQUET, ahead=8) as files:
        for table, path in zip(tables, files, strict=True):
            run(definition(db, table))
            run(f"COPY {table.name} FROM {cypher_string(path)}")
        for statement in (*indexes, "CHECKPOINT"):
            run(statement)
        text = f"{describe(run, untold, usual_type)}\n\n{notes}"
    (folder / schema_text.FILE).write_text(text, encoding="utf-8")


def definition(db: engine.Connection, table: GraphTable) -> str:
    columns = engine.columns(db, table.query())
    properties = [f"`{name}` {_KUZU_TYPES.get(kind, kind)}" for name, kind in columns.items()]
    if table.ends is None:
        return f"CREATE NODE TABLE {table.name} ({', '.join(properties)}, PRIMARY KEY ({next(iter(columns))}))"
    ends = f"FROM {table.ends[0]} TO {table.ends[1]}"
    return f"CREATE REL TABLE {table.name} ({', '.join([ends, *properties[2:]])})"
