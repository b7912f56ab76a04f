"""The only module that imports DuckDB, which reads the CSVs, writes the Parquet and computes gold."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb

from ehr_pipeline.workspace.quoting import sql_string

Connection = duckdb.DuckDBPyConnection
EngineError = duckdb.Error
BadInput = (duckdb.InvalidInputException, duckdb.ConversionException)
"""What DuckDB raises for a file that it cannot read."""
OutOfMemory = duckdb.OutOfMemoryException
Damaged = (duckdb.IOException, duckdb.FatalException)

MEMORY_LIMIT = "1500MB"
"""The memory that a connection may use. Past it, DuckDB sorts and joins on disk."""
PARQUET = "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1"


def exact_path(path: Path) -> str:
    """A file to read, quoted so that DuckDB takes no sign in its path for a wildcard."""
    return sql_string("".join(f"[{sign}]" if sign in "[*?" else sign for sign in str(path)))


def parquet(path: Path) -> str:
    """A FROM clause for a Parquet file."""
    return f"read_parquet({exact_path(path)}, hive_partitioning = false)"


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
            _set_up(db)
            for path in sorted(folder.glob("*.parquet")) if folder else ():
                view(db, path)
            try:
                yield db
            except duckdb.IOException as error:  # such as a full disk, which is the user's to mend
                raise OSError(str(error)) from None


def open_confined(path: Path | str, memory_mb: int, may_write: bool = False) -> Connection:
    """A connection to a database that can reach no other file, load no extension and change no setting."""
    config: dict[str, str | bool | int | float | list[str]] = {
        "memory_limit": f"{memory_mb}MiB",
        "threads": 1,  # which keeps the order of rows and the last digit of a sum the same from run to run
        "temp_directory": "",
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
    }
    db = duckdb.connect(path, read_only=not may_write, config=config)
    _set_up(db)
    db.execute("SET enable_external_access = false; SET lock_configuration = true")
    return db


def _set_up(db: Connection) -> None:
    db.execute("SET TimeZone = 'UTC'")
    with suppress(duckdb.InvalidInputException):  # raised in a notebook with no widgets, which shows no bar anyway
        db.execute("SET enable_progress_bar = false")


def view(db: Connection, path: Path) -> None:
    """Make a Parquet file readable under its stem."""
    db.execute(f'CREATE OR REPLACE VIEW "{path.stem}" AS FROM {parquet(path)}')


def rows(db: Connection, query: str) -> list[dict[str, Any]]:
    """A query's rows, each as a dict by column name."""
    result = db.execute(query)
    names = [column[0] for column in result.description]
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]


def columns(db: Connection, query: str) -> dict[str, str]:
    """The name and DuckDB type of each column of a query or a table."""
    return {name: kind for name, kind, *_ in db.execute(f"DESCRIBE {query}").fetchall()}


def filled_columns(db: Connection, query: str) -> list[str]:
    """The names of a query's columns that have a value in some row."""
    [counts] = rows(db, f"SELECT count(COLUMNS(*)) FROM ({query})")
    return [name for name, count in counts.items() if count]


def insert(db: Connection, table: str, rows: Sequence[Sequence[object]]) -> None:
    """Add rows in one statement. DuckDB takes JSON much faster than parameters, for which it imports pandas."""
    values = ", ".join(f"row[{number}]::{kind}" for number, kind in enumerate(columns(db, table).values(), 1))
    table_json = f"""from_json({sql_string(json.dumps(rows))}, '[["VARCHAR"]]')"""
    db.execute(f"INSERT INTO {table} SELECT {values} FROM (SELECT unnest({table_json}) AS row)")


def save(db: Connection, query: str, path: Path) -> None:
    """Stream a query's rows to a Parquet file, and make it readable under its stem."""
    db.execute(f"COPY ({query}) TO {sql_string(path)} ({PARQUET})")
    view(db, path)


@contextmanager
def exported(db: Connection, queries: Sequence[str], options: str, ahead: int) -> Iterator[Iterator[Path]]:
    """A temporary file for each query in turn, written with these options of COPY.

    Another engine loads a file on one core, so up to `ahead` later files are written on the others meanwhile.
    """
    with tempfile.TemporaryDirectory(prefix="ehr-export-") as folder, db.cursor() as cursor:
        writer = ThreadPoolExecutor(1)

        def write(number: int) -> Path:
            path = Path(folder, f"{number}.parquet" if options == PARQUET else f"{number}.csv")
            cursor.execute(f"COPY ({queries[number]}) TO {sql_string(path)} ({options})")
            return path

        def files() -> Iterator[Path]:
            started: list[Future[Path]] = []
            for number in range(len(queries)):
                wanted = min(len(queries), number + 1 + ahead)
                started += [writer.submit(write, later) for later in range(len(started), wanted)]
                path = started[number].result()
                yield path
                path.unlink()

        try:
            yield files()
        finally:
            writer.shutdown(wait=False, cancel_futures=True)
            cursor.interrupt()
            writer.shutdown()


def fingerprint(db: Connection, table: str, names: list[str]) -> tuple[int, int]:
    """The row count, and a hash of these columns that ignores row order."""
    content = f"to_json(struct_pack({', '.join(names)}))::VARCHAR"
    return db.execute(f"SELECT count(*), bit_xor(md5_number({content})) FROM {table}").fetchall()[0]
