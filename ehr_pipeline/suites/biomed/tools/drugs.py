"""Tools over the drug graph, and from a patient into it."""

from itertools import combinations

from ehr_pipeline.suites.biomed.store import Knowledge
from ehr_pipeline.suites.biomed.tools.lookup import answer, drug, names, node
from ehr_pipeline.tools.arguments import Terms, Text
from ehr_pipeline.tools.drug_graph import severities
from ehr_pipeline.tools.replies import Row
from ehr_pipeline.tools.toolbox import ToolResult

_NOT_SAFE = "A pair that is not listed is not known to be safe."


def _of_drug(knowledge: Knowledge, found: Row, edge: str) -> list[str]:
    value = "x.gene_name" if edge == "INTERACTS_WITH_GENE" else "x.name"
    return names(knowledge, f"(:Drug {{id: $id}})-[:{edge}]->(x)", value, id=found["id"])


def _drugs_with(knowledge: Knowledge, edge: str, label: str, text: str, key: str = "name") -> ToolResult:
    found = node(knowledge, label, text, key, key)
    drugs = names(knowledge, f"(:{label} {{{key}: $key}})<-[:{edge}]-(x:Drug)", key=found)
    return answer(knowledge, {"matched": found}, drugs=drugs)


def drug_interactions(knowledge: Knowledge, drug_name: Text) -> ToolResult:
    """The genes that a drug targets, with the type of each interaction."""
    found = drug(knowledge, drug_name)
    genes = knowledge.graph.query(
        """MATCH (:Drug {id: $id})-[i:INTERACTS_WITH_GENE]->(g:Gene)
           RETURN g.gene_name AS gene, i.interaction_type AS interaction_type ORDER BY gene""",
        id=found["id"],
    )
    return answer(knowledge, {"drug": found}, genes=genes)


def gene_drugs(knowledge: Knowledge, gene_name: Text) -> ToolResult:
    """The drugs that target a gene, given by its symbol."""
    return _drugs_with(knowledge, "INTERACTS_WITH_GENE", "Gene", gene_name, "gene_name")


def interaction_checker(knowledge: Knowledge, drug1: Text, drug2: Text) -> ToolResult:
    """Two drugs: their listed interaction's severity, and the gene targets, classes and side effects they share."""
    a, b = drug(knowledge, drug1), drug(knowledge, drug2)
    edges = {
        "shared_genes": "INTERACTS_WITH_GENE",
        "shared_classes": "IN_CLASS",
        "shared_side_effects": "HAS_SIDE_EFFECT",
    }
    shared = {
        name: sorted({*_of_drug(knowledge, a, edge)} & {*_of_drug(knowledge, b, edge)}) for name, edge in edges.items()
    }
    facts = {"drugs": [a, b], "severity": severities(knowledge.graph, a["id"]).get(b["id"]), "note": _NOT_SAFE}
    return answer(knowledge, facts, **shared)


def polypharmacy_risk(knowledge: Knowledge, drugs: Terms) -> ToolResult:
    """Every listed interaction among several drugs, with its severity: major, moderate, minor or unknown."""
    found = [drug(knowledge, name) for name in drugs]
    listed = {each["id"]: severities(knowledge.graph, each["id"]) for each in found}
    pairs = [
        {"a": a["name"], "b": b["name"], "severity": listed[a["id"]][b["id"]]}
        for a, b in combinations(found, 2)
        if b["id"] in listed[a["id"]]
    ]
    return answer(knowledge, {"drugs": found, "note": _NOT_SAFE}, interactions=pairs)


def drug_side_effects(knowledge: Knowledge, drug_name: Text, containing: Text | None = None) -> ToolResult:
    """The side effects on a drug's label: all, or those whose name has the given text."""
    found = drug(knowledge, drug_name)
    wanted = (containing or "").lower()
    effects = [name for name in _of_drug(knowledge, found, "HAS_SIDE_EFFECT") if wanted in name.lower()]
    return answer(knowledge, {"drug": found}, side_effects=effects)


def side_effect_drugs(knowledge: Knowledge, side_effect: Text) -> ToolResult:
    """The drugs that have a side effect."""
    return _drugs_with(knowledge, "HAS_SIDE_EFFECT", "SideEffect", side_effect)


def drug_indications(knowledge: Knowledge, drug_name: Text) -> ToolResult:
    """What a drug is indicated for."""
    found = drug(knowledge, drug_name)
    return answer(knowledge, {"drug": found}, indications=_of_drug(knowledge, found, "HAS_INDICATION"))


def indication_drugs(knowledge: Knowledge, indication: Text) -> ToolResult:
    """The drugs that have an indication."""
    return _drugs_with(knowledge, "HAS_INDICATION", "Indication", indication)


def drug_classes(knowledge: Knowledge, drug_name: Text) -> ToolResult:
    """A drug's pharmacologic classes."""
    found = drug(knowledge, drug_name)
    return answer(knowledge, {"drug": found}, classes=_of_drug(knowledge, found, "IN_CLASS"))


def class_drugs(knowledge: Knowledge, drug_class: Text) -> ToolResult:
    """The drugs in a pharmacologic class."""
    return _drugs_with(knowledge, "IN_CLASS", "DrugClass", drug_class)


def patient_drugs(knowledge: Knowledge, patient: Text) -> ToolResult:
    """The drugs in the active medications of a patient, given by id or full name."""
    found = node(knowledge, "Patient", patient, "id")
    pattern = "(:Patient {id: $id})-[:TAKES]->(m:Medication)"
    drugs = names(knowledge, f"{pattern}-[:HAS_INGREDIENT]->(x:Drug)", id=found)
    medications = names(knowledge, pattern, "m.description", id=found)
    return answer(knowledge, {"patient_id": found}, drugs=drugs, medications=medications)


TOOLS = (
    drug_interactions,
    gene_drugs,
    interaction_checker,
    polypharmacy_risk,
    drug_side_effects,
    side_effect_drugs,
    drug_indications,
    indication_drugs,
    drug_classes,
    class_drugs,
    patient_drugs,
)
