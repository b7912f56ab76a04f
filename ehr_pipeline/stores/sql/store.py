"""PostgreSQL tables, open for reading within the limits. A tier's are read as a role that can do nothing else."""

import time
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeVar

from ehr_pipeline.stores.limits import QueryLimits, StoreClosedError, StoreDownError
from ehr_pipeline.stores.replies import Row, ToolResult, rejected, reply
from ehr_pipeline.stores.sql import guard as sql_guard
from ehr_pipeline.stores.sql import postgres_dialect, postgres_values, schemas
from ehr_pipeline.stores.sql.postgres import Connection, Error, Server, one_line
from ehr_pipeline.stores.sql.postgres_pool import Pool
from ehr_pipeline.workspace.errors import DiskFullError, EhrError, RefusalError

T = TypeVar("T")

_CANCELLED, _DISK_FULL, _OUT_OF_MEMORY, _TEMPORARY_FILES = "57014", "53100", "53200", "53400"
_SERVER_FAULTS = ("08", "40", "53", "55P03", "57", "58", "72", "HV", "XX001", "XX002")
"""The states of errors that no query is to blame for, such as a lock, a standby's recovery or a lost foreign server."""
_ATTEMPTS = 3

# A row too large for any reply is blanked by the server, so that it never reaches this process.
_BOUNDED = """
    SELECT _kept.*, _size.large
    FROM (SELECT * FROM ({query}) _asked LIMIT {rows}) _row
    CROSS JOIN LATERAL (SELECT octet_length(ROW(_row.*)::text) > {most} AS large) _size
    LEFT JOIN LATERAL (SELECT _row.* WHERE NOT _size.large OFFSET 0) _kept ON true"""

# With one process and every scan from the start, a query gives the same rows in the same order each time.
_SETTINGS = {
    "default_transaction_read_only": "on",
    "standard_conforming_strings": "on",
    "datestyle": "ISO",
    "intervalstyle": "postgres",
    "max_parallel_workers_per_gather": "0",
    "synchronize_seqscans": "off",
    "client_connection_check_interval": "1000",
}


class ReadOnlySql:
    """Runs queries on the read-only connections that `connect` makes. Safe to share between threads."""

    def __init__(self, connect: Callable[[], Connection], limits: QueryLimits) -> None:
        self.limits = limits
        self._pool = Pool(connect, limits.concurrent * 4)

    def query(self, text: str, /, **parameters: Any) -> list[Row]:
        """Run SQL of our own, with `%(name)s` parameters."""

        def run(connection: Connection) -> list[Row]:
            result = connection.execute(text, parameters or None)
            names = [column.name for column in result.description or ()]
            return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

        return self._with_connection(run)

    def untrusted(self, text: str) -> ToolResult:
        """Run SQL that a model wrote, within the limits, or raise a RefusalError that tells it why not."""
        limits = self.limits
        query = sql_guard.check(text, limits, self._dialect)
        bounded = _BOUNDED.format(query=query, rows=limits.rows + 1, most=limits.reply_bytes)

        def run(connection: Connection) -> ToolResult:
            started = time.monotonic()
            try:
                connection.execute(f"SET LOCAL statement_timeout = {_milliseconds(limits.seconds)}")
                result = connection.execute(bounded, prepare=True)  # a prepared statement cannot be several
            except Error as error:
                if connection.broken:
                    raise
                raise self._blame(error, time.monotonic() - started) from None
            columns = [column.name for column in result.description or ()][:-1]
            return reply(columns, (["x" * limits.reply_bytes] if large else row for *row, large in result), limits)

        return self._with_connection(run)

    def close(self) -> None:
        """Close the connections. A query that is running ends at once, in a StoreClosedError."""
        self._pool.close()

    @cached_property
    def _dialect(self) -> sql_guard.Dialect:
        return postgres_dialect.read(self.query)

    def _blame(self, error: Error, seconds: float) -> EhrError:
        """A refusal if the query caused this error after so many seconds, and otherwise an error of the store."""
        state = error.sqlstate or ""
        if state == _CANCELLED and seconds >= self.limits.seconds - 0.001:
            return self.limits.out_of_time()
        if state in (_OUT_OF_MEMORY, _TEMPORARY_FILES):
            return RefusalError("The query was stopped at the memory limit. Filter earlier or aggregate.")
        if state == _DISK_FULL:
            return DiskFullError("PostgreSQL's temporary files")
        if state.startswith(_SERVER_FAULTS):
            return _failed(error)
        said = filter(None, (error.diag.message_primary or str(error), error.diag.message_hint))
        return rejected("PostgreSQL", ". ".join(said))

    def _with_connection(self, work: Callable[[Connection], T]) -> T:
        """A lost connection is a restart, and the work is done again, until it is clear that the work is the cause."""
        losses = []
        for _ in range(_ATTEMPTS):
            with self._pool.connection() as connection:
                try:
                    return self._checked(work, connection)
                except Error as error:
                    if not connection.broken:
                        raise
                    losses.append(error)
        if any(loss.sqlstate for loss in losses):  # a backend that crashes gives no reason
            raise _failed(losses[-1])
        raise RefusalError("The query crashed the database engine. Write it another way.")

    def _checked(self, work: Callable[[Connection], T], connection: Connection) -> T:
        """The work's result or error, once it is known that a damaged store did not cause it."""
        try:
            result = work(connection)
        except (Error, EhrError):
            self._check(connection)
            raise
        self._check(connection)
        return result

    def _check(self, connection: Connection) -> None:
        if self._pool.closed:
            raise StoreClosedError
        if not connection.broken:
            connection.rollback()
            self._check_whole(connection)

    def _check_whole(self, connection: Connection) -> None:
        """Raise a StoreDownError if the tables are known to be damaged."""


class Sql(ReadOnlySql):
    """The reader of one tier's schema. Nothing is returned unless all of `tables` are whole."""

    def __init__(self, server: Server, schema: str, limits: QueryLimits, tables: Sequence[str]) -> None:
        self._server, self._schema, self._tables = server, schema, tables
        with server.transaction() as admin:
            login = schemas.reader_login(admin, schema)
        settings = reader_settings(limits) | {"search_path": schema, "timezone": "UTC"}
        self._login = login | {"options": " ".join(f"-c {name}={value}" for name, value in settings.items())}
        super().__init__(self._connect, limits)

    def _connect(self) -> Connection:
        connection = self._server.connect(**self._login)
        postgres_values.keep_exact(connection)
        schemas.lease(connection, self._schema)
        return connection

    def _check_whole(self, connection: Connection) -> None:
        schemas.check_whole(connection, self._tables)


def reader_settings(limits: QueryLimits) -> dict[str, str]:
    """A wait for a lock is no fault of the query, so it must end before the query's time does."""
    return _SETTINGS | {"lock_timeout": _milliseconds(limits.seconds / 2)}


def _milliseconds(seconds: float) -> str:
    return str(max(1, round(seconds * 1000)))


def _failed(error: Error) -> StoreDownError:
    return StoreDownError(f"PostgreSQL failed ({one_line(error)}). Mend that and run the command again.")
