"""The gate's use of the knowledge graph: more drug names, their classes, and listed interactions."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache

from ehr_pipeline.assistant.safety.table import DrugTable, GraphDrug
from ehr_pipeline.tools.drug_graph import drugs_in, severities
from ehr_pipeline.tools.stores import Store, once_per_graph


def widened(table: DrugTable, graph: Store) -> DrugTable:
    """Return the table with the graph's drugs added. It is cached for each table and graph."""
    return _widener(graph)(table)


def listed_pairs(graph: Store, names: set[str]) -> dict[frozenset[str], str]:
    """Return the severity of each interaction that the graph lists among these drugs."""
    ids = {found["id"]: name for name in sorted(names) for found in drugs_in(graph, name)}
    return {
        frozenset((name, ids[other])): grade
        for drug_id, name in ids.items()
        for other, grade in severities(graph, drug_id).items()
        if other in ids
    }


@once_per_graph
def _widener(graph: Store) -> Callable[[DrugTable], DrugTable]:
    classes = defaultdict(list)
    for row in graph.query("MATCH (d:Drug)-[:IN_CLASS]->(c:DrugClass) RETURN d.id AS id, c.name AS name"):
        classes[row["id"]].append(row["name"])
    rows = graph.query("MATCH (d:Drug) RETURN d.id AS id, d.name AS name, d.synonyms AS synonyms ORDER BY id")
    drugs = [GraphDrug(row["name"], row["synonyms"] or [], classes[row["id"]]) for row in rows]
    return cache(lambda table: table.with_graph(drugs))
