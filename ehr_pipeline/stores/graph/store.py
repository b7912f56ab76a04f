"""A Kuzu database, open for reading: our own queries in this process, a model's in workers."""

import re
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from ehr_pipeline.errors import EhrError
from ehr_pipeline.stores.graph import guard as cypher_guard
from ehr_pipeline.stores.graph.worker_pool import Workers
from ehr_pipeline.stores.limits import QueryLimits, StoreDownError
from ehr_pipeline.stores.replies import Row, ToolResult

if TYPE_CHECKING:
    from ehr_pipeline.stores.graph.kuzu_engine import KuzuDatabase

FILE = "graph.kuzu"
BUFFER_MB = 2048
"""The most that our own queries keep in memory. Kuzu takes it only as they need it."""


class Graph:
    """Any Kuzu database, given as its file or as the store folder that holds it. Safe to share between threads."""

    def __init__(self, path: Path | str, limits: QueryLimits = QueryLimits()) -> None:  # noqa: B008, frozen
        path = Path(path).expanduser().absolute()
        self.path = path / FILE if path.is_dir() else path
        if not self.path.is_file():
            raise EhrError(f"There is no Kuzu database at {self.path}. Run `ehr build`, or correct the path.")
        self.limits = limits
        self._workers = Workers(self.path, limits)
        self._database: KuzuDatabase | None = None
        self._running = 0
        self._change = threading.Condition()

    def query(self, text: str, /, **parameters: Any) -> list[Row]:
        """Run Cypher of our own, with `$name` parameters. Those that the text does not use are ignored."""
        used = {name: parameters[name] for name in re.findall(r"\$(\w+)", text) if name in parameters}
        with self._change:
            database = self._database = self._database or self._open()
            self._running += 1
        try:
            return database.query(text, used)
        finally:
            with self._change:
                self._running -= 1
                self._change.notify_all()

    def untrusted(self, text: str) -> ToolResult:
        """Run Cypher that a model wrote, within the limits, or raise a RefusalError that tells it why not."""
        return self._workers.run(cypher_guard.check(text, self.limits))

    def describe(self) -> str:
        """The live catalogue, as text for a prompt."""
        return describe(self.query)

    def close(self) -> None:
        self._workers.close()
        with self._change:
            # Closing Kuzu under a running query would crash the process.
            self._change.wait_for(lambda: not self._running)
            if self._database:
                self._database.close()
                self._database = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self) -> "KuzuDatabase":
        from ehr_pipeline.stores.graph.kuzu_engine import KuzuDatabase

        try:
            return KuzuDatabase(self.path, buffer_mb=BUFFER_MB)
        except (RuntimeError, IndexError, MemoryError) as error:
            raise StoreDownError(
                f"The graph {self.path} cannot be opened ({error}). Delete its folder and run `ehr build`."
            ) from None


def describe(query: Callable[[str], list[Row]]) -> str:
    """Every node table, edge table and full-text index, written as the Cypher that would use it."""
    nodes, edges = [], []
    for table in query("CALL show_tables() RETURN name, type ORDER BY name"):
        name = table["name"]
        listed = ", ".join(f"{row['name']}: {row['type']}" for row in query(f"CALL table_info('{name}') RETURN *"))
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
