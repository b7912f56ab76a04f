"""The only module that imports Kuzu."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import kuzu

from ehr_pipeline.stores.limits import MIB
from ehr_pipeline.stores.replies import Row

DAMAGE = ("IO exception", "Runtime exception: Reading past the end of the file")
"""How the errors begin that a damaged file causes, whatever the query."""

_ADDRESS_SPACE = 2**36
"""The largest database. Kuzu maps this much for each one that is open; by default 8 TB, which runs out."""


@dataclass(frozen=True)
class KuzuResult:
    """The outcome of one statement: the name and the type of each column, and the rows."""

    columns: list[str]
    types: list[str]
    rows: Iterator[Any]


class KuzuDatabase:
    """An open database, for any number of threads. Kuzu reports every failure as a RuntimeError."""

    def __init__(self, path: Path, *, buffer_mb: int, threads: int = 0, writable: bool = False) -> None:
        self._database = kuzu.Database(
            path,
            read_only=not writable,
            buffer_pool_size=buffer_mb * MIB,
            max_num_threads=threads,
            max_db_size=_ADDRESS_SPACE,
        )
        self._idle: list[tuple[kuzu.Connection, dict[str, kuzu.PreparedStatement]]] = []
        self._busy: set[kuzu.Connection] = set()

    @contextmanager
    def stream(
        self, text: str, parameters: dict[str, Any] | None = None, seconds: float | None = None
    ) -> Iterator[KuzuResult]:
        """The result of one statement, to be read inside the block."""
        try:
            connection, prepared = self._idle.pop()
        except IndexError:
            connection, prepared = self._connect(), {}
        self._busy.add(connection)
        try:
            connection.set_query_timeout(max(1, round(seconds * 1000)) if seconds else 0)
            if parameters and text not in prepared:  # only our own queries have any, and they are few
                prepared[text] = kuzu.PreparedStatement(connection, text, parameters)
            result = connection.execute(prepared[text] if parameters else text, parameters)
            if isinstance(result, list):
                raise ValueError("Kuzu was given several statements at once.")
            try:
                yield KuzuResult(result.get_column_names(), result.get_column_data_types(), result)
            finally:
                result.close()
        finally:
            self._busy.discard(connection)
            self._idle.append((connection, prepared))

    def _connect(self) -> kuzu.Connection:
        """With its zone maps, Kuzu skips rows that a filter such as `CAST(e.start AS DATE) >= date(…)` should keep."""
        connection = kuzu.Connection(self._database)
        connection.execute("CALL enable_zone_map=false")
        return connection

    def query(self, text: str, parameters: dict[str, Any] | None = None) -> list[Row]:
        with self.stream(text, parameters) as result:
            return [dict(zip(result.columns, row, strict=True)) for row in result.rows]

    def interrupt(self) -> None:
        """Ask the statements that are running to stop."""
        for connection in self._busy.copy():
            connection.interrupt()

    def close(self) -> None:
        while self._idle:
            connection, prepared = self._idle.pop()
            prepared.clear()
            connection.close()
        self._database.close()
