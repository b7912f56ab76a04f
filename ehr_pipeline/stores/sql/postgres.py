"""The one door to PostgreSQL: connections to the embedded server or to the user's own."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from ehr_pipeline.errors import EhrError
from ehr_pipeline.stores.embedded_postgres.hold import Embedded
from ehr_pipeline.stores.limits import StoreDownError
from ehr_pipeline.workspace import Workspace

Connection = psycopg.Connection[Any]
Error = psycopg.Error

_EMBEDDED_SECONDS = 120
_OWN_SECONDS = 10
"""How long a server that refuses connections is taken to be restarting."""
_DEFAULTS: dict[str, Any] = {"connect_timeout": _OWN_SECONDS, "client_encoding": "utf8"}


class Server:
    def __init__(self, workspace: Workspace, dsn: str | None) -> None:
        try:
            self._own: dict[str, Any] = conninfo_to_dict(dsn) if dsn else {}
        except Error:  # its message would quote the password
            raise EhrError("PG_DSN cannot be read. Write it like postgresql://user:password@host:5432/name.") from None
        self._embedded = None if dsn else Embedded(workspace.folder("postgres"))

    def connect(self, **overrides: str) -> Connection:
        deadline = time.monotonic() + (_EMBEDDED_SECONDS if self._embedded else _OWN_SECONDS)
        while True:
            address: dict[str, Any] = (self._embedded.address() if self._embedded else self._own) | overrides
            try:
                return psycopg.connect(**_DEFAULTS | address)
            except psycopg.OperationalError as error:
                failure = self._embedded.failure() if self._embedded else None
                if failure or time.monotonic() > deadline or "authentication failed" in str(error):
                    remedy = "Free some disk, or set PG_DSN to a server" if self._embedded else "Check PG_DSN"
                    cause = " ".join((failure or str(error)).split())
                    raise StoreDownError(f"PostgreSQL cannot be reached ({cause}). {remedy}.") from None
            time.sleep(0.05)

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """As the administrator. Whatever stops it leaves nothing half done."""
        try:
            with self.connect() as connection:
                yield connection
        except (psycopg.OperationalError, psycopg.errors.InsufficientPrivilege) as error:
            raise StoreDownError(
                f"PostgreSQL stopped the work ({' '.join(str(error).split())}). It needs free disk, and a user who "
                "may create schemas and roles. Mend that and run the same command again."
            ) from None

    def close(self) -> None:
        if self._embedded:
            self._embedded.close()
