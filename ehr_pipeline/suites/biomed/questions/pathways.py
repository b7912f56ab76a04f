"""Templates over the pathway graph."""

from functools import partial

from ehr_pipeline.questions.template import Template
from ehr_pipeline.suites.biomed.questions.parts import one_call

_ask = partial(one_call, graphs=("pathways",))
_PATHWAY = "(SELECT id, name AS pathway FROM pathways ORDER BY md5(id) LIMIT 3000)"


def _of_protein(name: str, joins: str, step: str, tool: str, read: str, *wordings: str) -> Template:
    """A template that asks for what `joins` reach from a protein in SQL, and `step` in Cypher. Both call it `x`."""
    return _ask(
        name,
        wordings,
        gold=f"SELECT protein, list(x.name) AS answer FROM subjects s {joins} GROUP BY protein",
        cypher=f"MATCH (:Protein {{name: $protein}}){step} RETURN x.name AS answer",
        tool=tool,
        arguments={"protein": "protein"},
        read=read,
    )


MEMBERSHIP = (
    _of_protein(
        "protein-pathways",
        "JOIN members USING (uniprot_id) JOIN pathways x ON x.id = pathway_id",
        "-[:PARTICIPATES_IN]->(x:Pathway)",
        "protein_pathways",
        "pathways",
        "In which pathways does the protein {protein} directly take part?",
        "List the lowest-level pathways of {protein}.",
    ),
    _of_protein(
        "protein-partners",
        "JOIN partners ON a = s.uniprot_id JOIN proteins x ON x.uniprot_id = b",
        "-[:INTERACTS_WITH]-(x:Protein)",
        "interaction_partners",
        "partners",
        "Which proteins interact with {protein} in STRING?",
        "List the STRING partners of {protein}, by gene symbol.",
    ),
    _of_protein(
        "protein-go-terms",
        "JOIN annotations USING (uniprot_id) JOIN go_terms x ON x.id = term_id",
        "-[:ANNOTATED_WITH]->(x:GOTerm)",
        "protein_go_terms",
        "terms",
        "With which Gene Ontology terms is {protein} annotated?",
        "Name the GO terms of the protein {protein}.",
    ),
    _ask(
        "pathway-proteins",
        (
            'Which proteins directly take part in the pathway "{pathway}" ({id})?',
            'List, by gene symbol, the direct members of "{pathway}" ({id}).',
        ),
        gold=f"""
            SELECT id, pathway, list(name) AS answer
            FROM {_PATHWAY} JOIN members ON pathway_id = id JOIN proteins USING (uniprot_id) GROUP BY ALL""",
        cypher="MATCH (:Pathway {id: $id})<-[:PARTICIPATES_IN]-(p:Protein) RETURN p.name AS answer",
        tool="pathway_members",
        arguments={"pathway": "id"},
        read="proteins",
    ),
    _ask(
        "pathway-ancestors",
        (
            'Which pathways contain "{pathway}" ({id}), at any level above it?',
            'List every ancestor of the pathway "{pathway}" ({id}).',
        ),
        gold=f"""
            WITH RECURSIVE above AS (
                FROM pathway_parents
                UNION SELECT a.child, p.parent FROM above a JOIN pathway_parents p ON p.child = a.parent)
            SELECT s.id, pathway, list(name) AS answer
            FROM {_PATHWAY} s JOIN above ON child = s.id JOIN pathways x ON x.id = parent GROUP BY ALL""",
        cypher="MATCH (:Pathway {id: $id})-[:CHILD_OF*1..20]->(x:Pathway) RETURN DISTINCT x.name AS answer",
        tool="pathway_members",
        arguments={"pathway": "id"},
        read="ancestors",
        difficulty="medium",
    ),
    _ask(
        "shared-pathways",
        (
            "In which pathways do both {protein} and {other} directly take part?",
            "Which lowest-level pathways does {protein} share with {other}?",
        ),
        gold="""
            WITH own AS (SELECT protein, list(pathway_id) AS ids FROM subjects JOIN members USING (uniprot_id)
                         GROUP BY protein ORDER BY md5(protein) LIMIT 150),
                 pairs AS (SELECT a.protein, b.protein AS other, list_intersect(a.ids, b.ids) AS ids
                           FROM own a JOIN own b ON a.protein < b.protein)
            SELECT protein, other,
            (SELECT coalesce(list(name), []) FROM unnest(ids) t(id) JOIN pathways USING (id)) AS answer
            FROM pairs""",
        cypher="""
            MATCH (:Protein {name: $protein})-[:PARTICIPATES_IN]->(x)<-[:PARTICIPATES_IN]-(:Protein {name: $other})
            RETURN x.name AS answer""",
        tool="shared_pathways",
        arguments={"protein1": "protein", "protein2": "other"},
        read="pathways",
        may_be_empty=True,
        difficulty="medium",
    ),
)
