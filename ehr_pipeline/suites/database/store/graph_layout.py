"""The graph of a user's database: a node for each row, and an edge for each foreign key that finds its row."""

import re
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from ehr_pipeline.suites.database.store.catalog import Catalog
from ehr_pipeline.suites.database.store.schema_text import RESERVED

FILE = "layout.json"
ROW = "_row"
"""The property that numbers a table's rows. Kuzu needs a key of one column, which not every table has."""
KUZU_TYPES = {"VARCHAR": "STRING", "BIGINT": "INT64", "BOOLEAN": "BOOL"}
_TAKEN_BY_KUZU = ("_id", "_label", "_src", "_dst", "_nodes", "_rels", "_direction", "_length", "_place_holder")

_NOTES = f"""\
Notes:
- The dialect is Kuzu's Cypher. Match text with lower(x) CONTAINS 'word'. ORDER BY in a WITH needs a LIMIT.
- A node is a row of the table of its name, and an edge leads from a row to the row that its foreign key refers to.
- {ROW} only numbers the rows. A date that is a STRING compares as text, and CAST(x AS TIMESTAMP) reads it."""


@dataclass(frozen=True)
class Node:
    """The nodes that are made from one table."""

    table: str
    """The `full_name` of the table."""
    label: str
    properties: dict[str, tuple[str, str]]
    """For each column, its property's name and DuckDB's name for its type."""


@dataclass(frozen=True)
class Edge:
    """The edges that are made from one foreign key."""

    label: str
    child: Node
    columns: tuple[str, ...]
    parent: Node
    parent_columns: tuple[str, ...]


@dataclass(frozen=True)
class Layout:
    """How a database's tables and keys are named in its graph."""

    nodes: list[Node]
    edges: list[Edge]
    left_out: list[str]
    """A sentence for each foreign key that has no edges."""

    @staticmethod
    def read(folder: Path) -> "Layout":
        return _JSON.validate_json((folder / FILE).read_bytes())

    def write(self, folder: Path) -> None:
        (folder / FILE).write_bytes(_JSON.dump_json(self))


_JSON = TypeAdapter(Layout)


class Names:
    """Gives out names that Kuzu takes, and that differ by more than their letter case."""

    def __init__(self) -> None:
        self._taken = {ROW, *_TAKEN_BY_KUZU}

    def new(self, wanted: str) -> str:
        name = stem = re.sub(r"[`'\"\\.\x00-\x1f]", "_", wanted) or "unnamed"
        number = 1
        while name.lower() in self._taken:
            number += 1
            name = f"{stem}_{number}"
        self._taken.add(name.lower())
        return name


def in_words(layout: Layout, catalog: Catalog) -> str:
    """The graph as a model reads it, with the user's notes."""
    nodes, notes = [], []
    for node in layout.nodes:
        listed = ", ".join(f"{_quoted(name)}: {KUZU_TYPES.get(kind, kind)}" for name, kind in node.properties.values())
        nodes.append(f"(:{_quoted(node.label)} {{{listed}}})")
        table = catalog.table(node.table)
        assert table
        about = [(_quoted(node.label), table.note)]
        about += [
            (f"{_quoted(node.label)}.{_quoted(node.properties[each.name][0])}", each.note) for each in table.columns
        ]
        notes += [f"- {name}: {' '.join(note.split())}" for name, note in about if note]
    edges = [
        f"(:{_quoted(edge.child.label)})-[:{_quoted(edge.label)}]->(:{_quoted(edge.parent.label)})"
        f"  // by {', '.join(edge.columns)}"
        for edge in layout.edges
    ]
    sections = {"Nodes:": nodes, "Edges:": edges or ["None, so join nodes by their properties."], _NOTES: notes}
    return "\n\n".join("\n".join([title, *lines]) for title, lines in sections.items())


def _quoted(name: str) -> str:
    """The name as it must be typed in Cypher."""
    is_plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) and name.lower() not in RESERVED
    return name if is_plain else f"`{name}`"
