"""Drugs and their interactions in a knowledge graph, as both the safety gate and curated tools look them up.

It needs `Drug` nodes with `id`, `name` and `synonyms`, and `INTERACTS_WITH_DRUG` edges with a `severity`.
"""

from ehr_pipeline.terminology.drug_names import DrugNames
from ehr_pipeline.tools.replies import Row
from ehr_pipeline.tools.stores import Store, once_per_graph


@once_per_graph
def _index(graph: Store) -> tuple[DrugNames, dict[str, str]]:
    rows = graph.query("MATCH (d:Drug) RETURN d.id AS id, d.name AS name, d.synonyms AS synonyms")
    matcher = DrugNames((row["id"], row["name"], [row["id"], *(row["synonyms"] or ())]) for row in rows)
    return matcher, {row["id"]: row["name"] for row in rows}


def drug_names(graph: Store) -> list[str]:
    """Return the name of every drug."""
    return list(_index(graph)[1].values())


def drugs_in(graph: Store, text: str) -> list[Row]:
    """Return the id and name of each drug that a text names."""
    matcher, names = _index(graph)
    return [{"id": drug_id, "name": names[drug_id]} for drug_id in matcher.within(text)]


def severities(graph: Store, drug_id: str) -> dict[str, str]:
    """Return the severity of each listed interaction of a drug, by the other drug's id."""
    query = "MATCH (:Drug {id: $id})-[i:INTERACTS_WITH_DRUG]-(x:Drug) RETURN x.id AS id, i.severity AS severity"
    return {row["id"]: row["severity"] for row in graph.query(query, id=drug_id)}
