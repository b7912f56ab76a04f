"""The one door to DuckDB, which reads the CSVs, writes the Parquet and computes gold."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

Connection = duckdb.DuckDBPyConnection
EngineError = duckdb.Error

MEMORY_LIMIT = "1500MB"
"""Past this, DuckDB sorts and joins on disk."""


def literal(text: object) -> str:
    """A quoted SQL string, for the places where DuckDB takes no bound parameter."""
    return "'" + str(text).replace("'", "''") + "'"


def exact_path(path: Path) -> str:
    """A file to read, quoted so that DuckDB takes no sign in its path for a wildcard."""
    return literal("".join(f"[{sign}]" if sign in "[*?" else sign for sign in str(path)))


@contextmanager
def connect(folder: Path | None = None) -> Iterator[Connection]:
    """A private connection, with a view for each Parquet file in `folder`."""
    with tempfile.TemporaryDirectory(prefix="ehr-duckdb-") as spill:
        config: dict[str, str | bool | int | float | list[str]] = {
            "memory_limit": MEMORY_LIMIT,
            "temp_directory": spill,
            "autoinstall_known_extensions": False,
        }
        with duckdb.connect(config=config) as db:
            db.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
            for path in sorted(folder.glob("*.parquet")) if folder else ():
                view(db, path)
            yield db


def view(db: Connection, path: Path) -> None:
    """Make a Parquet file readable under its stem."""
    source = f"read_parquet({exact_path(path)}, hive_partitioning = false)"
    db.execute(f'CREATE OR REPLACE VIEW "{path.stem}" AS FROM {source}')


def save(db: Connection, query: str, path: Path) -> None:
    """Stream a query's rows to a Parquet file, and make it readable under its stem."""
    db.execute(f"COPY ({query}) TO {literal(path)} (FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1)")
    view(db, path)
