"""Opening the ledger at its newest format, and transactions that outlast a restart."""

import json
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, Executable, Table, create_engine, event, exc, inspect, make_url
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_fixed

from ehr_pipeline.ledger.damage import DamageCheck, damage_shown_by
from ehr_pipeline.models.faults import redact
from ehr_pipeline.workspace import migrations
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.settings import Settings

T = TypeVar("T")

FORMAT = 3
FORMAT_TABLE = "ehr_ledger_format"
_PATIENCE_SECONDS = 30


class LedgerError(EhrError):
    exit_status = 1


class Database:
    def __init__(self, settings: Settings) -> None:
        url = _url(settings)
        self._damage = DamageCheck(settings.workspace, url)
        self._damage.check_file()
        self.engine = create_engine(url, pool_size=4, max_overflow=16)
        self._is_sqlite = self.engine.dialect.name == "sqlite"
        self._settings = settings
        self._retrying = Retrying(
            retry=retry_if_exception(_may_be_restarting),
            stop=stop_after_delay(_PATIENCE_SECONDS),
            wait=wait_fixed(0.25),
            reraise=True,
        )
        if self._is_sqlite:
            event.listen(self.engine, "connect", _prepare_sqlite)
            settings.workspace.folder("ledger")
        found = self.run(_format)
        if found == 0:
            self._damage.check_is_new("has lost its tables")
        if found < FORMAT:
            with settings.workspace.lock("migration"):
                self.run(self._migrate)
        self._damage.note_it_exists()

    def run(self, work: Callable[[Connection], T]) -> T:
        """One transaction. While a server is restarting, it is tried again."""
        try:
            return self._transaction(work) if self._is_sqlite else self._retrying(self._transaction, work)
        except json.JSONDecodeError:
            raise self._damage.damaged("an entry is not JSON") from None
        except exc.DatabaseError as error:
            if cause := damage_shown_by(error.orig):
                raise self._damage.damaged(cause) from None
            if not _is_unusable(error):
                raise
            raise LedgerError(
                f"The ledger cannot be used ({' '.join(redact(str(error.orig)).split())}). Finished cells are kept: "
                "free some disk or check ledger_url, and run the same command again."
            ) from None

    def execute(self, statement: Executable, values: Any = None) -> None:
        """One statement as a transaction of its own."""
        self.run(lambda connection: connection.execute(statement, values))

    def rows(self, query: Executable, values: Any = None) -> Sequence[Any]:
        return self.run(lambda connection: connection.execute(query, values).all())

    def _transaction(self, work: Callable[[Connection], T]) -> T:
        with self.engine.begin() as connection:
            return work(connection)

    def upsert(self, table: Table) -> Any:
        """An INSERT that takes ON CONFLICT, which both databases spell alike."""
        return import_module(f"sqlalchemy.dialects.{self.engine.dialect.name}").insert(table)

    def take_turns(self, connection: Connection) -> None:
        """Call this first in a transaction, which then runs while no other that called it does."""
        connection.exec_driver_sql("BEGIN IMMEDIATE" if self._is_sqlite else "SELECT pg_advisory_xact_lock(20261225)")

    def close(self) -> None:
        self.engine.dispose()

    def _migrate(self, connection: Connection) -> None:
        from alembic import command
        from alembic.config import Config

        if self._is_sqlite:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        self.take_turns(connection)
        config = Config(attributes={"connection": connection, "settings": self._settings})
        config.set_main_option("script_location", str(Path(migrations.__file__).parent).replace("%", "%%"))
        command.upgrade(config, "head")


def _is_unusable(error: BaseException) -> bool:
    """Whether the database itself is at fault, and not our statement."""
    return type(error) in (exc.OperationalError, exc.DatabaseError)


def _may_be_restarting(error: BaseException) -> bool:
    return _is_unusable(error) and "authentication failed" not in str(error)


def _url(settings: Settings) -> URL:
    if settings.ledger_url is None:
        return URL.create("sqlite", database=str(settings.workspace.home / "ledger" / "ledger.sqlite"))
    text = settings.ledger_url.get_secret_value()
    if not text.startswith(("postgres://", "postgresql://", "postgresql+psycopg://")):
        raise EhrError("ledger_url is not a PostgreSQL URL. Write it like postgresql://user:password@host:5432/name.")
    return make_url(text).set(drivername="postgresql+psycopg")


def _prepare_sqlite(connection: Any, _: object) -> None:
    # In WAL mode a commit then survives any death of the process without waiting for the disk.
    connection.executescript("PRAGMA busy_timeout = 120000; PRAGMA synchronous = NORMAL")


def _format(connection: Connection) -> int:
    if not inspect(connection).has_table(FORMAT_TABLE):
        return 0
    found = str(connection.exec_driver_sql(f"SELECT version_num FROM {FORMAT_TABLE}").scalar() or 0)
    if not found.isdecimal() or int(found) > FORMAT:
        raise EhrError(f"The ledger has format {found}, and this release reads up to {FORMAT}. Upgrade ehr-pipeline.")
    return int(found)
