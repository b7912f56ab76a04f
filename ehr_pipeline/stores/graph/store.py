"""A Kuzu database, open for reading: our own queries in this process, a model's in workers."""

import re
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from ehr_pipeline.stores.graph import guard as cypher_guard
from ehr_pipeline.stores.limits import QueryLimits, StoreClosedError, StoreDownError
from ehr_pipeline.stores.replies import Row, ToolResult
from ehr_pipeline.stores.worker_pool import Workers, damaged
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.leases import Lease

if TYPE_CHECKING:
    from ehr_pipeline.stores.graph.kuzu_engine import KuzuDatabase

FILE = "graph.kuzu"
BUFFER_MB = 2048
"""The most that our own queries keep in memory. Kuzu takes it only as they need it."""
_PAGE_BYTES = 4096


class Graph:
    """Any Kuzu database, given as its file or as the store folder that holds it. Safe to share between threads."""

    def __init__(self, path: Path | str, limits: QueryLimits = QueryLimits()) -> None:  # noqa: B008, frozen
        path = Path(path).expanduser().absolute()
        self.path = path / FILE if path.is_dir() else path
        self._lease = Lease(self.path.parent)
        if not self.path.is_file():
            raise EhrError(f"There is no Kuzu database at {self.path}. Run `ehr build`, or correct the path.")
        self._bytes = self.path.stat().st_size
        if self._bytes == 0 or self._bytes % _PAGE_BYTES:  # Kuzu would take an empty file for an empty graph
            raise damaged(self.path, "its file is cut short")
        self.limits = limits
        self._closed = False
        self._workers = Workers("stores.graph.worker", self.path, limits)
        self._database: KuzuDatabase | None = None
        self._running = 0
        self._change = threading.Condition()

    def query(self, text: str, /, **parameters: Any) -> list[Row]:
        """Run Cypher of our own, with `$name` parameters. Those that the text does not use are ignored."""
        used = {name: parameters[name] for name in re.findall(r"\$(\w+)", text) if name in parameters}
        with self._change:
            if self._closed:
                raise StoreClosedError
            database = self._database = self._database or self._open()
            self._running += 1
        try:
            with self._still_whole():
                return database.query(text, used)
        finally:
            with self._change:
                self._running -= 1
                self._change.notify_all()

    def untrusted(self, text: str) -> ToolResult:
        """Run Cypher that a model wrote, within the limits, or raise a RefusalError that tells it why not."""
        with self._still_whole():
            return self._workers.run(cypher_guard.check(text, self.limits))

    def describe(self) -> str:
        """The live catalogue, as text for a prompt."""
        return describe(self.query)

    def close(self) -> None:
        """Cancel running queries, which raise StoreClosedError, and release the lease."""
        self._closed = True
        self._workers.close()
        with self._change:
            while self._database and self._running:  # closing Kuzu under a running query would crash the process
                self._database.interrupt()
                self._change.wait(0.1)
            if self._database:
                self._database.close()
                self._database = None
        self._lease.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self) -> "KuzuDatabase":
        from ehr_pipeline.stores.graph.kuzu_engine import KuzuDatabase

        try:
            return KuzuDatabase(self.path, buffer_mb=BUFFER_MB)
        except (RuntimeError, IndexError, MemoryError) as error:
            raise damaged(self.path, error) from None

    @contextmanager
    def _still_whole(self) -> Iterator[None]:
        """Raise the store's error in place of a query's result if the store was closed or damaged meanwhile."""
        try:
            yield
        except (RuntimeError, StoreDownError):
            if self._closed:
                raise StoreClosedError from None
            raise
        finally:
            if not self.path.is_file() or self.path.stat().st_size < self._bytes:
                raise damaged(self.path, "its file is gone or cut short")


def describe(query: Callable[[str], list[Row]], untold: Collection[str] = (), usual_type: str | None = None) -> str:
    """Every node table, edge table and full-text index, written as the Cypher that would use it.

    Each `Table` and `Table.property` in `untold` is left out. So is `usual_type`, which the notes must then name.
    """
    nodes, edges = [], []
    for table in query("CALL show_tables() RETURN name, type ORDER BY name"):
        name = table["name"]
        if name in untold:
            continue
        told = [row for row in query(f"CALL table_info('{name}') RETURN *") if f"{name}.{row['name']}" not in untold]
        listed = ", ".join(
            row["name"] if row["type"] == usual_type else f"{row['name']}: {row['type']}" for row in told
        )
        body = f":{name} {{{listed}}}" if listed else f":{name}"
        if table["type"] == "NODE":
            nodes.append(f"({body})")
        else:
            for ends in query(f"CALL show_connection('{name}') RETURN *"):
                edges.append(f"(:{ends['source table name']})-[{body}]->(:{ends['destination table name']})")
    searches = sorted(
        f"CALL QUERY_FTS_INDEX('{index['table_name']}', '{index['index_name']}', 'words') RETURN node, score"
        for index in query("CALL show_indexes() RETURN *")
        if index["index_type"] == "FTS"
    )
    sections = {"Nodes:": nodes, "Edges:": edges, "Full-text search:": searches}
    return "\n\n".join("\n".join([title, *lines]) for title, lines in sections.items() if lines)
