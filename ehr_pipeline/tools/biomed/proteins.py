"""Tools over the pathway graph, and from drugs and indications into it."""

from ehr_pipeline.tools.arguments import Text
from ehr_pipeline.tools.biomed.lookup import Knowledge, answer, drug, names, node
from ehr_pipeline.tools.toolbox import Reply

TO_PATHWAYS = "-[:INTERACTS_WITH_GENE]->(g:Gene)-[:ENCODES]->(:Protein)-[:PARTICIPATES_IN]->(x:Pathway)"


def _protein(knowledge: Knowledge, text: str) -> str:
    return node(knowledge, "Protein", text, "uniprot_id")


def _of_protein(knowledge: Knowledge, text: str, step: str) -> list[str]:
    return names(knowledge, f"(:Protein {{uniprot_id: $id}}){step}", id=_protein(knowledge, text))


def protein_pathways(knowledge: Knowledge, protein: Text) -> Reply:
    """The pathways in which a protein directly takes part. Give its gene symbol or UniProt id."""
    pathways = _of_protein(knowledge, protein, "-[:PARTICIPATES_IN]->(x:Pathway)")
    return answer(knowledge, {"protein": _protein(knowledge, protein)}, pathways=pathways)


def shared_pathways(knowledge: Knowledge, protein1: Text, protein2: Text) -> Reply:
    """The pathways in which both proteins directly take part."""
    pattern = (
        "(:Protein {uniprot_id: $a})-[:PARTICIPATES_IN]->(x:Pathway)<-[:PARTICIPATES_IN]-(:Protein {uniprot_id: $b})"
    )
    a, b = _protein(knowledge, protein1), _protein(knowledge, protein2)
    return answer(knowledge, {"proteins": [a, b]}, pathways=names(knowledge, pattern, a=a, b=b))


def interaction_partners(knowledge: Knowledge, protein: Text) -> Reply:
    """The proteins that interact with a protein in STRING."""
    partners = _of_protein(knowledge, protein, "-[:INTERACTS_WITH]-(x:Protein)")
    return answer(knowledge, {"protein": _protein(knowledge, protein)}, partners=partners)


def protein_go_terms(knowledge: Knowledge, protein: Text) -> Reply:
    """The Gene Ontology terms that a protein is annotated with."""
    terms = _of_protein(knowledge, protein, "-[:ANNOTATED_WITH]->(x:GOTerm)")
    return answer(knowledge, {"protein": _protein(knowledge, protein)}, terms=terms)


def pathway_members(knowledge: Knowledge, pathway: Text) -> Reply:
    """A pathway, by name or id: its own proteins, its child pathways, and all pathways above it."""
    found, start = node(knowledge, "Pathway", pathway, "id"), "(:Pathway {id: $id})"
    return answer(
        knowledge,
        {"pathway": found},
        proteins=names(knowledge, f"{start}<-[:PARTICIPATES_IN]-(x:Protein)", id=found),
        children=names(knowledge, f"{start}<-[:CHILD_OF]-(x:Pathway)", id=found),
        ancestors=names(knowledge, f"{start}-[:CHILD_OF*1..20]->(x:Pathway)", id=found),
    )


def drug_pathways(knowledge: Knowledge, drug_name: Text) -> Reply:
    """The pathways in which a drug's gene targets directly take part, each with those genes."""
    found = drug(knowledge, drug_name)
    rows = knowledge.graph.query(
        f"MATCH (:Drug {{id: $id}}){TO_PATHWAYS} RETURN x.name AS pathway, collect(DISTINCT g.gene_name) AS genes",
        id=found["id"],
    )
    rows.sort(key=lambda row: (-len(row["genes"]), row["pathway"]))
    return answer(knowledge, {"drug": found}, pathways=[row | {"genes": sorted(row["genes"])} for row in rows])


def indication_pathways(knowledge: Knowledge, indication: Text) -> Reply:
    """From an indication to its drugs, their gene targets, and the pathways in which those directly take part."""
    found = node(knowledge, "Indication", indication)
    pathways = names(knowledge, f"(:Indication {{name: $name}})<-[:HAS_INDICATION]-(:Drug){TO_PATHWAYS}", name=found)
    return answer(knowledge, {"indication": found}, pathways=pathways)


TOOLS = (
    protein_pathways,
    shared_pathways,
    interaction_partners,
    protein_go_terms,
    pathway_members,
    drug_pathways,
    indication_pathways,
)
