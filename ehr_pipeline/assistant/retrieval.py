"""Hybrid retrieval: vector search gives anchors, a walk widens them, and reciprocal rank fusion ranks the nodes."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from ehr_pipeline.assistant import items
from ehr_pipeline.assistant.library import Document, Library, patient_scope
from ehr_pipeline.stores.graph.store import Graph
from ehr_pipeline.stores.vectors import vectors
from ehr_pipeline.stores.vectors.embedding import Embedder
from ehr_pipeline.stores.vectors.fusion import reciprocal_ranks
from ehr_pipeline.stores.vectors.vectors import Item, Link
from ehr_pipeline.tools.chart import Chart
from ehr_pipeline.workspace import keys
from ehr_pipeline.workspace.content import digest

FLOOR = 0.2
"""The least cosine similarity of a hit. With no hit, nothing is returned."""
ANCHORS, HOPS, CANDIDATES = 3, 2, 30


@dataclass(frozen=True)
class Retrieved:
    """The items that a search found, the best first."""

    items: list[Item] = field(default_factory=list)
    rankings: dict[str, list[str]] = field(default_factory=dict)
    """The rankings that were fused, by name: `Text`, `Picture` and `graph`."""


def walk(anchors: list[str], links_of: Callable[[list[str]], list[Link]]) -> list[str]:
    """The anchors and the nodes near them, the heaviest first.

    An anchor weighs 1 ÷ its rank, and each hop shares half of a node's weight equally among its neighbours.
    """
    weights = Counter({key: 1 / rank for rank, key in enumerate(anchors, 1)})
    moving = dict(weights)
    for _ in range(HOPS):
        pairs = [pair for a, b, _ in links_of(list(moving)) for pair in ((a, b), (b, a)) if pair[0] in moving]
        degree, reached = Counter(source for source, _ in pairs), Counter[str]()
        for source, target in pairs:
            reached.update({target: moving[source] / 2 / degree[source]})
        weights.update(reached)
        moving = reached
    return sorted(weights, key=lambda key: (-weights[key], key))[:CANDIDATES]


@dataclass(frozen=True)
class Retriever:
    library: Library
    embedder: Embedder

    def search(self, query: str, chart: Chart | None = None, scope: str | None = None, limit: int = 10) -> Retrieved:
        """Search a patient's chart and documents, or the case `scope`, or else the case with the best hit."""
        folder = self.index(chart)
        if folder is None:
            return Retrieved()
        asked = {"Text": self.embedder.texts([query])[0]}
        if (folder / "has-pictures").exists():
            asked["Picture"] = self.embedder.image_query(query)
        with Graph(folder) as graph:
            scope = patient_scope(chart.patient["id"]) if chart else scope
            # The two models' scores are not comparable, so a picture decides only where no text fits.
            best = (hit for space, vector in asked.items() for hit in vectors.nearest(graph, space, vector, 10))
            scope = scope or next((own for _, own, score in best if score >= FLOOR), None)
            if not scope:
                return Retrieved()
            rankings = {
                space: [
                    key for key, _, score in vectors.nearest(graph, space, vector, CANDIDATES, scope) if score >= FLOOR
                ]
                for space, vector in asked.items()
            }
            rankings["graph"] = walk(rankings["Text"][:ANCHORS], lambda ids: vectors.links_of(graph, ids))
            scores = reciprocal_ranks(rankings.values())
            ids = sorted(scores, key=lambda key: -scores[key])[:limit]
            return Retrieved(vectors.items_of(graph, ids), rankings)

    def index(self, chart: Chart | None = None) -> Path | None:
        """The folder of the index of a patient's items or, with no chart, of all cases. None if there are no items."""
        own = patient_scope(chart.patient["id"]) if chart else "case:"
        documents = [
            each for each in self.library.documents() if each.scope == own or (not chart and each.scope.startswith(own))
        ]
        of_chart = [items.of_chart(chart)] if chart else []
        if not documents and not any(part for part, _ in of_chart):
            return None

        def build(out: Path) -> None:
            parts = [*map(items.of_document, documents), *of_chart]
            every = [item for part, _ in parts for item in part]
            links = [link for _, part_links in parts for link in part_links]
            texts = {
                item.id: vector for part, _ in parts for item, vector in zip(part, self._vectors(part), strict=True)
            }
            pictures = self._pictures(documents)
            vectors.build(every, links, {"Text": texts, "Picture": pictures}, out)
            if pictures:
                (out / "has-pictures").touch()

        key = keys.index(self.embedder.name, list(map(vars, documents)), of_chart)
        workspace, note = self.library.workspace, f"in-use/{digest(own)}"
        folder = workspace.store("index", key, build)
        if folder.name not in (workspace.read(note) or []):  # so that `ehr clean` leaves these stores
            vector_stores = [
                self._vector_store(part).name for part, _ in (*map(items.of_document, documents), *of_chart)
            ]
            workspace.write(note, [folder.name, *vector_stores])
        return folder

    def _vectors(self, part: list[Item]) -> list[list[float]]:
        return json.loads((self._vector_store(part) / "vectors.json").read_bytes())

    def _vector_store(self, part: list[Item]) -> Path:
        """Return the cached vectors' folder for one document or chart, so that adding one re-embeds no other."""
        texts = [item.text for item in part]

        def embed(out: Path) -> None:
            (out / "vectors.json").write_text(json.dumps(self.embedder.texts(texts)), encoding="utf-8")

        return self.library.workspace.store("vectors", digest(self.embedder.name, texts), embed)

    def _pictures(self, documents: list[Document]) -> dict[str, list[float]]:
        ids = [each.id for each in documents if each.is_image]
        return dict(zip(ids, self.embedder.images(list(map(self.library.image, ids))), strict=True)) if ids else {}
