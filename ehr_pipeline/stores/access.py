"""A tier's two stores: built on request, opened on first use, and closed together."""

import re
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ehr_pipeline.records.tiers import Tier
from ehr_pipeline.stores import schema_text
from ehr_pipeline.stores.graph.store import Graph
from ehr_pipeline.stores.limits import QueryLimits, StoreClosedError, StoreDownError, remedy
from ehr_pipeline.terminology import lexicon
from ehr_pipeline.terminology.lexicon import Terminology
from ehr_pipeline.workspace import keys
from ehr_pipeline.workspace.errors import EhrError, StoreInUseError
from ehr_pipeline.workspace.folder import Workspace
from ehr_pipeline.workspace.leases import Lease

if TYPE_CHECKING:
    from ehr_pipeline.stores.sql.postgres import Server
    from ehr_pipeline.stores.sql.store import Sql


class Stores:
    """Holds a lease on the tier and its stores until it is closed. Safe to share between threads."""

    may_skip_embeddings = False
    """Whether a tool may reply without the embedding model if that cannot be loaded. A cell's key names the model."""

    def __init__(
        self,
        workspace: Workspace,
        tier: Tier,
        dsn: str | None = None,
        limits: QueryLimits = QueryLimits(),  # noqa: B008, frozen
        graph_path: Path | None = None,
        key: str | None = None,
        terminology: Terminology | None = None,
        similarity: Callable[[str, Sequence[str]], list[float]] | None = None,
    ) -> None:
        """`key` names stores that are built already, which may be of an earlier layout. The last two are for tools."""
        self.terminology, self.similarity = terminology or lexicon.load(), similarity
        self.workspace, self.tier, self.limits = workspace, tier, limits
        self._dsn = dsn
        self.key = key or keys.stores(tier.digest, schema_text.graph_notes(tier), schema_text.sql_notes(tier))
        self.graph_folder = workspace.stores / f"graph-{self.key}"
        self.sql_folder = workspace.stores / f"sql-{self.key}"
        self.schema = _schema(self.sql_folder)
        self._graph_path = graph_path
        self._graph: Graph | None = None
        self._server: Server | None = None
        self._sql: Sql | None = None
        self._open = ExitStack()
        self._opening = threading.RLock()
        self._closed_by: threading.Thread | None = None
        self._lease = Lease(tier.folder, self.graph_folder, self.sql_folder)

    @property
    def graph(self) -> Graph:
        if self._graph is None:
            with self._opening:
                self._check_open()
                self._graph = self._graph or self._open.enter_context(
                    Graph(self._graph_path or self.graph_folder, self.limits)
                )
        return self._graph

    @property
    def server(self) -> "Server":
        from ehr_pipeline.stores.sql.postgres import Server

        with self._opening:
            self._check_open()
            self._server = self._server or self._open.enter_context(closing(Server(self.workspace, self._dsn)))
        return self._server

    @property
    def sql(self) -> "Sql":
        from ehr_pipeline.stores.sql.store import Sql

        with self._opening:
            if self._sql is None:
                self._lease.add(self.sql_folder)
                self._sql = self._open.enter_context(
                    closing(Sql(self.server, self.schema, self.limits, self._tables()))
                )
            return self._sql

    @property
    def graph_schema(self) -> str:
        if not self._graph_path:
            return read_schema(self.graph_folder)
        if (self.graph.path.parent / schema_text.FILE).exists():
            return read_schema(self.graph.path.parent)
        return f"{self.graph.describe()}\n\n{schema_text.graph_notes(self.tier)}"

    @property
    def sql_schema(self) -> str:
        return read_schema(self.sql_folder)

    def build_graph(self) -> None:
        from ehr_pipeline.stores.graph import load as graph_load

        self.workspace.store("graph", self.key, lambda out: graph_load.load(self.tier, out))
        self._lease.add(self.graph_folder)

    def build_sql(self) -> None:
        from ehr_pipeline.stores.sql import load as sql_load

        # The folder comes first: it is how `ehr clean` knows that the schema is this workspace's.
        self.workspace.store(
            "sql", self.key, lambda out: (out / schema_text.FILE).write_text(sql_load.describe(self.tier), "utf-8")
        )
        self._lease.add(self.sql_folder)
        sql_load.load(self.tier, self.server, self.schema)

    def is_loaded(self) -> bool:
        """Whether the PostgreSQL server holds this tier."""
        from ehr_pipeline.stores.sql import load as sql_load

        with self.server.transaction() as admin:
            return sql_load.exists(admin, self.schema)

    def is_sound(self) -> bool:
        """Whether the server holds this tier, and neither store is visibly damaged."""
        if not self.is_loaded():
            return False
        try:
            self.check_whole()
        except EhrError:
            return False
        return True

    def check_whole(self) -> None:
        """Raise a StoreDownError if either store is visibly damaged. It reads no rows, as `ehr verify` does."""
        self.sql.query("SELECT 1")
        self.graph.query("RETURN 1")
        read_schema(self.graph_folder)

    def discard(self) -> None:
        """Remove both stores, so that they are built again. If another reader has either, both are left."""
        self.close()
        with self.workspace.removing(self.graph_folder), self.workspace.removing(self.sql_folder):
            drop_schema(self.workspace, self._dsn, self.sql_folder)

    def close(self) -> None:
        """Stop the queries that are running, and give up the lease."""
        self._closed_by = threading.current_thread()
        if self._server:
            self._server.stop_connecting()  # or the lock would be held for as long as the server takes to start
        with self._opening:
            self._open.close()
            self._graph = self._server = self._sql = None
            self._lease.close()

    def __enter__(self) -> Self:
        if self._closed_by:
            self._reopen()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _check_open(self) -> None:
        """The thread that closed the stores may use them again. A tool call that outlasted them may not."""
        self.tier.check_schema()
        if self._closed_by is threading.current_thread():
            self._reopen()
        elif self._closed_by:
            raise StoreClosedError

    def _reopen(self) -> None:
        self._lease = Lease(self.tier.folder, self.graph_folder, self.sql_folder)
        self._closed_by = None

    def _tables(self) -> list[str]:
        """The tables that a model is told of. A graph that is served from its own folder comes with no such list."""
        if self._graph_path and not self.sql_folder.exists():
            return ["patients"]
        return re.findall(r"^(\w+) \(", self.sql_schema.partition("\n\n")[0], re.MULTILINE)


def read_schema(folder: Path) -> str:
    """The text that describes a built store to a model."""
    path = folder / schema_text.FILE
    text = path.read_text(encoding="utf-8") if path.exists() else ""
    if not text.endswith("."):
        raise StoreDownError(f"{path} is gone or cut short. {remedy(folder)}")
    return text


def drop_schema(workspace: Workspace, dsn: str | None, folder: Path) -> None:
    """Remove from PostgreSQL the tables that a `sql-…` folder stands for. Raises if they are in use."""
    from ehr_pipeline.stores.sql import load as sql_load
    from ehr_pipeline.stores.sql import schemas
    from ehr_pipeline.stores.sql.postgres import Server

    with closing(Server(workspace, dsn)) as server, server.transaction() as admin:
        if not schemas.claim(admin, _schema(folder)):
            raise StoreInUseError(folder.name)
        sql_load.drop(admin, _schema(folder))


def _schema(folder: Path) -> str:
    return f"ehr_{folder.name.removeprefix('sql-')[:32]}"
