"""From a folder of publishers' files to the checked knowledge store and its questions."""

from functools import partial
from pathlib import Path
from typing import Any

from ehr_pipeline.builds.build import Build
from ehr_pipeline.builds.patients import records
from ehr_pipeline.builds.step import Made, Outcome, Step, check, step
from ehr_pipeline.questions.bank import read_bank, write_bank
from ehr_pipeline.questions.own import Entry
from ehr_pipeline.questions.solutions import is_generated
from ehr_pipeline.records.tiers import cut_tier
from ehr_pipeline.stores.limits import QueryLimits
from ehr_pipeline.suites.biomed.questions import bank, scenarios
from ehr_pipeline.suites.biomed.readers import graphs
from ehr_pipeline.suites.biomed.readers.publishers import GraphName
from ehr_pipeline.suites.biomed.sources import GRAPHS, SourceFiles
from ehr_pipeline.suites.biomed.store import NOTES, TABLES, Knowledge, load
from ehr_pipeline.suites.biomed.tools import CURATED, CYPHER
from ehr_pipeline.workspace import keys
from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.errors import EhrError

TOOLBOX_OF = {"biomed-tools": CURATED, "biomed-cypher": CYPHER}

_SCENARIO_LIMITS = QueryLimits(rows=200_000, reply_bytes=30_000_000, seconds=120)


def _graph_step(name: GraphName, description: str, *earlier: Step) -> Step:
    def make(build: Build) -> Made:
        sources, linked_to = build.once(SourceFiles), [build.folder(each) for each in earlier]

        def fill(out: Path) -> None:
            graphs.build(name, sources.of(name), linked_to, provenance=sources.provenance(name), out=out)

        folder = build.workspace.store(name, sources.key(name), fill)
        facts = graphs.facts_of(folder)
        told = {"missing_sources": facts["missing"], "matches": facts["matches"], "provenance": facts["files"]}
        return Made(folder, told | facts["rows"])

    def key(build: Build) -> str:
        return build.once(SourceFiles).key(name)

    return Step(GRAPHS[name], description, make, earlier, key, group="biomed", kinds=("duckdb", "parquet"))


pathway_graph = _graph_step("pathways", "Genes, proteins, pathways with their hierarchy, STRING links and GO terms.")
drug_graph = _graph_step(
    "drugs", "Drugs, with targets, side effects, indications, classes and interactions.", pathway_graph
)
trial_graph = _graph_step(
    "trials", "Trials, with conditions, adverse events, and interventions linked to drugs.", pathway_graph, drug_graph
)


@step(inputs=[drug_graph, records], group="biomed", kinds=("duckdb", "parquet"))
def patient_medications(build: Build) -> Made:
    """Some patients' active medications, linked to their drugs."""
    drugs = build.folder(drug_graph)
    tier = cut_tier(build.workspace, build.cohort.records, min(build.size, build.cohort.patients))
    link = partial(graphs.link_medications, drugs, tier.folder)
    return Made(build.workspace.store("medications", digest(drugs.name, tier.digest), link))


PARQUET = (pathway_graph, drug_graph, trial_graph, patient_medications)


def _store_key(parquet_stores: list[str]) -> str:
    return keys.knowledge_store(parquet_stores, TABLES, NOTES)


@step(inputs=PARQUET, key=lambda build: _store_key([]), group="biomed", kinds=("kuzu",))
def knowledge_store(build: Build) -> Made:
    """The three graphs and the patients' medications in one Kuzu store."""
    folders = [build.folder(each) for each in PARQUET]
    key = _store_key([folder.name for folder in folders])
    return Made(build.workspace.store("knowledge", key, partial(load, folders)), {"matches": matches(folders)})


def matches(folders: list[Path]) -> dict[str, dict[str, int]]:
    """Return, for each kind of name that is linked to drugs, how many there are and how many were linked."""
    found = [graphs.facts_of(folder)["matches"] for folder in folders]
    return {name: counts for own in found for name, counts in own.items() if counts["names"]}


def _scenario_paths(build: Build) -> list[str]:
    return [str(path.absolute()) for path in build.settings.scenario_files] or build.remembered.get("scenarios", [])


def _scenarios(build: Build) -> list[Entry]:
    return scenarios.read_scenarios(list(map(Path, _scenario_paths(build))))


@step(
    inputs=[knowledge_store],
    key=lambda build: keys.questions(build.cohort.seed, [each.fields for each in build.once(_scenarios)]),
    group="biomed",
    kinds=("duckdb",),
)
def biomed_questions(build: Build) -> Made:
    """The generated questions and those of any scenario files."""

    def fill(out: Path) -> None:
        folders = [build.folder(each) for each in PARQUET]
        missing = [name for folder in folders[: len(GRAPHS)] for name in graphs.facts_of(folder)["missing"]]
        generated = bank.write_questions(folders, build.cohort.seed, missing)
        with Knowledge.open(build.folder(knowledge_store), _SCENARIO_LIMITS) as store:
            of_scenarios = scenarios.questions(build.once(_scenarios), store.graph.untrusted)
        if not generated.questions and not of_scenarios.questions:
            raise EhrError(f"{build.once(SourceFiles).folder} gives no question. {' '.join(generated.notes)}")
        write_bank(generated + of_scenarios, out)

    folder = build.store(biomed_questions, fill)
    return Made(folder, read_bank(folder).facts())


@check(biomed_questions)
def biomed_gold_confirmed(build: Build) -> Outcome:
    """The curated tools and Cypher both give the gold."""
    generated = list(filter(is_generated, read_bank(build.folder(biomed_questions)).questions))
    with Knowledge.open(build.folder(knowledge_store)) as store:
        return Outcome(list(map(str, bank.SOLUTIONS.confirm(generated, TOOLBOX_OF, store))))


def tiers(build: Build) -> list[int]:
    """Return the suite's one tier. It keeps the size of its first build, whatever other tiers are added or removed."""
    return list(build.published) or build.cohort.sizes[:1]


def remember(build: Build) -> dict[str, Any]:
    sources = build.once(SourceFiles)
    found = {"sources": sources.given, "unrecognised": sources.unrecognised(), "scenarios": _scenario_paths(build)}
    return build.remembered | found


STEPS = (records, *PARQUET, knowledge_store, biomed_questions)
