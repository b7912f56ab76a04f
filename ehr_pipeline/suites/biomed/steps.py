"""From a folder of publishers' files to the checked knowledge store and its questions."""

from functools import cached_property, partial
from pathlib import Path
from typing import Any

from ehr_pipeline import keys
from ehr_pipeline.builds.manifest import publish_suite, published_suite
from ehr_pipeline.content import digest
from ehr_pipeline.errors import EhrError, OutstandingError
from ehr_pipeline.knowledge import files, graphs
from ehr_pipeline.knowledge.sources import SOURCES, GraphName
from ehr_pipeline.questions import bank
from ehr_pipeline.questions.confirm import Solver, confirm
from ehr_pipeline.records.export import known_digests
from ehr_pipeline.stores import knowledge
from ehr_pipeline.stores.knowledge import Knowledge
from ehr_pipeline.stores.limits import QueryLimits
from ehr_pipeline.suites.biomed.questions import bank as biomed
from ehr_pipeline.suites.biomed.questions import scenarios
from ehr_pipeline.suites.ehr.steps import Builder
from ehr_pipeline.tools.biomed import CURATED, CYPHER

GRAPHS: tuple[GraphName, ...] = ("pathways", "drugs", "trials")
"""Each is linked to those before it."""
TOOLBOX_OF = {"biomed-tools": CURATED, "biomed-cypher": CYPHER}

_SCENARIO_LIMITS = QueryLimits(rows=200_000, reply_bytes=30_000_000, seconds=120)


class BiomedBuilder:
    """What settings leave open is as the workspace remembers it."""

    def __init__(self, builder: Builder) -> None:
        self._builder, settings, self.workspace = builder, builder.settings, builder.workspace
        self.last = published_suite(self.workspace, "biomed")
        self._given = str(settings.sources.expanduser().absolute()) if settings.sources else self.last.get("sources")
        self.sources = Path(self._given) if self._given else self.workspace.home / "sources"
        self._scenario_paths = [str(path.absolute()) for path in settings.scenario_files] or self.last.get(
            "scenarios", []
        )
        self._orphaned = bool(self.last) and not settings.sources and not self.sources.exists()

    def graph(self, name: GraphName) -> Path:
        """A graph's tables, with what they were made from."""
        if self._orphaned:  # the sources are large, and may well be deleted once built
            return self.workspace.stores / self.last["stores"][name]
        earlier = [self.graph(other) for other in GRAPHS[: GRAPHS.index(name)]]
        own = [each for each in self._found if SOURCES[each.layout.source].graph == name]
        build = partial(graphs.build, name, own, earlier, provenance=self._provenance(name))
        return self.workspace.store(name, self._graph_key(name), lambda out: build(out=out))

    def patients(self) -> Path:
        drugs, tier = self.graph("drugs"), self._builder.tier(self._builder.sizes[0])
        link = partial(graphs.link_medications, drugs, tier.folder, tier.as_of)
        return self.workspace.store("medications", digest(drugs.name, tier.digest), link)

    def store(self) -> Path:
        key = digest([folder.name for folder in self._folders()], knowledge.TABLES, knowledge.NOTES)
        return self.workspace.store("knowledge", key, partial(knowledge.load, self._folders()))

    def questions(self) -> Path:
        def build(out: Path) -> None:
            missing = [name for graph in GRAPHS for name in graphs.facts_of(self.graph(graph))["missing"]]
            own = biomed.write_bank(self._folders(), self._builder.seed, missing)
            with Knowledge.open(self.store(), _SCENARIO_LIMITS) as store:
                theirs = scenarios.questions(self._scenarios, store.graph.untrusted)
            if not own.questions + theirs.questions:
                raise EhrError(f"{self.sources} gives no question. {' '.join(own.notes)}")
            bank.write_bank(bank.Bank(own.questions + theirs.questions, own.notes + theirs.notes), out)

        return self.workspace.store("biomed-questions", self.recipe, build)

    def check(self) -> list[str]:
        """Confirm the gold by both reference solutions, and if it holds, switch the workspace to this build."""
        generated = [each for each in bank.read_bank(self.questions()).questions if biomed.has_solution(each)]
        solvers = [Solver(name, toolbox, partial(biomed.solve, approach=name)) for name, toolbox in TOOLBOX_OF.items()]
        with Knowledge.open(self.store()) as store:
            problems = confirm(generated, solvers, store).problems
        if problems:
            self._builder.failure = OutstandingError(f"The biomed gold is not confirmed: {problems[0]}")
            return problems
        folders = dict(zip((*GRAPHS, "patients"), self._folders(), strict=True))
        folders |= {"knowledge": self.store(), "questions": self.questions()}
        stores = {kind: folder.name for kind, folder in folders.items()}
        entry = {"recipe": self.recipe, "sources": self._given, "scenarios": self._scenario_paths, "stores": stores}
        publish_suite(self.workspace, "biomed", entry)
        return []

    def is_current(self) -> bool:
        stores = self.last.get("stores", {}).values()
        return self.last.get("recipe") == self.recipe and all(
            (self.workspace.stores / name).exists() for name in stores
        )

    def matches(self) -> dict[str, dict[str, int]]:
        found = [graphs.facts_of(folder)["matches"] for folder in self._folders()]
        return {name: counts for matches in found for name, counts in matches.items() if counts["names"]}

    @cached_property
    def recipe(self) -> str:
        tier = self._builder.tier(self._builder.sizes[0]).digest
        code = (keys.QUESTIONS, knowledge.TABLES, knowledge.NOTES, CURATED.fingerprint())
        return digest(
            self._graph_key("trials"), tier, self._builder.seed, [each.fields for each in self._scenarios], code
        )

    def _folders(self) -> list[Path]:
        return [*map(self.graph, GRAPHS), self.patients()]

    def _graph_key(self, name: GraphName) -> str:
        if self._orphaned:
            return self.last["stores"][name].removeprefix(f"{name}-")
        used = [each["digest"] for graph in GRAPHS[: GRAPHS.index(name) + 1] for each in self._provenance(graph)]
        return keys.knowledge_graph(used)

    def _provenance(self, name: GraphName) -> list[dict[str, Any]]:
        return [
            {"file": Path(str(each.file)).name, "digest": self._digests[each.file.path]}
            | {"source": source.title, "licence": source.licence, "non_commercial": source.non_commercial}
            for each in self._found
            if (source := SOURCES[each.layout.source]).graph == name
        ]

    @cached_property
    def _found(self) -> list[files.Found]:
        return files.find(self.sources)

    @cached_property
    def _digests(self) -> dict[Path, str]:
        return known_digests(self.workspace, "source-digests", {each.file.path for each in self._found})

    @cached_property
    def _scenarios(self) -> list[scenarios.Scenario]:
        return scenarios.read_scenarios(list(map(Path, self._scenario_paths)))
