"""The connections of one store's reader: psycopg's pool, made to say why it has none and to stop what is running."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from psycopg_pool import ConnectionPool, PoolClosed, PoolTimeout

from ehr_pipeline.stores.limits import StoreClosedError
from ehr_pipeline.stores.sql.postgres import Connection, Error
from ehr_pipeline.workspace.errors import EhrError

_LOOK_SECONDS = 0.25
"""How often a query that waits for a connection looks whether connecting has failed."""
_CANCEL_SECONDS = 1

# The pool would print each lost connection, which is either made again or raised as an error.
logging.getLogger("psycopg.pool").addHandler(logging.NullHandler())


class Pool:
    """Up to `size` connections that `connect` makes. Safe to share between threads."""

    def __init__(self, connect: Callable[[], Connection], size: int) -> None:
        self._failure: Exception | None = None
        self._busy: set[Connection] = set()
        owner = self

        class Connector(Connection):
            @classmethod
            def connect(cls, *_: Any, **__: Any) -> Any:
                try:
                    return connect()
                except (EhrError, Error, OSError) as error:  # the pool connects in a thread, and keeps no error
                    owner._failure = error
                    raise

        self._pool: ConnectionPool[Any] = ConnectionPool(
            connection_class=Connector, min_size=1, max_size=size, reconnect_timeout=0, num_workers=1, open=True
        )

    @property
    def closed(self) -> bool:
        return self._pool.closed

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        """A connection, whose transaction is rolled back afterwards."""
        connection = self._take()
        self._busy.add(connection)
        try:
            yield connection
        finally:
            self._busy.discard(connection)
            with suppress(Error):
                connection.rollback()
            if connection.broken:
                self._pool.check()  # a restart has broken the others too
            self._pool.putconn(connection)

    def close(self) -> None:
        """Close the idle connections, and cancel the queries of the others."""
        self._pool.close(timeout=_CANCEL_SECONDS)
        deadline = time.monotonic() + _CANCEL_SECONDS
        while self._busy and time.monotonic() < deadline:  # a request to cancel is lost if it comes before the query
            for connection in self._busy.copy():
                with suppress(Error):
                    connection.cancel_safe(timeout=_CANCEL_SECONDS)
            time.sleep(0.02)

    def _take(self) -> Connection:
        earlier_failure = self._failure
        while True:
            try:
                return self._pool.getconn(_LOOK_SECONDS)
            except PoolClosed:
                raise StoreClosedError from None
            except PoolTimeout:
                if self._failure and self._failure is not earlier_failure:
                    raise self._failure from None
