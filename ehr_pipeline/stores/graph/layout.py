"""The graph's node and edge tables, each as a selection from the facts."""

from dataclasses import dataclass

from ehr_pipeline.records.tiers import Tier


@dataclass(frozen=True)
class GraphTable:
    name: str
    source: str
    columns: str
    """A node's key comes first. An edge's first two are the keys of its ends."""
    where: str = "true"
    ends: tuple[str, str] | None = None

    def query(self) -> str:
        return f"SELECT {self.columns} FROM {self.source} WHERE {self.where}"


KINDS = ("condition", "medication", "observation", "procedure", "allergy")


def tables(tier: Tier) -> list[GraphTable]:
    """The node tables, and then the edge tables."""
    return [*_nodes(tier), *_edges(tier)]


def text_indexes(tier: Tier) -> list[tuple[str, str, str, str]]:
    """Table, index, property and stemmer."""
    indexes = [("Patient", "patient_names", "name", "none")]
    indexes += [(f"Concept{kind.title()}", f"{kind}_descriptions", "description", "english") for kind in KINDS]
    if tier.rows.get("notes"):
        indexes.append(("Note", "note_texts", "text", "english"))
    return indexes


def node_key(tier: Tier, node: str) -> str:
    return tier.key if node.startswith("Concept") else "id"


def _nodes(tier: Tier) -> list[GraphTable]:
    concept = f"{_concept_columns(tier)}, description, aliases"
    nodes = [
        GraphTable("Patient", "patients", "*"),
        GraphTable("Encounter", "encounters", "* EXCLUDE (patient_id, provider_id, organization_id)"),
        GraphTable("Provider", "providers", "* EXCLUDE (organization_id)"),
        GraphTable("Organization", "organizations", "*"),
        *(GraphTable(f"Concept{kind.title()}", "concepts", concept, f"kind = '{kind}'") for kind in KINDS),
    ]
    if tier.extended:
        nodes.append(GraphTable("Note", "notes", "* EXCLUDE (patient_id)"))
    return nodes


def _edges(tier: Tier) -> list[GraphTable]:
    key, condition = tier.key, "ConceptCondition"
    record = f"patient_id, {key}, * EXCLUDE (patient_id, {_concept_columns(tier)}, description)"
    cause = f"condition_{key}"
    edges = [
        GraphTable("HAS_CONDITION", "conditions", record, ends=("Patient", condition)),
        GraphTable("PRESCRIBED", "medications", record, ends=("Patient", "ConceptMedication")),
        GraphTable("MEASURED", "observations", record, ends=("Patient", "ConceptObservation")),
        GraphTable("UNDERWENT", "procedures", record, ends=("Patient", "ConceptProcedure")),
        GraphTable("HAS_ALLERGY", "allergies", record, ends=("Patient", "ConceptAllergy")),
        _link("HAD_ENCOUNTER", "encounters", "patient_id", "id", ("Patient", "Encounter")),
        _link("TREATED_BY", "encounters", "id", "provider_id", ("Encounter", "Provider")),
        _link("AT_ORGANIZATION", "encounters", "id", "organization_id", ("Encounter", "Organization")),
        _link("AFFILIATED_WITH", "providers", "id", "organization_id", ("Provider", "Organization")),
        _link("REASON_FOR", "encounters", f"reason_{key}", "id", (condition, "Encounter")),
        _link("TREATS", "treats", f"medication_{key}", cause, ("ConceptMedication", condition)),
        _link("INDICATED_BY", "indicated_by", f"procedure_{key}", cause, ("ConceptProcedure", condition)),
        _link("COMPLICATION_OF", "complication_of", f"complication_{key}", cause, (condition, condition)),
    ]
    if tier.extended:
        edges.append(_link("HAS_NOTE", "notes", "patient_id", "id", ("Patient", "Note")))
    return edges


def _concept_columns(tier: Tier) -> str:
    """The columns that name a concept, its key first."""
    return "concept, code, code_system" if tier.extended else "code"


def _link(name: str, source: str, tail: str, head: str, ends: tuple[str, str]) -> GraphTable:
    return GraphTable(name, source, f"{tail}, {head}", f"{tail} IS NOT NULL AND {head} IS NOT NULL", ends)
