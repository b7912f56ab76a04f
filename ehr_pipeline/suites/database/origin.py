"""Where a suite's database and questions come from: a table of the settings."""

from pathlib import Path
from typing import Any

from ehr_pipeline.builds.build import Build
from ehr_pipeline.questions.bank import Bank
from ehr_pipeline.questions.own import Entry
from ehr_pipeline.suites.database import gold, question_files
from ehr_pipeline.suites.database.store import clock
from ehr_pipeline.suites.database.store.access import Database, Server
from ehr_pipeline.suites.database.store.address import Address
from ehr_pipeline.workspace.settings import DatabaseSettings, Settings, config_path


class Origin:
    """A user's database and their questions on it. EHRSQL's subclass has its own address, conventions and gold."""

    def __init__(self, name: str, table: DatabaseSettings) -> None:
        self.name, self.table, self.setting = name, table, f"databases.{name}"

    def address(self, build: Build | None = None) -> Address:
        return Address.parse(self.table.url.get_secret_value(), f"{self.setting}.url", config_path().parent)

    def place(self, settings: Settings, engine: str, store: Path) -> Path | Server:
        """The store that holds a file's copy, or the way to a server."""
        if engine == "postgresql":
            return Server(settings.workspace, self.address, self.table.accept_write_role)
        return store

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

    def _paths(self) -> list[Path]:
        return [config_path().parent / path.expanduser() for path in self.table.questions]

    def _entries(self, build: Build) -> list[Entry]:
        address = self.address()
        own_name = address.path.stem if address.path else address.url.partition("?")[0].rpartition("/")[2]
        return question_files.read(self._paths(), self.table.db_id, [own_name, self.name], self.setting)
