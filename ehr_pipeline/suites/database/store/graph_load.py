"""Loading a user's database into Kuzu, by way of DuckDB."""

import re
import tempfile
from collections.abc import Callable
from itertools import islice
from pathlib import Path

from ehr_pipeline.records import engine
from ehr_pipeline.stores.graph.load import BUFFER_MB
from ehr_pipeline.stores.graph.store import FILE
from ehr_pipeline.stores.graph.writer import writing
from ehr_pipeline.stores.replies import Row, plain
from ehr_pipeline.suites.database.store.catalog import Catalog, ForeignKey, Table
from ehr_pipeline.suites.database.store.graph_layout import KUZU_TYPES, ROW, Edge, Layout, Names, Node
from ehr_pipeline.suites.database.store.source import Source
from ehr_pipeline.workspace.quoting import cypher_string

_BATCH = 20_000


def load(source: Source, catalog: Catalog, folder: Path) -> None:
    """Fill an empty folder with the graph and its layout."""
    with (
        engine.connect() as db,
        writing(folder / FILE, BUFFER_MB) as run,
        tempfile.TemporaryDirectory(prefix="ehr-graph-") as staging,
    ):
        loader = _Loader(source, db, run, Path(staging, "rows.parquet"))
        for table in catalog.tables:
            loader.add_nodes(table)
        for table in catalog.tables:
            for key in table.foreign_keys:
                loader.add_edges(table, key)
        run("CHECKPOINT")
    Layout(list(loader.nodes.values()), loader.edges, loader.left_out).write(folder)


class _Loader:
    """Copies tables and keys into Kuzu. In DuckDB, tables and columns go by number, so no user's name can clash."""

    def __init__(self, source: Source, db: engine.Connection, run: Callable[[str], list[Row]], parquet: Path) -> None:
        self._source, self._db, self._run, self._parquet = source, db, run, parquet
        self._labels = Names()
        self.nodes: dict[str, Node] = {}
        self.edges: list[Edge] = []
        self.left_out: list[str] = []

    def add_nodes(self, table: Table) -> None:
        expressions, kinds = zip(*self._source.for_graph(table), strict=True)
        names = Names()
        properties = {each.name: (names.new(each.name), kind) for each, kind in zip(table.columns, kinds, strict=True)}
        node = self.nodes[table.full_name] = Node(table.full_name, self._labels.new(table.full_name), properties)
        staged = self._staged(node)
        self._db.execute(f"CREATE TABLE {staged} ({', '.join(f'c{n} {kind}' for n, kind in enumerate(kinds))})")
        rows = self._source.rows(f"SELECT {', '.join(expressions)} FROM {table.in_sql}")
        while batch := list(islice(rows, _BATCH)):
            engine.insert(self._db, staged, [[_storable(value) for value in row] for row in batch])
        typed = ", ".join(f"`{name}` {KUZU_TYPES.get(kind, kind)}" for name, kind in properties.values())
        self._run(f"CREATE NODE TABLE `{node.label}` ({ROW} INT64, {typed}, PRIMARY KEY ({ROW}))")
        self._copy(node.label, f"SELECT rowid AS number, * FROM {staged}")

    def add_edges(self, table: Table, key: ForeignKey) -> None:
        child, parent = self.nodes[table.full_name], self.nodes[key.parent]
        if self._has_repeats(parent, key.parent_columns):
            self.left_out.append(
                f"The graph has no edges from {table.full_name} to {key.parent}, since several rows of {key.parent} "
                f"have the same {', '.join(key.parent_columns)}."
            )
            return
        # Two keys to one parent are told apart by their columns.
        has_twin = sum(other.parent == key.parent for other in table.foreign_keys) > 1
        words = [child.label, *(key.columns if has_twin else ()), "TO", parent.label]
        label = self._labels.new(re.sub(r"\W+", "_", "_".join(words)))
        self.edges.append(Edge(label, child, key.columns, parent, key.parent_columns))
        tests = []
        for own, theirs in zip(key.columns, key.parent_columns, strict=True):
            kinds = {child.properties[own][1], parent.properties[theirs][1]}
            cast = "::VARCHAR" if len(kinds) > 1 and "VARCHAR" in kinds else ""
            tests.append(f"a.{_column(child, own)}{cast} = b.{_column(parent, theirs)}{cast}")
        joined = f"{self._staged(child)} a JOIN {self._staged(parent)} b ON {' AND '.join(tests)}"
        self._run(f"CREATE REL TABLE `{label}` (FROM `{child.label}` TO `{parent.label}`)")
        self._copy(label, f"SELECT a.rowid AS child, b.rowid AS parent FROM {joined} ORDER BY 1")

    def _has_repeats(self, node: Node, names: tuple[str, ...]) -> bool:
        columns = [_column(node, name) for name in names]
        given = " AND ".join(f"{column} IS NOT NULL" for column in columns)
        query = f"SELECT 1 FROM {self._staged(node)} WHERE {given} GROUP BY {', '.join(columns)} HAVING count(*) > 1"
        return bool(self._db.execute(f"{query} LIMIT 1").fetchall())

    def _staged(self, node: Node) -> str:
        return f"t{list(self.nodes).index(node.table)}"

    def _copy(self, label: str, query: str) -> None:
        engine.save(self._db, query, self._parquet)
        if self._db.execute(f'SELECT 1 FROM "{self._parquet.stem}" LIMIT 1').fetchall():
            self._run(f"COPY `{label}` FROM {cypher_string(self._parquet)}")


def _column(node: Node, name: str) -> str:
    return f"c{list(node.properties).index(name)}"


def _storable(value: object) -> object:
    return plain(value) if isinstance(value, bytes) else value
