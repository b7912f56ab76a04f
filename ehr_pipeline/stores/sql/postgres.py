"""The one door to PostgreSQL: connections to the embedded server or to the user's own."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_fixed

from ehr_pipeline.stores.embedded_postgres.hold import Embedded
from ehr_pipeline.stores.limits import StoreClosedError, StoreDownError
from ehr_pipeline.workspace.disk import says_disk_is_full
from ehr_pipeline.workspace.errors import DiskFullError, EhrError
from ehr_pipeline.workspace.folder import Workspace

Connection = psycopg.Connection[Any]
Error = psycopg.Error

_EMBEDDED_SECONDS = 120
_OWN_SECONDS = 10
"""How long a server that refuses connections is taken to be restarting."""
_DEFAULTS: dict[str, Any] = {"connect_timeout": _OWN_SECONDS, "client_encoding": "utf8"}
_LOGIN_REFUSED = re.compile(
    r'authentication failed|no password|not permitted to log in|(role|database) ".*" does not exist'
)


class Server:
    """A PostgreSQL server. Without a `dsn` it is the workspace's own, which runs at least until this is closed.

    `setting` names where the user gave the `dsn`.
    """

    def __init__(self, workspace: Workspace, dsn: str | None, setting: str = "PG_DSN") -> None:
        self._setting = setting
        try:
            self._own: dict[str, Any] = conninfo_to_dict(dsn) if dsn else {}
        except Error:  # its message would quote the password
            example = "postgresql://user:password@host:5432/name"
            raise EhrError(f"{setting} cannot be read. Write it like {example}.") from None
        self._embedded = None if dsn else Embedded(workspace.folder("postgres"))
        self._closed = threading.Event()

    def connect(self, **overrides: Any) -> Connection:
        """A new connection, as the administrator unless `overrides` name another. A starting server is waited for."""
        patiently = Retrying(
            retry=retry_if_exception(self._may_be_starting),
            stop=stop_after_delay(_EMBEDDED_SECONDS if self._embedded else _OWN_SECONDS),
            wait=wait_fixed(0.05),
            reraise=True,
        )
        try:
            return patiently(self._connect_once, overrides)
        except psycopg.OperationalError as error:
            raise self._unreachable(error) from None

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """As the administrator. Whatever stops it leaves nothing half done."""
        try:
            with self.connect() as connection:
                yield connection
        except (psycopg.OperationalError, psycopg.errors.InsufficientPrivilege) as error:
            if says_disk_is_full(str(error)):
                raise DiskFullError("PostgreSQL's tables") from None
            raise StoreDownError(
                f"PostgreSQL stopped the work ({one_line(error)}). It needs free disk, and a user who "
                "may create schemas and roles. Mend that and run the same command again."
            ) from None

    def stop_connecting(self) -> None:
        """End every wait for the server, and start it no more."""
        self._closed.set()

    def close(self) -> None:
        self.stop_connecting()
        if self._embedded:
            self._embedded.close()

    def _connect_once(self, overrides: dict[str, Any]) -> Connection:
        if self._closed.is_set():
            raise StoreClosedError
        address = self._embedded.address() if self._embedded else self._own
        return psycopg.connect(**_DEFAULTS | address | overrides)

    def _may_be_starting(self, error: BaseException) -> bool:
        if not isinstance(error, psycopg.OperationalError) or _LOGIN_REFUSED.search(str(error)):
            return False
        return not says_disk_is_full(str(error)) and not (self._embedded and self._embedded.failure())

    def _unreachable(self, error: Error) -> EhrError:
        failure = self._embedded.failure() if self._embedded else None
        cause = one_line(failure or error)
        if says_disk_is_full(cause):
            return DiskFullError("PostgreSQL's tables")
        if not self._embedded:
            remedy = f"Check {self._setting}"
        elif _LOGIN_REFUSED.search(cause):
            remedy = "Run `ehr build --force`"
        else:
            remedy = "Delete the workspace's folder `postgres` and run `ehr build`, or set PG_DSN to a server"
        return StoreDownError(f"PostgreSQL cannot be reached ({cause}). {remedy}.")


def one_line(error: object) -> str:
    """PostgreSQL's message, which may have several lines, on one."""
    return " ".join(str(error).split())
