"""A user's database as a model reads it."""

import re
from collections.abc import Iterable

from ehr_pipeline.stores.tokens import names
from ehr_pipeline.suites.database.store.catalog import Catalog, Table
from ehr_pipeline.workspace.quoting import sql_name

RESERVED = names("""
    add all alter analyse analyze and any array as asc ascending asof authorization autoincrement between binary both by
    call case cast check collate collation column commit constraint copy count create cross current_date current_time
    current_timestamp current_user dbtype default deferrable delete desc descending describe distinct do drop else end
    ends escape except exists false fetch for foreign freeze from full glob grant group having headers hint ilike in
    index initially inner insert install intersect into is isnull join lambda lateral leading left like limit load
    localtime localtimestamp macro match natural none not nothing notnull null offset on only optional or order outer
    overlaps pivot placing primary profile qualify references return returning right select session_user set shortest
    show similar single some starts summarize symmetric table then to trail trailing transaction true union unique
    unpivot unwind update user using values variadic verbose when where window with xor
""")
"""Words that one of the four engines may not take as a name. Quoting a name that needs none does no harm."""


def quoted(name: str) -> str:
    """The name as it must be typed in SQL."""
    is_plain = re.fullmatch(r"[a-z_][a-z0-9_]*", name) and name not in RESERVED
    return name if is_plain else sql_name(name)


def name_of(table: Table) -> str:
    return ".".join(quoted(part) for part in (table.schema, table.name) if part)


def of_catalog(catalog: Catalog) -> str:
    """Every table as the statement that would create it."""
    return "\n\n".join(of_table(table, catalog) for table in catalog.tables)


def of_table(table: Table, catalog: Catalog) -> str:
    """The table as the statement that would create it, with its size and the user's notes as comments."""
    lines = [(f"{quoted(column.name)} {column.type}".strip(), column.note) for column in table.columns]
    if table.primary_key:
        lines.append((f"PRIMARY KEY ({_listed(table.primary_key)})", ""))
    for key in table.foreign_keys:
        parent = catalog.table(key.parent)
        assert parent
        ends = f"({_listed(key.columns)}) REFERENCES {name_of(parent)} ({_listed(key.parent_columns)})"
        lines.append((f"FOREIGN KEY {ends}", ""))
    size = "" if table.rows is None else f"Rows: {table.rows:,}."
    body = [
        f"  {text}{',' if place < len(lines) else ''}{_comment(note)}" for place, (text, note) in enumerate(lines, 1)
    ]
    return "\n".join([f"CREATE TABLE {name_of(table)} ({_comment(f'{size} {table.note}')}", *body, ");"])


def _listed(columns: Iterable[str]) -> str:
    return ", ".join(map(quoted, columns))


def _comment(note: str) -> str:
    return f"  -- {' '.join(note.split())}" if note.strip() else ""
