"""A DuckDB database: reading it for a build and, as a worker process, running a model's SQL on it."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ehr_pipeline.records import engine
from ehr_pipeline.stores.limits import QueryLimits
from ehr_pipeline.stores.replies import rejected, reply
from ehr_pipeline.stores.worker import Message, serve
from ehr_pipeline.suites.database.store.catalog import Table
from ehr_pipeline.suites.database.store.references import Definition
from ehr_pipeline.suites.database.store.source import UnreadableError, assembled, by_declared_type

_BUILD_MB = 2048
_BATCH = 2048

_COLUMNS = """
    SELECT CASE c.schema_name WHEN 'main' THEN '' ELSE c.schema_name END, c.table_name, t.comment, NULL,
           c.column_name, c.data_type, c.comment
    FROM duckdb_columns() c LEFT JOIN duckdb_tables() t USING (table_oid)
    WHERE NOT c.internal AND c.database_name = current_database()
    ORDER BY c.column_index"""
_KEYS = """
    SELECT CASE schema_name WHEN 'main' THEN '' ELSE schema_name END, table_name, constraint_column_names,
           CASE schema_name WHEN 'main' THEN '' ELSE schema_name || '.' END || referenced_table, referenced_column_names
    FROM duckdb_constraints()
    WHERE constraint_type IN ('PRIMARY KEY', 'FOREIGN KEY') AND database_name = current_database()"""

# A generated column's expression is listed as a default. A real default is stored when the row is, and is left out.
_DEFINITIONS = """
    SELECT lower(CASE schema_name WHEN 'main' THEN '' ELSE schema_name || '.' END || name), sql, schema_name
    FROM (SELECT database_name, schema_name, view_name AS name, sql FROM duckdb_views() WHERE NOT internal
          UNION ALL SELECT database_name, schema_name, function_name || '()', macro_definition
                    FROM duckdb_functions() WHERE NOT internal AND macro_definition IS NOT NULL
          UNION ALL SELECT t.database_name, t.schema_name, t.table_name, c.column_default
                    FROM duckdb_columns() c JOIN duckdb_tables() t USING (table_oid)
                    WHERE contains(t.sql, 'GENERATED ALWAYS') AND NOT contains(t.sql, 'DEFAULT(' || c.column_default))
    WHERE database_name = current_database()"""


def settle(path: Path) -> None:
    """Fold a copy's log into it, so that it is one file that can be read without writing."""
    try:
        with engine.open_confined(path, _BUILD_MB, may_write=True) as db:
            db.execute("CHECKPOINT")
    except engine.EngineError as error:
        raise UnreadableError(str(error).replace(str(path), "the file")) from None


class FileSource:
    """The `Source` for a DuckDB file."""

    def __init__(self, path: Path) -> None:
        self._db = engine.open_confined(path, _BUILD_MB)

    def close(self) -> None:
        self._db.close()

    def rows(self, query: str) -> Iterator[Sequence[Any]]:
        try:
            yield from _fetched(self._db.execute(query))
        except engine.EngineError as error:
            raise UnreadableError(str(error).partition("\n")[0]) from None

    def tables(self) -> list[Table]:
        return assembled(list(self.rows(_COLUMNS)), list(self.rows(_KEYS)))

    def definitions(self) -> list[Definition]:
        return [Definition(*row) for row in self.rows(_DEFINITIONS)]

    def fingerprint(self, table: Table) -> tuple[int, str]:
        hashed = "('0x' || left(md5(CAST(_row AS TEXT)), 15))::BIGINT"
        [(count, total)] = self.rows(f"SELECT count(*), sum({hashed}) FROM {table.in_sql} _row")
        return count, str(total)

    def for_graph(self, table: Table) -> list[tuple[str, str]]:
        return by_declared_type(table)


def _fetched(result: engine.Connection) -> Iterator[Sequence[Any]]:
    while batch := result.fetchmany(_BATCH):
        yield from batch


def _open(path: Path, limits: QueryLimits) -> Callable[[str], Message]:
    return partial(_answer, engine.open_confined(path, limits.memory_mb // 2), limits)


def _answer(db: engine.Connection, limits: QueryLimits, text: str) -> Message:
    """Run a model's query. DuckDB has no time limit of its own, so the parent process ends one that passes ours."""
    try:
        result = db.sql(text)
        # Python would count an interval's month as 30 days, so a span is given as DuckDB writes it.
        places = [
            f"#{place}::TEXT" if "INTERVAL" in str(kind) else f"#{place}" for place, kind in enumerate(result.types, 1)
        ]
        rows = result.limit(limits.rows + 1).project(", ".join(places)).fetchall()
        return {"reply": reply(result.columns, rows, limits)}
    except (MemoryError, engine.OutOfMemory):
        return {"refusal": str(limits.out_of_memory()), "spent": True}
    except engine.Damaged as error:
        return {"down": str(error)}
    except Exception as error:  # the binding raises many kinds for values that it cannot convert
        return {"refusal": str(rejected("DuckDB", str(error)))}


if __name__ == "__main__":
    serve(_open)
