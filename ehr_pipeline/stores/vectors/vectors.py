"""A Kuzu store of items with vectors in Kuzu's own index, and the links between them."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

from ehr_pipeline.records import engine
from ehr_pipeline.stores.graph import load as graph_load
from ehr_pipeline.stores.graph.layout import GraphTable
from ehr_pipeline.stores.graph.store import Graph


@dataclass(frozen=True)
class Item:
    """One thing that a search can find: a passage, a finding, an image or a concept of a chart."""

    id: str
    scope: str
    kind: str
    text: str
    source: str
    """The id of the item's document, or of the latest record of its concept."""


Link = tuple[str, str, str]
"""The id of one item, the id of another, and the kind of link between them."""
Neighbour = tuple[str, str, float]
"""An item's id, its scope, and its cosine similarity."""


def build(items: Sequence[Item], links: Sequence[Link], vectors: dict[str, dict[str, list[float]]], out: Path) -> None:
    """Write the store into the folder `out`.

    `vectors` has each model's vectors under the name of their table, since one model's cannot be compared with
    another's.
    """
    scopes = {item.id: item.scope for item in items}
    spaces = {space: own for space, own in vectors.items() if own}
    with engine.connect() as db:
        db.execute("CREATE TABLE items (id TEXT, scope TEXT, kind TEXT, text TEXT, source TEXT)")
        db.execute("CREATE TABLE links (tail TEXT, head TEXT, kind TEXT)")
        engine.insert(db, "items", list(map(astuple, items)))
        engine.insert(db, "links", links)
        for space, own in spaces.items():
            db.execute(f"CREATE TABLE {space} (id TEXT, scope TEXT, vector FLOAT[{len(next(iter(own.values())))}])")
            engine.insert(db, space, [(key, scopes[key], str(vector)) for key, vector in own.items()])
        tables = [GraphTable("Item", "items", "*"), GraphTable("LINK", "links", "*", ends=("Item", "Item"))]
        tables += [GraphTable(space, space, "*") for space in spaces]
        indexes = [f"CALL CREATE_VECTOR_INDEX('{space}', 'nearest', 'vector', metric := 'cosine')" for space in spaces]
        graph_load.fill(db, tables, indexes, "", out, buffer_mb=1024)


def nearest(graph: Graph, space: str, vector: list[float], count: int, scope: str | None = None) -> list[Neighbour]:
    """The items nearest to a vector, the best first: by the index over all items, or exactly within one scope."""
    found = f"CALL QUERY_VECTOR_INDEX('{space}', 'nearest', $vector, {count}) WITH node, 1 - distance AS score"
    if scope:
        similarity = f"array_cosine_similarity(node.vector, CAST($vector AS FLOAT[{len(vector)}]))"
        found = f"MATCH (node:{space} {{scope: $scope}}) WITH node, {similarity} AS score"
    query = f"{found} RETURN node.id AS id, node.scope AS scope, score ORDER BY score DESC, id LIMIT {count}"
    return [(row["id"], row["scope"], row["score"]) for row in graph.query(query, vector=vector, scope=scope)]


def links_of(graph: Graph, ids: list[str]) -> list[Link]:
    """The links that start or end at one of these items."""
    query = """MATCH (a:Item)-[l:LINK]->(b:Item) WHERE a.id IN $ids OR b.id IN $ids
               RETURN a.id AS tail, b.id AS head, l.kind AS kind ORDER BY tail, head, kind"""
    return [(row["tail"], row["head"], row["kind"]) for row in graph.query(query, ids=ids)] if ids else []


def items_of(graph: Graph, ids: list[str]) -> list[Item]:
    query = """MATCH (i:Item) WHERE i.id IN $ids
               RETURN i.id AS id, i.scope AS scope, i.kind AS kind, i.text AS text, i.source AS source"""
    found = {row["id"]: Item(**row) for row in graph.query(query, ids=ids)} if ids else {}
    return [found[key] for key in ids]
