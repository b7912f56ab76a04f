"""What a build needs of a user's database, whatever its engine."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Protocol

from ehr_pipeline.suites.database.store import references
from ehr_pipeline.suites.database.store.catalog import Catalog, Column, ForeignKey, Table, chosen, with_sound_keys
from ehr_pipeline.suites.database.store.references import Definition
from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.quoting import sql_name

_GRAPH_TYPES = {
    r"u?(tiny|small)int|u?integer|bigint|(numeric|decimal)\((\d|1[0-8])(,0)?\)": "BIGINT",
    r"(numeric|decimal)\(\d+(,0)?\)": "VARCHAR",  # an identifier that a float would round
    r"real|float|double( precision)?|(numeric|decimal)(\(.*\))?|u?hugeint": "DOUBLE",
    r"boolean": "BOOLEAN",
    r"date": "DATE",
    r"timestamp[^\[]*": "TIMESTAMP",
}


class UnreadableError(EhrError):
    """The engine could not run a query of ours. The message is its own."""


class Source(Protocol):
    """A database, open for queries of our own."""

    def tables(self) -> list[Table]:
        """Each table and view that can be read, in the order of their names."""

    def definitions(self) -> list[Definition]:
        """The SQL of each view, function of the user's and generated column."""

    def rows(self, query: str) -> Iterator[Sequence[Any]]:
        """A query's rows, a few at a time. Raises UnreadableError."""

    def fingerprint(self, table: Table) -> tuple[int, str]:
        """A table's number of rows, and a digest of them that does not depend on their order."""

    def for_graph(self, table: Table) -> list[tuple[str, str]]:
        """For each column, the expression that reads it and the DuckDB type that it is to have."""


def read_catalog(source: Source, engine: str, patterns: Sequence[str], setting: str, version: str = "") -> Catalog:
    """The catalog of the tables that match the patterns. All their rows are read, unless `version` stands for them."""
    every_table, definitions = source.tables(), source.definitions()
    reading_the_clock = references.reading_the_clock(definitions, engine, _names(every_table, definitions))
    tables, contents, left_out = [], [], []
    for table in chosen(every_table, patterns, f"{setting}.tables"):
        if table.full_name.lower() in reading_the_clock:
            left_out.append(f"{table.full_name} is left out, since it reads the clock and so changes by the day.")
            continue
        try:
            rows, content = (None, version) if version else source.fingerprint(table)
        except UnreadableError as error:
            left_out.append(f"{table.full_name} is left out, since it cannot be read ({error}).")
            continue
        tables.append(replace(table, rows=rows))
        contents.append((table.full_name, [(each.name, each.type) for each in table.columns], rows, content))
    if not tables:
        raise EhrError(f"{setting}.url names a database with no table that can be read. {' '.join(left_out[:3])}")
    return Catalog(engine, with_sound_keys(tables), digest(contents), left_out, reading_the_clock)


def read_beyond(source: Source, catalog: Catalog, queries: Sequence[str]) -> list[str]:
    """The names of the functions, and of the tables outside the catalog, that these queries read."""
    definitions = source.definitions()
    names = _names(source.tables(), definitions)
    beyond = names - {table.full_name.lower() for table in catalog.tables} - set(catalog.reading_the_clock)
    functions = [each for each in definitions if each.name.endswith("()")]  # a view's own rows stand for what it reads
    return references.reached_by(queries, functions, catalog.engine, beyond, names) if beyond else []


def following(source: Source, catalog: Catalog, names: list[str]) -> Catalog:
    """The catalog with the rows of these other tables, and the SQL of these functions, in its content."""
    if not names:
        return catalog
    contents: list[object] = [sorted((each.name, each.sql) for each in source.definitions() if each.name in names)]
    for table in source.tables():
        if table.full_name.lower() in names:
            with suppress(UnreadableError):  # gold then fails, and says why
                contents.append((table.full_name, table.columns, source.fingerprint(table)))
    return replace(catalog, content=digest(catalog.content, contents), followed=names)


def _names(tables: Iterable[Table], definitions: Iterable[Definition]) -> set[str]:
    return {table.full_name.lower() for table in tables} | {each.name for each in definitions}


def assembled(columns: Iterable[Sequence[Any]], keys: Iterable[Sequence[Any]]) -> list[Table]:
    """Tables from a catalog's rows.

    A row of `columns` has the schema, the table, its comment and what it is part of, and then the column with its type
    and comment. A row of `keys` has the schema, the table, the key's columns and, for a foreign key, the parent's full
    name and columns.
    """
    tables: dict[tuple[str, str], Table] = {}
    for schema, name, about, whole, column, kind, note in columns:
        table = tables.get((schema, name)) or Table(name, schema, (), note=about or "", part_of=whole or "")
        tables[schema, name] = replace(table, columns=(*table.columns, Column(column, kind, note or "")))
    for schema, name, own, parent, theirs in keys:
        found = tables.get((schema, name))
        if not found:
            continue
        if parent:
            key = ForeignKey(tuple(own), parent, tuple(theirs))
            tables[schema, name] = replace(found, foreign_keys=(*found.foreign_keys, key))
        else:
            tables[schema, name] = replace(found, primary_key=tuple(own))
    return [tables[place] for place in sorted(tables)]


def by_declared_type(table: Table) -> list[tuple[str, str]]:
    """`Source.for_graph` for an engine that enforces its types. Values are read as text, which loses nothing."""
    found = []
    for column in table.columns:
        kinds = (kind for pattern, kind in _GRAPH_TYPES.items() if re.fullmatch(pattern, column.type.lower()))
        kind, name = next(kinds, "VARCHAR"), sql_name(column.name)
        value = f"CAST({name} AS TIMESTAMP)" if kind == "TIMESTAMP" else name
        found.append((f"CAST({value} AS TEXT)", kind))
    return found
