"""The publishers' files that a build reads, and the keys of the graphs that they give."""

from functools import cached_property
from pathlib import Path
from typing import Any

from ehr_pipeline.builds.build import Build
from ehr_pipeline.records.export import known_digests
from ehr_pipeline.suites.biomed.readers import files
from ehr_pipeline.suites.biomed.readers.publishers import PUBLISHERS, GraphName
from ehr_pipeline.workspace import keys

GRAPHS: dict[GraphName, str] = {"pathways": "pathway_graph", "drugs": "drug_graph", "trials": "trial_graph"}
"""The name of each graph's build step. A graph is linked to those before it."""


class SourceFiles:
    """The files in the folder that the settings name, or else in the one that the workspace remembers."""

    def __init__(self, build: Build) -> None:
        settings, self._workspace = build.settings, build.workspace
        self.given = build.remembered.get("sources")
        if settings.sources:
            self.given = str(settings.sources.expanduser().absolute())
        self.folder = Path(self.given) if self.given else self._workspace.home / "sources"
        # The sources are large, and may well be deleted once they are built.
        is_deleted = not settings.sources and not self.folder.exists()
        self._built = next(iter(build.published.values()), None) if is_deleted else None

    def key(self, graph: GraphName) -> str:
        """Return the cache key of a graph's store: a hash of its files and those of the graphs that it links to."""
        if self._built:
            return self._built.stores[GRAPHS[graph]].removeprefix(f"{graph}-")
        linked = [*earlier_than(graph), graph]
        return keys.knowledge_graph([file["digest"] for name in linked for file in self.provenance(name)])

    def of(self, graph: GraphName) -> list[files.Found]:
        return [each for each in self._found if PUBLISHERS[each.layout.source].graph == graph]

    def provenance(self, graph: GraphName) -> list[dict[str, Any]]:
        """Return each file of a graph, with its hash, publisher and licence."""
        found = []
        for each in self.of(graph):
            source = PUBLISHERS[each.layout.source]
            file = {"file": Path(str(each.file)).name, "digest": self._digests[each.file.path], "source": source.title}
            found.append(file | {"licence": source.licence, "non_commercial": source.non_commercial})
        return found

    def unrecognised(self) -> str | None:
        """Return a note that names the folder's files that are not read, if there are any."""
        return None if self._built else files.unrecognised(self.folder, self._found)

    @cached_property
    def _found(self) -> list[files.Found]:
        return files.find(self.folder)

    @cached_property
    def _digests(self) -> dict[Path, str]:
        return known_digests(self._workspace, "source-digests", {each.file.path for each in self._found})


def earlier_than(graph: GraphName) -> list[GraphName]:
    return list(GRAPHS)[: list(GRAPHS).index(graph)]
