"""A user's database, open for a model's queries or for a build's."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from ehr_pipeline.stores.graph.store import Graph
from ehr_pipeline.stores.limits import QueryLimits, StoreDownError
from ehr_pipeline.stores.replies import ToolResult
from ehr_pipeline.stores.sql import guard
from ehr_pipeline.stores.worker_pool import Workers
from ehr_pipeline.suites.database.store import clock, dialects, files, references
from ehr_pipeline.suites.database.store.address import UserServer
from ehr_pipeline.suites.database.store.catalog import Catalog
from ehr_pipeline.suites.database.store.source import Source
from ehr_pipeline.workspace.errors import RefusalError

MOST_ROWS = 10_000
"""The most rows that a gold answer may have, or a result that is named as an answer."""
_MOST_BYTES = 5_000_000
_OPEN_TABLES = 400
"""The most tables that a graph's workers may have open between them. A worker takes 5 MB for each table."""


def reading(place: Path | UserServer, engine: str) -> AbstractContextManager[Source]:
    """Open a database for queries of our own: one snapshot of a server, or the copy in a store's folder."""
    if isinstance(place, UserServer):
        from ehr_pipeline.suites.database.store import postgres_server

        return postgres_server.reading(place)
    return closing(files.engine_of(engine).FileSource(files.copy_in(place, engine)))


@dataclass
class Database:
    """A user's database, open for a model's queries. Each engine starts at its first query. Threads may share it."""

    place: Path | UserServer
    catalog: Catalog
    limits: QueryLimits
    about: str = ""
    """What a contestant is told of the database, apart from its schema."""
    conventions: clock.Replacement | None = None
    """What is put in place of parts of a model's SQL, such as its readings of the clock."""
    graph_folder: Path | None = None

    def __post_init__(self) -> None:
        self._engines: dict[tuple[str, QueryLimits], Callable[[str], ToolResult]] = {}
        self._starting = threading.Lock()
        self._open = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._open.close()

    def sql(self, text: str, whole: bool = False) -> ToolResult:
        """Run a model's SQL, or raise a RefusalError. With `whole`, the reply may have up to `MOST_ROWS` rows."""
        self._refuse_stored_clocks(text)
        if self.conventions:
            text = clock.rewritten(text, self.catalog.engine, self.limits, self.conventions)
        return self._engine("sql", whole)(text)

    def sql_as_written(self, text: str) -> ToolResult:
        """Run SQL that a tool has written, within a model's limits."""
        return self._engine("sql", False)(text)

    def cypher(self, text: str, whole: bool = False) -> ToolResult:
        """Run a model's Cypher on the graph, or raise a RefusalError. `whole` is as for `sql`."""
        return self._engine("cypher", whole)(text)

    def _refuse_stored_clocks(self, text: str) -> None:
        catalog = self.catalog
        if not catalog.reading_the_clock or len(text) > self.limits.query_chars:  # which the guard refuses
            return
        others = {*catalog.followed, *(table.full_name.lower() for table in catalog.tables)}
        if found := references.named_in(text, catalog.engine, catalog.reading_the_clock, others):
            raise RefusalError(
                f"{min(found)} reads the clock, so it cannot be used. Work its values out from the tables instead."
            )

    def _engine(self, language: str, whole: bool) -> Callable[[str], ToolResult]:
        limits = replace(self.limits, rows=MOST_ROWS, reply_bytes=_MOST_BYTES) if whole else self.limits
        with self._starting:
            if (language, limits) not in self._engines:
                start = self._start_sql if language == "sql" else self._start_graph
                self._engines[language, limits] = start(limits)
            return self._engines[language, limits]

    def _start_graph(self, limits: QueryLimits) -> Callable[[str], ToolResult]:
        if not self.graph_folder:
            raise StoreDownError("The database's graph is not built yet. Run `ehr build` for its suite.")
        workers = max(1, min(limits.concurrent, _OPEN_TABLES // len(self.catalog.tables)))
        return self._open.enter_context(Graph(self.graph_folder, replace(limits, concurrent=workers))).untrusted

    def _start_sql(self, limits: QueryLimits) -> Callable[[str], ToolResult]:
        place = self.place
        if isinstance(place, UserServer):
            from ehr_pipeline.stores.sql.store import ReadOnlySql
            from ehr_pipeline.suites.database.store.postgres_server import connect
            from ehr_pipeline.suites.database.store.snapshot import SnapshotSql

            reader = SnapshotSql(place, limits) if place.check else ReadOnlySql(lambda: connect(place, limits), limits)
            return self._open.enter_context(closing(reader)).untrusted
        engine = self.catalog.engine
        workers = Workers(f"suites.database.store.{engine}_file", files.copy_in(place, engine), limits)
        self._open.callback(workers.close)
        return lambda text: workers.run(guard.check(text, limits, dialects.of_file(engine)))
