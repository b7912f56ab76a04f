"""The graph's node and edge tables, each as a selection from the facts."""

from dataclasses import dataclass

from ehr_pipeline.records.schema import CODED_TABLES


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


def _link(name: str, source: str, tail: str, head: str, ends: tuple[str, str]) -> GraphTable:
    return GraphTable(name, source, f"{tail}, {head}", f"{tail} IS NOT NULL AND {head} IS NOT NULL", ends)


_KINDS = tuple(CODED_TABLES.values())
_CONCEPT = "concept, code, code_system, description"
_RECORD = f"patient_id, concept, * EXCLUDE (patient_id, {_CONCEPT})"
_CONDITION, _CAUSE = "ConceptCondition", "condition_concept"

TABLES = (
    GraphTable("Patient", "patients", "*"),
    GraphTable("Encounter", "encounters", "* EXCLUDE (patient_id, provider_id, organization_id)"),
    GraphTable("Provider", "providers", "* EXCLUDE (organization_id)"),
    GraphTable("Organization", "organizations", "*"),
    *(
        GraphTable(f"Concept{kind.title()}", "concepts", f"{_CONCEPT}, aliases, ancestors", f"kind = '{kind}'")
        for kind in _KINDS
    ),
    GraphTable("Note", "notes", "* EXCLUDE (patient_id)"),
    GraphTable("Microbiology", "microbiology", "* EXCLUDE (patient_id)"),
    GraphTable("HAS_CONDITION", "conditions", _RECORD, ends=("Patient", _CONDITION)),
    GraphTable("PRESCRIBED", "medications", _RECORD, ends=("Patient", "ConceptMedication")),
    GraphTable("MEASURED", "observations", _RECORD, ends=("Patient", "ConceptObservation")),
    GraphTable("UNDERWENT", "procedures", _RECORD, ends=("Patient", "ConceptProcedure")),
    GraphTable("HAS_ALLERGY", "allergies", _RECORD, ends=("Patient", "ConceptAllergy")),
    _link("HAD_ENCOUNTER", "encounters", "patient_id", "id", ("Patient", "Encounter")),
    _link("TREATED_BY", "encounters", "id", "provider_id", ("Encounter", "Provider")),
    _link("AT_ORGANIZATION", "encounters", "id", "organization_id", ("Encounter", "Organization")),
    _link("AFFILIATED_WITH", "providers", "id", "organization_id", ("Provider", "Organization")),
    _link("REASON_FOR", "encounters", "reason_concept", "id", (_CONDITION, "Encounter")),
    _link("TREATS", "treats", "medication_concept", _CAUSE, ("ConceptMedication", _CONDITION)),
    _link("INDICATED_BY", "indicated_by", "procedure_concept", _CAUSE, ("ConceptProcedure", _CONDITION)),
    _link("COMPLICATION_OF", "complication_of", "complication_concept", _CAUSE, (_CONDITION, _CONDITION)),
    _link("HAS_NOTE", "notes", "patient_id", "id", ("Patient", "Note")),
    _link("HAS_MICROBIOLOGY", "microbiology", "patient_id", "id", ("Patient", "Microbiology")),
)
"""The node tables, and then the edge tables."""

TEXT_INDEXES = {
    f"{node}.{column}": f"CALL CREATE_FTS_INDEX('{node}', '{index}', ['{column}'], stemmer := '{stemmer}')"
    for node, index, column, stemmer in (
        ("Patient", "patient_names", "name", "none"),
        *((f"Concept{kind.title()}", f"{kind}_descriptions", "description", "english") for kind in _KINDS),
        ("Note", "note_texts", "text", "english"),
    )
}
"""The statement that makes the full-text index of each `Table.property`."""


def node_key(node: str) -> str:
    return "concept" if node.startswith("Concept") else "id"
