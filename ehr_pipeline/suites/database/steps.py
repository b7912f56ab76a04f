"""From a database to its catalog, its questions with their gold, and its checked graph."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from ehr_pipeline.builds.build import Build
from ehr_pipeline.builds.published import query_limits
from ehr_pipeline.builds.step import Check, Made, Outcome, Step
from ehr_pipeline.questions.bank import read_bank, write_bank
from ehr_pipeline.stores.graph.store import Graph
from ehr_pipeline.suites.database.origin import Origin
from ehr_pipeline.suites.database.store import files, graph_check
from ehr_pipeline.suites.database.store.access import Database, reading
from ehr_pipeline.suites.database.store.catalog import Catalog
from ehr_pipeline.suites.database.store.graph_layout import Layout
from ehr_pipeline.suites.database.store.source import Source
from ehr_pipeline.workspace import keys
from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.errors import EhrError

MOST_GRAPH_ROWS, MOST_GRAPH_TABLES = 20_000_000, 1_000


class Steps:
    """One suite's steps, whose names begin with the suite's."""

    def __init__(self, origin: Origin) -> None:
        self._origin, self._table = origin, origin.table
        self.tables = self._step("tables", self._make_tables, [], self._data_key)
        self.schema = self._step("schema", self._make_schema, [self.tables], self._schema_key)
        self.questions = self._step("questions", self._make_questions, [self.schema], origin.questions_key)
        self.graph = self._step("graph", self._make_graph, [self.schema, self.questions], lambda build: None)
        self.all = [self.tables, self.schema, self.questions]
        self.checks = []
        if self._table.graph:
            self.all.append(self.graph)
            about = "The graph has each table's rows and values, and an edge for each row that a foreign key finds."
            self.checks.append(Check(f"{self.graph.name}_holds_the_tables", about, self._check_graph, self.graph))

    def _step(self, what: str, make: Callable[[Build], Made], inputs: list[Step], key: Callable[..., object]) -> Step:
        prefix = self._origin.name.replace("-", "_")
        return Step(f"{prefix}_{what}", str(make.__doc__), make, inputs, key, group=prefix)

    def _data_key(self, build: Build) -> str:
        address = self._origin.address(build)
        if address.engine == "postgresql":
            catalog = build.once(self._catalog_of_server)
            return keys.database(catalog, catalog.reading_the_clock)
        return keys.database(files.name_of_copy(address), build.once(self._version_of_file), self._table.tables)

    def _version_of_file(self, build: Build) -> str:
        return files.version(self._origin.address(build), build.workspace)

    def _catalog_of_server(self, build: Build) -> Catalog:
        with reading(self._origin.server(build.workspace), "postgresql") as source:
            return self._origin.with_what_gold_reads(build, source, self._origin.catalog(source, "postgresql"))

    def _make_tables(self, build: Build) -> Made:
        """The database's tables, keys and sizes. A database that is a file is copied, and read only in its copy."""
        address = self._origin.address(build)

        def fill(out: Path) -> None:
            if address.engine == "postgresql":
                build.once(self._catalog_of_server).write(out)
                return
            version = build.once(self._version_of_file)
            files.copy(address, build.workspace, version, out)
            with reading(out, address.engine) as source:
                replace(self._origin.catalog(source, address.engine), file_version=version).write(out)

        folder = build.store(self.tables, fill)
        tables = Catalog.read(folder).tables
        return Made(folder, {"tables": len(tables), "rows": sum(table.rows or 0 for table in tables)})

    def _schema_key(self, build: Build) -> object:
        return self._table.notes, self._table.keys, digest(self._origin.gold_sql(build))

    def _make_schema(self, build: Build) -> Made:
        """The schema as contestants read it, with the notes and the keys that the settings add."""
        setting = self._origin.setting

        def fill(out: Path) -> None:
            catalog = Catalog.read(build.folder(self.tables))
            if catalog.engine != "postgresql":  # a server's has it already, and a file is not copied for a new question
                with self._reading(build, catalog) as source:
                    catalog = self._origin.with_what_gold_reads(build, source, catalog)
            catalog = catalog.with_keys(self._table.keys, f"{setting}.keys")
            catalog.with_notes(self._table.notes, f"{setting}.notes").write(out)

        folder = build.store(self.schema, fill)
        return Made(folder, {"foreign_keys": sum(len(table.foreign_keys) for table in Catalog.read(folder).tables)})

    def _make_questions(self, build: Build) -> Made:
        """The questions, with the gold that their SQL gives on this data."""
        catalog = Catalog.read(build.folder(self.schema))

        def fill(out: Path) -> None:
            place = self._origin.place(build.workspace, catalog, build.folder(self.tables))
            conventions = self._origin.conventions(catalog.engine)
            with Database(place, catalog, query_limits(build.settings), conventions=conventions) as database:
                write_bank(self._origin.bank(build, database), out)

        key = keys.database(
            keys.QUESTIONS, catalog.content, catalog.reading_the_clock, self._origin.questions_key(build)
        )
        folder = build.workspace.store(self.questions.name, key, fill)
        # Only counts: Dagster can build a database that nothing has chosen, and that makes no workspace sensitive yet.
        facts = read_bank(folder).facts()
        return Made(folder, {name: facts[name] for name in ("questions", "categories")})

    def _make_graph(self, build: Build) -> Made:
        """A Kuzu graph with a node for each row, and an edge for each foreign key that finds its row."""
        catalog = Catalog.read(build.folder(self.schema))

        def fill(out: Path) -> None:
            from ehr_pipeline.suites.database.store import graph_load

            with self._reading(build, catalog) as source:
                self._require_room(source, catalog)
                graph_load.load(source, catalog, out)

        key = keys.database(catalog.content, [table.foreign_keys for table in catalog.tables])
        folder = build.workspace.store(self.graph.name, key, fill)
        layout = Layout.read(folder)
        return Made(folder, {"node_tables": len(layout.nodes), "edge_tables": len(layout.edges)})

    def _require_room(self, source: Source, catalog: Catalog) -> None:
        rows = 0
        for table in catalog.tables:
            if table.rows is None:  # with data_version set, the catalog does not count rows
                first = f"SELECT 1 FROM {table.in_sql} LIMIT {MOST_GRAPH_ROWS + 1}"
                [(counted,)] = source.rows(f"SELECT count(*) FROM ({first}) first")
                rows += counted
            else:
                rows += table.rows
            if rows > MOST_GRAPH_ROWS or len(catalog.tables) > MOST_GRAPH_TABLES:
                raise EhrError(
                    f"{self._origin.name} has more than the {MOST_GRAPH_ROWS:,} rows or {MOST_GRAPH_TABLES:,} tables "
                    f"that a graph is made of. In [{self._origin.setting}], name fewer tables, or set graph = false."
                )

    def _check_graph(self, build: Build) -> Outcome:
        catalog, folder = Catalog.read(build.folder(self.schema)), build.folder(self.graph)
        with self._reading(build, catalog) as source, Graph(folder) as graph:
            found = graph_check.problems(source, catalog, Layout.read(folder), graph)
        remedy = f"To do without the graph, set {self._origin.setting}.graph = false."
        return Outcome([], cypher_problems=[f"{problem} {remedy}" for problem in found])

    def _reading(self, build: Build, catalog: Catalog) -> AbstractContextManager[Source]:
        return reading(self._origin.place(build.workspace, catalog, build.folder(self.tables)), catalog.engine)
