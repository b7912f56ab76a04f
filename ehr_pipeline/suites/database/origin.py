"""Where a suite's database and questions come from: a table of the settings."""

import tempfile
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from ehr_pipeline.builds.build import Build
from ehr_pipeline.questions.bank import Bank
from ehr_pipeline.questions.own import Entry
from ehr_pipeline.stores.limits import StoreDownError
from ehr_pipeline.suites.database import gold, question_files
from ehr_pipeline.suites.database.store import clock, files
from ehr_pipeline.suites.database.store.access import Database, reading
from ehr_pipeline.suites.database.store.address import Address, UserServer
from ehr_pipeline.suites.database.store.catalog import Catalog
from ehr_pipeline.suites.database.store.source import Source, following, read_beyond, read_catalog
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.folder import Workspace
from ehr_pipeline.workspace.settings import DatabaseSettings, config_path


class Origin:
    """A user's database and their questions on it. EHRSQL's subclass has its own address, conventions and gold."""

    def __init__(self, name: str, table: DatabaseSettings) -> None:
        self.name, self.table, self.setting = name, table, f"databases.{name}"

    def address(self, build: Build | None = None) -> Address:
        return Address.parse(self.table.url.get_secret_value(), f"{self.setting}.url", config_path().parent)

    def server(self, workspace: Workspace, check: Callable[[Source], None] | None = None) -> UserServer:
        return UserServer(workspace, self.address, self.table.accept_write_role, check)

    def place(self, workspace: Workspace, catalog: Catalog, store: Path) -> Path | UserServer:
        """Where the catalog's own data is read: in the store that holds a file's copy, or in a checked snapshot."""
        return self.server(workspace, partial(self._require, catalog)) if catalog.engine == "postgresql" else store

    def catalog(self, source: Source, engine: str) -> Catalog:
        """The catalog of the chosen tables, as they are now."""
        return read_catalog(source, engine, self.table.tables, self.setting, self._data_version(engine))

    def with_what_gold_reads(self, build: Build, source: Source, catalog: Catalog) -> Catalog:
        """The catalog, whose content then covers whatever else gold reads. A `data_version` already does."""
        queries = [] if self._data_version(catalog.engine) else self.gold_sql(build)
        return following(source, catalog, read_beyond(source, catalog, queries))

    def gold_sql(self, build: Build) -> list[str]:
        return [str(entry.fields["sql"]) for entry in build.once(self._entries) if "sql" in entry.fields]

    def watch(self, workspace: Workspace, catalog: Catalog) -> Callable[[], None]:
        """A function that raises unless the user's own database, and not our copy, still holds the catalog's data."""
        same_versions, lock, last_start = {catalog.file_version}, threading.Lock(), 0.0

        def check_server() -> None:
            with reading(self.server(workspace), catalog.engine) as source:
                self._require(catalog, source)

        def check_file() -> None:
            if (version := files.version(self.address(), workspace)) not in same_versions:
                with tempfile.TemporaryDirectory(prefix="ehr-database-") as scratch:
                    files.copy(self.address(), workspace, version, Path(scratch))
                    with reading(Path(scratch), catalog.engine) as source:
                        self._require(catalog, source)
                same_versions.add(version)

        check_now = check_server if catalog.engine == "postgresql" else check_file

        def check() -> None:
            nonlocal last_start
            asked = time.monotonic()
            with lock:
                if last_start < asked:  # or else a check that began while this one waited answers for it too
                    start = time.monotonic()
                    check_now()
                    last_start = start

        return check

    @property
    def about(self) -> str:
        """What a contestant is told of the database, apart from its schema."""
        now = f"It is now {self.table.now:%Y-%m-%d %H:%M:%S}." if self.table.now else ""
        return f"{self.table.about} {now}".strip()

    def conventions(self, engine: str) -> clock.Replacement | None:
        """How each query is rewritten before it runs: with `now` set, so that it reads a stopped clock."""
        return clock.stopped_at(self.table.now, engine) if self.table.now else None

    def questions_key(self, build: Build) -> object:
        """All that the bank is made from, apart from the data. Lines count if a note may name a skipped one."""
        entries = build.once(self._entries)
        places = [entry.place.rpartition("/")[2] for entry in entries] if self.table.skip_bad_gold else None
        return [entry.fields for entry in entries], places, self.table.now, build.settings.date_order

    def bank(self, build: Build, database: Database) -> Bank:
        order = build.settings.date_order
        day_first = None if order is None else order == "day-first"
        return gold.bank(build.once(self._entries), database, self.table.skip_bad_gold, day_first)

    def remember(self, build: Build) -> dict[str, Any]:
        """What later commands need to know. A database that was given to the API is kept without its password."""
        kept: dict[str, Any] = {"sensitive": self.table.sensitive}
        if build.settings.is_argument(self.name):
            given = self.table.model_dump(mode="json", exclude={"url", "questions"}, exclude_defaults=True)
            kept["database"] = given | {"url": self.address().url, "questions": list(map(str, self._paths()))}
        return kept

    def _data_version(self, engine: str) -> str:
        return self.table.data_version if engine == "postgresql" else ""

    def _require(self, built: Catalog, source: Source) -> None:
        try:
            content = following(source, self.catalog(source, built.engine), built.followed).content
        except StoreDownError:
            raise
        except EhrError:  # the chosen tables are gone
            content = None
        if content != built.content:
            raise StoreDownError(
                f"The data of {self.name} has changed since its gold was made. Run the command again when it is at "
                f"rest, or point {self.setting}.url at a copy that stays the same."
            )

    def _paths(self) -> list[Path]:
        return [config_path().parent / path.expanduser() for path in self.table.questions]

    def _entries(self, build: Build) -> list[Entry]:
        address = self.address()
        own_name = address.path.stem if address.path else address.url.partition("?")[0].rpartition("/")[2]
        return question_files.read(self._paths(), self.table.db_id, [own_name, self.name], self.setting)
