"""Tools over the pathway graph, and from drugs and indications into it."""

import sys
from collections import defaultdict

from ehr_pipeline.suites.biomed.store import Knowledge
from ehr_pipeline.suites.biomed.tools.lookup import answer, drug, names, node
from ehr_pipeline.tools.arguments import Text
from ehr_pipeline.tools.stores import Store, once_per_graph
from ehr_pipeline.tools.toolbox import ToolResult


@once_per_graph
def _pathways_of(graph: Store) -> dict[str, list[str]]:
    """Each gene's pathways. They are read once, since Kuzu scans a whole node table at each hop after the first."""
    rows = graph.query(
        """MATCH (g:Gene)-[:ENCODES]->(:Protein)-[:PARTICIPATES_IN]->(x:Pathway)
           RETURN g.gene_name AS gene, collect(DISTINCT x.name) AS pathways"""
    )
    return {row["gene"]: list(map(sys.intern, row["pathways"])) for row in rows}


def _reached(knowledge: Knowledge, drugs: str, key: str) -> dict[str, list[str]]:
    """The pathways of the targets of the drugs that a pattern ends in, each with those genes in order."""
    reached = defaultdict(list)
    for gene in names(knowledge, f"{drugs}-[:INTERACTS_WITH_GENE]->(g:Gene)", "g.gene_name", key=key):
        for pathway in _pathways_of(knowledge.graph).get(gene, ()):
            reached[pathway].append(gene)
    return reached


def _protein(knowledge: Knowledge, text: str) -> str:
    return node(knowledge, "Protein", text, "uniprot_id")


def _of_protein(knowledge: Knowledge, text: str, step: str) -> list[str]:
    return names(knowledge, f"(:Protein {{uniprot_id: $id}}){step}", id=_protein(knowledge, text))


def protein_pathways(knowledge: Knowledge, protein: Text) -> ToolResult:
    """The pathways in which a protein directly takes part. Give its gene symbol or UniProt id."""
    pathways = _of_protein(knowledge, protein, "-[:PARTICIPATES_IN]->(x:Pathway)")
    return answer(knowledge, {"protein": _protein(knowledge, protein)}, pathways=pathways)


def shared_pathways(knowledge: Knowledge, protein1: Text, protein2: Text) -> ToolResult:
    """The pathways in which both proteins directly take part."""
    pattern = (
        "(:Protein {uniprot_id: $a})-[:PARTICIPATES_IN]->(x:Pathway)<-[:PARTICIPATES_IN]-(:Protein {uniprot_id: $b})"
    )
    a, b = _protein(knowledge, protein1), _protein(knowledge, protein2)
    return answer(knowledge, {"proteins": [a, b]}, pathways=names(knowledge, pattern, a=a, b=b))


def interaction_partners(knowledge: Knowledge, protein: Text) -> ToolResult:
    """The proteins that interact with a protein in STRING."""
    partners = _of_protein(knowledge, protein, "-[:INTERACTS_WITH]-(x:Protein)")
    return answer(knowledge, {"protein": _protein(knowledge, protein)}, partners=partners)


def protein_go_terms(knowledge: Knowledge, protein: Text) -> ToolResult:
    """The Gene Ontology terms that a protein is annotated with."""
    terms = _of_protein(knowledge, protein, "-[:ANNOTATED_WITH]->(x:GOTerm)")
    return answer(knowledge, {"protein": _protein(knowledge, protein)}, terms=terms)


def pathway_members(knowledge: Knowledge, pathway: Text) -> ToolResult:
    """A pathway, by name or id: its own proteins, its child pathways, and all pathways above it."""
    found, start = node(knowledge, "Pathway", pathway, "id"), "(:Pathway {id: $id})"
    return answer(
        knowledge,
        {"pathway": found},
        proteins=names(knowledge, f"{start}<-[:PARTICIPATES_IN]-(x:Protein)", id=found),
        children=names(knowledge, f"{start}<-[:CHILD_OF]-(x:Pathway)", id=found),
        ancestors=names(knowledge, f"{start}-[:CHILD_OF*1..20]->(x:Pathway)", id=found),
    )


def drug_pathways(knowledge: Knowledge, drug_name: Text) -> ToolResult:
    """The pathways in which a drug's gene targets directly take part, each with those genes."""
    found = drug(knowledge, drug_name)
    reached = _reached(knowledge, "(:Drug {id: $key})", found["id"])
    order = sorted(reached, key=lambda pathway: (-len(reached[pathway]), pathway))
    return answer(knowledge, {"drug": found}, pathways=[{"pathway": name, "genes": reached[name]} for name in order])


def indication_pathways(knowledge: Knowledge, indication: Text) -> ToolResult:
    """From an indication to its drugs, their gene targets, and the pathways in which those directly take part."""
    found = node(knowledge, "Indication", indication)
    reached = _reached(knowledge, "(:Indication {name: $key})<-[:HAS_INDICATION]-(:Drug)", found)
    return answer(knowledge, {"indication": found}, pathways=sorted(reached))


TOOLS = (
    protein_pathways,
    shared_pathways,
    interaction_partners,
    protein_go_terms,
    pathway_members,
    drug_pathways,
    indication_pathways,
)
