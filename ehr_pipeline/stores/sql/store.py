"""A tier's PostgreSQL tables, open for reading as a role that can do nothing else."""

import threading
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

from ehr_pipeline.errors import RefusalError
from ehr_pipeline.stores.limits import QueryLimits, StoreDownError
from ehr_pipeline.stores.replies import Row, ToolResult, rejected, reply
from ehr_pipeline.stores.sql import guard as sql_guard
from ehr_pipeline.stores.sql import load as sql_load
from ehr_pipeline.stores.sql.postgres import Connection, Error, Server

T = TypeVar("T")

_CANCELLED, _OUT_OF_MEMORY, _TEMPORARY_FILES = "57014", "53200", "53400"
_SERVER_FAULTS = ("53", "57", "58", "XX001", "XX002")

# A row too large for any reply is blanked by the server, so that it never reaches this process.
_BOUNDED = """
    SELECT _kept.*, _size.large
    FROM (SELECT * FROM ({query}) _asked LIMIT {rows}) _row
    CROSS JOIN LATERAL (SELECT octet_length(_row::text) > {most} AS large) _size
    LEFT JOIN LATERAL (SELECT _row.* WHERE NOT _size.large OFFSET 0) _kept ON true"""


class Sql:
    """Safe to share between threads."""

    def __init__(self, server: Server, schema: str, limits: QueryLimits) -> None:
        self._server, self.limits = server, limits
        with server.transaction() as admin:
            if not sql_load.exists(admin, schema):
                raise StoreDownError("The PostgreSQL server does not hold this tier. Run `ehr build`.")
            [(user, password)] = admin.execute(f"SELECT name, password FROM {schema}.reader")
            database = admin.info.dbname
        # With one process and every scan from the start, a query gives the same rows in the same order each time.
        settings = {
            "search_path": schema,
            "default_transaction_read_only": "on",
            "standard_conforming_strings": "on",
            "timezone": "UTC",
            "max_parallel_workers_per_gather": "0",
            "synchronize_seqscans": "off",
            "client_connection_check_interval": "1000",
        }
        options = " ".join(f"-c {name}={value}" for name, value in settings.items())
        self._login = {"user": user, "password": password, "dbname": database, "options": options}
        self._idle: list[Connection] = []
        self._turns = threading.Semaphore(limits.concurrent * 4)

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
        query = sql_guard.check(text, limits, self._impure)
        bounded = _BOUNDED.format(query=query, rows=limits.rows + 1, most=limits.reply_bytes)

        def run(connection: Connection) -> ToolResult:
            connection.execute(f"SET LOCAL statement_timeout = {max(1, round(limits.seconds * 1000))}")
            result = connection.execute(bounded, prepare=True)  # a prepared statement cannot be several
            columns = [column.name for column in result.description or ()][:-1]
            return reply(columns, (["x" * limits.reply_bytes] if large else row for *row, large in result), limits)

        try:
            return self._with_connection(run)
        except Error as error:
            if error.sqlstate == _CANCELLED:
                raise limits.out_of_time() from None
            if error.sqlstate in (_OUT_OF_MEMORY, _TEMPORARY_FILES):
                raise RefusalError("The query was stopped at the memory limit. Filter earlier or aggregate.") from None
            if (error.sqlstate or "").startswith(_SERVER_FAULTS):
                raise StoreDownError(f"PostgreSQL failed ({error}). Mend that and run the command again.") from None
            said = filter(None, (error.diag.message_primary or str(error), error.diag.message_hint))
            raise rejected("PostgreSQL", ". ".join(said)) from None

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    @cached_property
    def _impure(self) -> frozenset[str]:
        return frozenset(row["lower"] for row in self.query(sql_guard.IMPURE_FUNCTIONS))

    def _with_connection(self, work: Callable[[Connection], T]) -> T:
        """A lost connection is a restart, and the work is done again, until it is clear that the work is the cause."""
        with self._turns:
            for attempt in range(3):
                connection = self._take(fresh=attempt > 0)
                try:
                    try:
                        return work(connection)
                    finally:
                        connection.rollback()
                except Error:
                    if not connection.broken:
                        raise
                finally:
                    if not connection.closed:
                        self._idle.append(connection)
        raise RefusalError("The query crashed the database engine. Write it another way.")

    def _take(self, fresh: bool) -> Connection:
        try:
            if not fresh:
                return self._idle.pop()
        except IndexError:
            pass
        return self._server.connect(**self._login)
