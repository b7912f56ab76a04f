"""A SQLite database: reading it for a build and, as a worker process, running a model's SQL on it."""

import hashlib
import re
import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from ehr_pipeline.stores.limits import QueryLimits
from ehr_pipeline.stores.replies import rejected, reply
from ehr_pipeline.stores.worker import Message, serve
from ehr_pipeline.suites.database.store.catalog import Column, ForeignKey, Table
from ehr_pipeline.suites.database.store.references import Definition
from ehr_pipeline.suites.database.store.source import UnreadableError
from ehr_pipeline.workspace.quoting import sql_name, sql_string

_STEPS_BETWEEN_TIME_CHECKS = 100_000
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_IOERR", "SQLITE_NOTADB", "SQLITE_CANTOPEN")
_PRAGMAS_OF_FULL_TEXT_TABLES = ("data_version", "page_size")


def settle(path: Path) -> None:
    """Fold a copy's journal into it, so that it is one file that can be read without writing."""
    try:
        with closing(sqlite3.connect(path)) as db:
            db.execute("PRAGMA journal_mode = DELETE")
            db.execute("SELECT count(*) FROM sqlite_master")
    except sqlite3.DatabaseError as error:
        raise UnreadableError(error) from None


class FileSource:
    """The `Source` for a SQLite file."""

    def __init__(self, path: Path) -> None:
        self._db = _connect(path)

    def close(self) -> None:
        self._db.close()

    def rows(self, query: str) -> Iterator[Sequence[Any]]:
        try:
            yield from self._db.execute(query)
        except sqlite3.DatabaseError as error:
            raise UnreadableError(error) from None

    def tables(self) -> list[Table]:
        listed = "SELECT name, type FROM pragma_table_list WHERE schema = 'main' ORDER BY name"
        return [self._table(name, kind) for name, kind in list(self.rows(listed)) if not name.startswith("sqlite_")]

    def definitions(self) -> list[Definition]:
        """The views. SQLite stores no functions, and lets no generated column read the clock."""
        views = self.rows("SELECT name, sql FROM sqlite_master WHERE type = 'view'")
        return [Definition(name.lower(), sql) for name, sql in views]

    def fingerprint(self, table: Table) -> tuple[int, str]:
        count = total = 0
        for row in self.rows(f"SELECT * FROM {table.in_sql}"):
            count += 1
            total += int.from_bytes(hashlib.blake2b(repr(row).encode(), digest_size=8).digest())
        return count, str(total)

    def for_graph(self, table: Table) -> list[tuple[str, str]]:
        """Each column's expression and type. In SQLite any column can hold any value, so the values decide the type."""
        names = [sql_name(column.name) for column in table.columns]
        stored_as = ", ".join(f"group_concat(DISTINCT nullif(typeof({name}), 'null'))" for name in names)
        [kinds] = self.rows(f"SELECT {stored_as} FROM {table.in_sql}")
        return [(name, _graph_type(kind)) for name, kind in zip(names, kinds, strict=True)]

    def _table(self, name: str, kind_of_table: str) -> Table:
        visible = f"SELECT name, type, pk FROM pragma_table_xinfo({sql_string(name)}) WHERE hidden <> 1"
        try:
            described = list(self.rows(visible))
        except UnreadableError:  # a view of something that is gone, which is named when its rows are read
            described = []
        primary = sorted((place, column) for column, _, place in described if place)
        pairs, parents = defaultdict(list), {}
        listed = f'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list({sql_string(name)}) ORDER BY id, seq'
        for key, parent, own, theirs in self.rows(listed):
            parents[key] = parent
            pairs[key].append((own, theirs))
        keys = [
            ForeignKey(tuple(own for own, _ in ends), parents[key], tuple(theirs for _, theirs in ends if theirs))
            for key, ends in pairs.items()
        ]
        columns = tuple(Column(column, kind) for column, kind, _ in described)
        whole = name.rpartition("_")[0] if kind_of_table == "shadow" else ""
        return Table(name, "", columns, tuple(column for _, column in primary), tuple(keys), part_of=whole)


def _graph_type(stored_as: str | None) -> str:
    if stored_as == "integer":
        return "BIGINT"
    return "DOUBLE" if re.fullmatch(r"(?:(?:integer|real),?)+", stored_as or "") else "VARCHAR"


def _connect(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(f"{path.as_uri()}?mode=ro&immutable=1", uri=True)
    db.text_factory = partial(bytes.decode, errors="replace")
    return db


def _open(path: Path, limits: QueryLimits) -> Callable[[str], Message]:
    db = _connect(path)
    db.executescript("PRAGMA query_only = ON; PRAGMA temp_store = MEMORY; PRAGMA cache_size = -64000")
    db.execute("SELECT count(*) FROM sqlite_master")
    db.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    db.set_authorizer(_authorize)
    return partial(_answer, db, limits)


def _authorize(action: int, name: str | None, *_: object) -> int:
    """Have SQLite itself refuse settings and other files, in case the guard misses one. VACUUM INTO attaches a file."""
    is_setting = action == sqlite3.SQLITE_PRAGMA and name not in _PRAGMAS_OF_FULL_TEXT_TABLES
    return sqlite3.SQLITE_DENY if is_setting or action == sqlite3.SQLITE_ATTACH else sqlite3.SQLITE_OK


def _answer(db: sqlite3.Connection, limits: QueryLimits, text: str) -> Message:
    deadline = time.monotonic() + limits.seconds
    db.set_progress_handler(lambda: time.monotonic() > deadline, _STEPS_BETWEEN_TIME_CHECKS)
    try:
        with closing(db.execute(text)) as result:
            return {"reply": reply([column[0] for column in result.description or ()], result, limits)}
    except MemoryError:
        return {"refusal": str(limits.out_of_memory()), "spent": True}
    except sqlite3.Error as error:
        kind = getattr(error, "sqlite_errorname", "")
        if kind.startswith(_DAMAGE):
            return {"down": str(error)}
        return {"refusal": str(limits.out_of_time() if kind == "SQLITE_INTERRUPT" else rejected("SQLite", str(error)))}


if __name__ == "__main__":
    serve(_open)
