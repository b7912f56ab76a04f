"""The one door to Kuzu."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import kuzu

from ehr_pipeline.stores.limits import MIB
from ehr_pipeline.stores.replies import Row

_ADDRESS_SPACE = 2**36
"""The largest database. Kuzu maps this much for each one that is open; by default 8 TB, which runs out."""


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

    @contextmanager
    def stream(
        self, text: str, parameters: dict[str, Any] | None = None, seconds: float | None = None
    ) -> Iterator[tuple[list[str], Iterator[Any]]]:
        """The column names and rows of one statement."""
        try:
            connection, prepared = self._idle.pop()
        except IndexError:
            connection, prepared = kuzu.Connection(self._database), {}
        try:
            connection.set_query_timeout(max(1, round(seconds * 1000)) if seconds else 0)
            if parameters and text not in prepared:  # only our own queries have any, and they are few
                prepared[text] = kuzu.PreparedStatement(connection, text, parameters)
            result = connection.execute(prepared[text] if parameters else text, parameters)
            if isinstance(result, list):
                raise ValueError("Kuzu was given several statements at once.")
            try:
                yield result.get_column_names(), result
            finally:
                result.close()
        finally:
            self._idle.append((connection, prepared))

    def query(self, text: str, parameters: dict[str, Any] | None = None) -> list[Row]:
        with self.stream(text, parameters) as (names, rows):
            return [dict(zip(names, row, strict=True)) for row in rows]

    def close(self) -> None:
        while self._idle:
            connection, prepared = self._idle.pop()
            prepared.clear()
            connection.close()
        self._database.close()
