"""What a user's database holds: its tables, their columns and their keys, with the user's notes on them.

A catalog's `repr` is hashed into the keys of paid cells, so a field that no contestant is shown has `repr=False`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter

from ehr_pipeline.workspace.errors import EhrError, suggestion
from ehr_pipeline.workspace.quoting import sql_name

T = TypeVar("T")

FILE = "catalog.json"


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    """The type as the database declares it."""
    note: str = ""


@dataclass(frozen=True)
class ForeignKey:
    columns: tuple[str, ...]
    parent: str
    """The `full_name` of the table that it refers to."""
    parent_columns: tuple[str, ...]


@dataclass(frozen=True)
class Table:
    """A table or a view."""

    name: str
    schema: str
    """The table's schema, which is empty where the name alone finds the table."""
    columns: tuple[Column, ...]
    primary_key: tuple[str, ...] = ()
    foreign_keys: tuple[ForeignKey, ...] = ()
    note: str = ""
    rows: int | None = None
    part_of: str = field(default="", repr=False)
    """For a partition, or an inner table of an index, the `full_name` of the table whose rows it stores."""

    @property
    def full_name(self) -> str:
        return f"{self.schema}.{self.name}" if self.schema else self.name

    @property
    def in_sql(self) -> str:
        """The table's full name, quoted for SQL."""
        return ".".join(sql_name(part) for part in (self.schema, self.name) if part)

    def column(self, name: str) -> Column | None:
        return _named({column.name: column for column in self.columns}, name)


@dataclass(frozen=True)
class Catalog:
    """The tables of a user's database that a suite uses."""

    engine: str
    tables: list[Table]
    content: str
    """A digest of the tables' rows, however they are stored, and of what is `followed`."""
    left_out: list[str] = field(default_factory=list)
    """A sentence for each table that cannot be used."""
    reading_the_clock: list[str] = field(default_factory=list, repr=False)
    """The views, functions and tables whose values depend on the day, named as in `references`."""
    followed: list[str] = field(default_factory=list, repr=False)
    """The other tables and the functions that gold reads, named as in `references`."""
    file_version: str = field(default="", repr=False)
    """For a file, the version of it that was copied."""

    @staticmethod
    def read(folder: Path) -> "Catalog":
        return _JSON.validate_json((folder / FILE).read_bytes())

    def write(self, folder: Path) -> None:
        (folder / FILE).write_bytes(_JSON.dump_json(self))

    def table(self, name: str) -> Table | None:
        """The table of this name, in any letter case and with or without the default schema, or None."""
        tables = {table.full_name: table for table in self.tables}
        schema, _, bare = name.partition(".")
        return _named(tables, name) or (_named(tables, bare) if schema in ("main", "public") else None)

    def with_notes(self, notes: Mapping[str, str], setting: str) -> "Catalog":
        """The catalog with the user's notes, which are given by the name of a table, or of a column as table.column."""
        tables = {table.full_name: table for table in self.tables}
        for name, note in notes.items():
            if found := self.table(name):
                tables[found.full_name] = replace(tables[found.full_name], note=note)
                continue
            owner, columns = self._columns(name, setting)
            table = tables[owner.full_name]
            noted = tuple(replace(each, note=note) if each.name in columns else each for each in table.columns)
            tables[table.full_name] = replace(table, columns=noted)
        return replace(self, tables=list(tables.values()))

    def with_keys(self, keys: Mapping[str, str | list[str]], setting: str) -> "Catalog":
        """The catalog with the user's foreign keys, which lead from "table.column" to "parent.column".

        A key of several columns has commas between them.
        """
        tables = {table.full_name: table for table in self.tables}
        for name, targets in keys.items():
            child, columns = self._columns(name, setting)
            for target in [targets] if isinstance(targets, str) else targets:
                parent, parent_columns = self._columns(target, setting)
                if len(columns) != len(parent_columns):
                    raise EhrError(f"{setting}: {name} and {target} differ in their number of columns. Mend one.")
                table, key = tables[child.full_name], ForeignKey(columns, parent.full_name, parent_columns)
                if key not in table.foreign_keys:
                    tables[child.full_name] = replace(table, foreign_keys=(*table.foreign_keys, key))
        return replace(self, tables=list(tables.values()))

    def _columns(self, text: str, setting: str) -> tuple[Table, tuple[str, ...]]:
        """The table and the columns that "table.a, b" or "table(a, b)" names."""
        # A name may itself hold a point or a bracket, so each is tried as the end of the table's name.
        ends = [place for place, sign in enumerate(text) if sign in ".("]
        for place in reversed(ends):
            if not (table := self.table(text[:place].removesuffix("."))):
                continue
            listed = text[place + 1 :]
            names = [listed] if table.column(listed) else listed.strip("()").split(",")
            for name in names:
                if not table.column(name):
                    known = [column.name for column in table.columns]
                    raise EhrError(f"{setting}: {table.full_name} has no column {name!r}. {suggestion(name, known)}")
            return table, tuple(column.name for column in map(table.column, names) if column)
        for why in self.left_out:
            if text.lower().startswith(why.partition(" is left out")[0].lower()):
                raise EhrError(f"{setting}: {why} Take {text!r} out.")
        known = [table.full_name for table in self.tables]
        raise EhrError(f"{setting}: {text!r} names no table's column. {suggestion(text.split('.')[0], known)}")


_JSON = TypeAdapter(Catalog)


def chosen(tables: Sequence[Table], patterns: Sequence[str], setting: str) -> list[Table]:
    """The tables that match any of the patterns. With no pattern, that is all of them.

    A part of a table that matches too would show its rows twice, so it is chosen only by its own name.
    """
    kept: set[str] = set()
    named = set()
    for pattern in patterns or ["*"]:
        bare = pattern.lower().removeprefix("public.").removeprefix("main.")
        matching = {table.full_name for table in tables if fnmatchcase(table.full_name.lower(), bare)}
        if patterns and not matching:
            known = [table.full_name for table in tables]
            raise EhrError(f"{setting}: no table that can be read matches {pattern!r}. {suggestion(pattern, known)}")
        kept |= matching
        named.add(bare)
    matched = [table for table in tables if table.full_name in kept]
    return [table for table in matched if table.part_of not in kept or table.full_name.lower() in named]


def with_sound_keys(tables: Sequence[Table]) -> list[Table]:
    """The tables, less any foreign key whose other end is not among them, as SQLite allows."""
    by_name = {table.full_name: table for table in tables}

    def sound(table: Table, key: ForeignKey) -> ForeignKey | None:
        if not (parent := _named(by_name, key.parent)):
            return None
        own = [column.name for column in map(table.column, key.columns) if column]
        theirs = [column.name for column in map(parent.column, key.parent_columns or parent.primary_key) if column]
        is_whole = len(own) == len(theirs) == len(key.columns)
        return ForeignKey(tuple(own), parent.full_name, tuple(theirs)) if is_whole else None

    def sound_keys(table: Table) -> tuple[ForeignKey, ...]:
        found = {sound(table, key) for key in table.foreign_keys}
        return tuple(sorted(filter(None, found), key=lambda key: (key.columns, key.parent, key.parent_columns)))

    return [replace(table, foreign_keys=sound_keys(table)) for table in tables]


def _named(things: Mapping[str, T], name: str) -> T | None:
    """The thing of this name, or else of this name in any letter case and without its quotes."""
    if name in things:
        return things[name]
    bare = ".".join(part.strip().strip('"`[]') for part in name.split(".")).casefold()
    return next((thing for own, thing in things.items() if own.casefold() == bare), None)
