"""The biomed suite's data: three graphs, one store that joins them, and its questions."""

from collections import Counter

import dagster as dg

from ehr_pipeline.knowledge.graphs import facts_of
from ehr_pipeline.knowledge.sources import GraphName
from ehr_pipeline.orchestration.build_assets import made, preview, records
from ehr_pipeline.orchestration.harness import RETRIES, Harness, explained
from ehr_pipeline.questions.bank import read_bank


def _graph(name: GraphName, description: str, *deps: dg.AssetsDefinition) -> dg.AssetsDefinition:
    @dg.asset(
        name=f"{name.removesuffix('s')}_graph",
        description=description,
        deps=deps,
        group_name="biomed",
        kinds={"duckdb", "parquet"},
        retry_policy=RETRIES,
    )
    def graph(harness: dg.ResourceParam[Harness]) -> dg.MaterializeResult:
        with explained():
            folder = harness.biomed.graph(name)
        facts = facts_of(folder)
        told = {"provenance": preview(facts["files"])} if facts["files"] else {}
        return made(folder.name, missing_sources=facts["missing"], matches=facts["matches"], **told, **facts["rows"])

    return graph


pathway_graph = _graph("pathways", "Genes, proteins, pathways with their hierarchy, STRING links and GO terms.")
drug_graph = _graph("drugs", "Drugs, with targets, side effects, indications, classes and interactions.", pathway_graph)
trial_graph = _graph(
    "trials", "Trials, with conditions, adverse events, and interventions linked to drugs.", drug_graph
)


@dg.asset(
    deps=[pathway_graph, drug_graph, trial_graph, records], group_name="biomed", kinds={"kuzu"}, retry_policy=RETRIES
)
def knowledge_store(harness: dg.ResourceParam[Harness]) -> dg.MaterializeResult:
    """The three graphs in one Kuzu store, with the smallest tier's patients linked to their drugs."""
    with explained():
        return made(harness.biomed.store().name, matches=harness.biomed.matches())


@dg.asset(deps=[knowledge_store], group_name="biomed", kinds={"duckdb"}, retry_policy=RETRIES)
def biomed_questions(harness: dg.ResourceParam[Harness]) -> dg.MaterializeResult:
    """The generated questions and any scenario files. They are used once their check has passed."""
    with explained():
        folder = harness.biomed.questions()
    bank = read_bank(folder)
    return made(folder.name, categories=dict(Counter(each.category for each in bank.questions)), notes=bank.notes)


@dg.asset_check(asset=biomed_questions, blocking=True)
def biomed_gold_confirmed(harness: dg.ResourceParam[Harness]) -> dg.AssetCheckResult:
    """The curated tools and Cypher both give the gold."""
    with explained():
        problems = harness.biomed.check()
    return dg.AssetCheckResult(passed=not problems, metadata={"problems": problems[:20]})


ASSETS = [pathway_graph, drug_graph, trial_graph, knowledge_store, biomed_questions, biomed_gold_confirmed]
