"""A generated graph of BiomedQA's size: the memory of its build, and our cross-graph tools beside string joins.

    uv run python benchmarks/biomed.py

The graph is random, not biomedical. It starts from the three graphs' Parquet, so reading the sources is not measured.
"""

import argparse
import shutil
from functools import partial
from pathlib import Path

from measuring import measured, p95, verdict

from ehr_pipeline.records import engine
from ehr_pipeline.suites.biomed.store import Knowledge, load
from ehr_pipeline.suites.biomed.tools import CURATED

SIZES = {"drug": 20_000, "gene": 20_000, "pathway": 3_000, "trial": 575_000, "intervention": 4_200_000}
SIZES |= {"condition": 1_500_000, "event": 1_500_000, "term": 45_000, "effect": 6_000, "indication": 3_000}


def edges(count: int, tail: str, head: str, names: str, more: str = "") -> str:
    """Each head has at least one edge, and the rest fall at random. A name is its kind and a number."""
    a, b = names.split()
    return f"""
        SELECT DISTINCT '{tail} ' || hash(n, '{tail}') % {SIZES[tail]} AS {a},
        '{head} ' || n % {SIZES[head]} AS {b} {more}
        FROM range({count}) t(n)"""


def nodes(kind: str, columns: str) -> str:
    return f"SELECT {columns} FROM (SELECT '{kind} ' || n AS x, n FROM range({SIZES[kind]}) t(n))"


TABLES = {
    "drugs": nodes(
        "drug", "x AS id, 'Drug' || n AS name, x AS drugbank_id, x AS cas_number, ['Brand' || n] AS synonyms"
    ),
    "genes": nodes("gene", "x AS gene_name, x AS full_name"),
    "proteins": nodes("gene", "x AS uniprot_id, x AS name"),
    "encodes": nodes("gene", "x AS gene_name, x AS uniprot_id"),
    "pathways": nodes("pathway", "x AS id, x AS name, 'generated' AS source"),
    "go_terms": nodes("term", "x AS id, x AS name, 'generated' AS domain"),
    "trials": nodes("trial", "x AS nct_id, x AS title, 'COMPLETED' AS status, 'PHASE2' AS phase"),
    "conditions": nodes("condition", "x AS name, x AS mesh_id"),
    "targets": edges(
        100_000, "drug", "gene", "drug_id gene_name", ", 'inhibitor' AS interaction_type, 'generated' AS source"
    ),
    "side_effects": edges(140_000, "drug", "effect", "drug_id name"),
    "indications": edges(15_000, "drug", "indication", "drug_id name"),
    "classes": edges(15_000, "drug", "indication", "drug_id name"),
    "drug_pairs": edges(160_000, "drug", "drug", "a b", ", 'minor' AS severity"),
    "members": edges(140_000, "gene", "pathway", "uniprot_id pathway_id"),
    "pathway_parents": edges(3_000, "pathway", "pathway", "child parent"),
    "protein_links": edges(240_000, "gene", "gene", "a b", ", 0.9::DOUBLE AS score"),
    "annotations": edges(300_000, "gene", "term", "uniprot_id term_id"),
    "studies": edges(6_000_000, "trial", "condition", "nct_id name"),
    "events": edges(15_500_000, "trial", "event", "nct_id term", ", false AS serious, 1::BIGINT AS affected"),
    # The first 20,000 interventions have a drug's very name, so that the string join finds what the edges find.
    "spellings": nodes("intervention", f"x, if(n < {SIZES['drug']}, 'Drug' || n, x) AS name, n"),
    "interventions": "SELECT name, 'DRUG' AS type FROM spellings",
    "tests": f"""
        SELECT nct_id, name FROM ({edges(5_000_000, "trial", "intervention", "nct_id x")}) JOIN spellings USING (x)
        UNION SELECT nct_id, replace(x, 'drug ', 'Drug') FROM ({edges(300_000, "trial", "drug", "nct_id x")})""",
    "intervention_drugs": "SELECT name, id AS drug_id FROM drugs",
    "trial_drugs": "SELECT drug_id, nct_id FROM tests JOIN intervention_drugs USING (name)",
    "people": "SELECT 'p' AS id, 'p' AS name",
    "products": "SELECT 'c' AS code, 'c' AS description",
    "takes": "SELECT 'p' AS patient_id, 'c' AS code",
    "ingredients": "SELECT 'c' AS code, 'drug 1' AS drug_id",
}

_PATHWAYS = "MATCH (p:Protein)-[:PARTICIPATES_IN]->(w:Pathway) WHERE p.name = g.gene_name RETURN DISTINCT w.name"
STRING_JOINS = {
    ("drug_trials", "drug_name", "Drug{}", "trials"): """
        MATCH (d:Drug {name: $x}) MATCH (i:Intervention)<-[:TESTS]-(t:ClinicalTrial) WHERE i.name = d.name
        RETURN DISTINCT t.nct_id""",
    (
        "drug_pathways",
        "drug_name",
        "Drug{}",
        "pathways",
    ): f"MATCH (:Drug {{name: $x}})-[:INTERACTS_WITH_GENE]->(g:Gene) {_PATHWAYS}",
    ("indication_pathways", "indication", "indication {}", "pathways"): f"""
        MATCH (:Indication {{name: $x}})<-[:HAS_INDICATION]-(:Drug)-[:INTERACTS_WITH_GENE]->(g:Gene) {_PATHWAYS}""",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=Path(".ehr/benchmarks/biomed"))
    tables, folder = (parser.parse_args().work / name for name in ("tables", "store"))
    for made in (tables, folder):
        shutil.rmtree(made, ignore_errors=True)
        made.mkdir(parents=True)
    with engine.connect() as db:
        for name, query in TABLES.items():
            engine.save(db, query, tables / f"{name}.parquet")
    with measured("build") as build:
        load([tables], folder)
    verdict("peak GiB", build.gib, 8)
    with Knowledge.open(folder) as store:
        print(
            store.graph.query("MATCH (n) RETURN count(*) AS nodes"),
            store.graph.query("MATCH ()-[r]->() RETURN count(*) AS edges"),
        )
        for (tool, argument, name, field), query in STRING_JOINS.items():
            subjects = [name.format(number) for number in range(0, 2000, 100)]
            ours = [partial(CURATED.call, store, tool, {argument: x}) for x in subjects]
            theirs = [partial(store.graph.query, query, x=x) for x in subjects]
            by_edges, by_strings = p95(tool, ours).warm, p95("  by string join", theirs).warm
            assert ours[0]()["totals"][field] == len(theirs[0]()) > 0
            met = by_strings >= 10 * by_edges or by_edges <= 0.02
            print(f"  {by_strings / by_edges:.1f}× faster (target: 10×, or within 20 ms) {'met' if met else 'MISSED'}")


if __name__ == "__main__":
    main()
