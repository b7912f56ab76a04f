"""A model's queries on a user's PostgreSQL server, all in one snapshot that holds the data that their keys name."""

import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from ehr_pipeline.stores.limits import QueryLimits, StoreClosedError, StoreDownError
from ehr_pipeline.stores.sql.postgres import Connection, Error
from ehr_pipeline.stores.sql.store import ReadOnlySql
from ehr_pipeline.suites.database.store import postgres_server
from ehr_pipeline.suites.database.store.address import UserServer

T = TypeVar("T")

_ATTEMPTS = 3


class _SnapshotLostError(Exception):
    """The snapshot's transaction has ended, or a statement such as TRUNCATE has changed what it shows."""


@dataclass(frozen=True)
class _Snapshot:
    name: str
    schema_version: str
    transaction: ExitStack


class SnapshotSql(ReadOnlySql):
    """Takes and checks a snapshot at the first query, and another whenever that is lost. It holds no table's lock."""

    def __init__(self, server: UserServer, limits: QueryLimits) -> None:
        super().__init__(partial(postgres_server.connect, server, limits), limits)
        self._server = server
        self._snapshot: _Snapshot | None = None
        self._lock = threading.Lock()

    def close(self) -> None:
        super().close()
        self._drop(self._snapshot)

    def _with_connection(self, work: Callable[[Connection], T]) -> T:
        for _ in range(_ATTEMPTS):
            snapshot = self._take()
            try:
                return super()._with_connection(partial(_within, snapshot, work))
            except _SnapshotLostError:
                self._drop(snapshot)
        raise StoreDownError(
            f"The server of {self._server.address().setting} keeps dropping connections or changing its tables. "
            "Run the command again when it is at rest."
        )

    def _take(self) -> _Snapshot:
        with self._lock, ExitStack() as stack:
            if self._pool.closed:
                raise StoreClosedError
            if not self._snapshot:
                reader = stack.enter_context(postgres_server.ServerSource(self._server))
                self._snapshot = _Snapshot(reader.export_snapshot(), reader.schema_version, stack.pop_all())
            return self._snapshot

    def _drop(self, snapshot: _Snapshot | None) -> None:
        with self._lock:
            if snapshot and snapshot is self._snapshot:
                self._snapshot = None
                snapshot.transaction.close()


def _within(snapshot: _Snapshot, work: Callable[[Connection], T], connection: Connection) -> T:
    """The work's result or error, if it is known to have come from the snapshot."""
    try:
        connection.execute(f"SET TRANSACTION SNAPSHOT '{snapshot.name}'", prepare=False)
    except Error:
        raise _SnapshotLostError from None
    try:
        return work(connection)
    finally:
        version = None
        with suppress(Error, StoreDownError):
            version = postgres_server.latest_schema_version(connection)
        if version != snapshot.schema_version:
            raise _SnapshotLostError
