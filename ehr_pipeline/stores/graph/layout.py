"""The graph's node and edge tables, each as a selection from the facts."""

from dataclasses import dataclass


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


def _concept(kind: str) -> GraphTable:
    return GraphTable(f"Concept{kind.title()}", "concepts", "code, description, aliases", f"kind = '{kind}'")


def _record(name: str, source: str, concept: str) -> GraphTable:
    columns = "patient_id, code, * EXCLUDE (patient_id, code, description)"
    return GraphTable(name, source, columns, ends=("Patient", concept))


def _link(name: str, source: str, tail: str, head: str, ends: tuple[str, str]) -> GraphTable:
    return GraphTable(name, source, f"{tail}, {head}", f"{tail} IS NOT NULL AND {head} IS NOT NULL", ends)


KINDS = ("condition", "medication", "observation", "procedure", "allergy")

NODES = (
    GraphTable("Patient", "patients", "*"),
    GraphTable("Encounter", "encounters", "* EXCLUDE (patient_id, provider_id, organization_id)"),
    GraphTable("Provider", "providers", "* EXCLUDE (organization_id)"),
    GraphTable("Organization", "organizations", "*"),
    *map(_concept, KINDS),
)

EDGES = (
    _record("HAS_CONDITION", "conditions", "ConceptCondition"),
    _record("PRESCRIBED", "medications", "ConceptMedication"),
    _record("MEASURED", "observations", "ConceptObservation"),
    _record("UNDERWENT", "procedures", "ConceptProcedure"),
    _record("HAS_ALLERGY", "allergies", "ConceptAllergy"),
    _link("HAD_ENCOUNTER", "encounters", "patient_id", "id", ("Patient", "Encounter")),
    _link("TREATED_BY", "encounters", "id", "provider_id", ("Encounter", "Provider")),
    _link("AT_ORGANIZATION", "encounters", "id", "organization_id", ("Encounter", "Organization")),
    _link("AFFILIATED_WITH", "providers", "id", "organization_id", ("Provider", "Organization")),
    _link("REASON_FOR", "encounters", "reason_code", "id", ("ConceptCondition", "Encounter")),
    _link("TREATS", "treats", "medication_code", "condition_code", ("ConceptMedication", "ConceptCondition")),
    _link("INDICATED_BY", "indicated_by", "procedure_code", "condition_code", ("ConceptProcedure", "ConceptCondition")),
    _link(
        "COMPLICATION_OF",
        "complication_of",
        "complication_code",
        "condition_code",
        ("ConceptCondition", "ConceptCondition"),
    ),
)

TEXT_INDEXES = (
    ("Patient", "patient_names", "name", "none"),
    *((f"Concept{kind.title()}", f"{kind}_descriptions", "description", "english") for kind in KINDS),
)
"""Table, index, property and stemmer."""


def key(node: str) -> str:
    return "code" if node.startswith("Concept") else "id"
