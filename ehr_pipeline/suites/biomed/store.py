"""The three biomedical graphs in one Kuzu store, with BiomedQA's labels and the edges that join them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ehr_pipeline.records import engine
from ehr_pipeline.stores.access import read_schema
from ehr_pipeline.stores.graph.layout import GraphTable
from ehr_pipeline.stores.graph.store import Graph
from ehr_pipeline.stores.limits import QueryLimits

BUFFER_MB = 4096

_GENES = """(SELECT gene_name, max(full_name) AS full_name
             FROM (FROM genes UNION SELECT gene_name, NULL FROM targets) GROUP BY gene_name)"""

TABLES = (
    GraphTable("Drug", "drugs", "*"),
    GraphTable("Gene", _GENES, "*"),
    GraphTable("SideEffect", "side_effects", "DISTINCT name"),
    GraphTable("Indication", "indications", "DISTINCT name"),
    GraphTable("DrugClass", "classes", "DISTINCT name"),
    GraphTable("Protein", "proteins", "*"),
    GraphTable("Pathway", "pathways", "*"),
    GraphTable("GOTerm", "go_terms", "*"),
    GraphTable("ClinicalTrial", "trials", "*"),
    GraphTable("Intervention", "interventions", "*"),
    GraphTable("Condition", "conditions", "*"),
    GraphTable("AdverseEvent", "events", "DISTINCT term"),
    GraphTable("Patient", "people", "*"),
    GraphTable("Medication", "products", "*"),
    *(
        GraphTable(name, source, "*", ends=(tail, head))
        for tail, name, head, source in (
            ("Drug", "INTERACTS_WITH_GENE", "Gene", "targets"),
            ("Drug", "HAS_SIDE_EFFECT", "SideEffect", "side_effects"),
            ("Drug", "HAS_INDICATION", "Indication", "indications"),
            ("Drug", "IN_CLASS", "DrugClass", "classes"),
            ("Drug", "INTERACTS_WITH_DRUG", "Drug", "drug_pairs"),
            ("Gene", "ENCODES", "Protein", "encodes"),
            ("Protein", "PARTICIPATES_IN", "Pathway", "members"),
            ("Pathway", "CHILD_OF", "Pathway", "pathway_parents"),
            ("Protein", "INTERACTS_WITH", "Protein", "protein_links"),
            ("Protein", "ANNOTATED_WITH", "GOTerm", "annotations"),
            ("ClinicalTrial", "TESTS", "Intervention", "tests"),
            ("ClinicalTrial", "STUDIES", "Condition", "studies"),
            ("ClinicalTrial", "REPORTED", "AdverseEvent", "events"),
            ("Intervention", "IS_DRUG", "Drug", "intervention_drugs"),
            ("Drug", "TESTED_IN", "ClinicalTrial", "trial_drugs"),
            ("Patient", "TAKES", "Medication", "takes"),
            ("Medication", "HAS_INGREDIENT", "Drug", "ingredients"),
        )
    ),
)

NOTES = """\
Notes:
- The dialect is Kuzu's Cypher. Match text with lower(x) CONTAINS 'word'. ORDER BY in a WITH needs a LIMIT.
- Drug.name is DrugBank's common name; other names are in synonyms. Protein.name is the symbol of its gene.
- Cross between graphs by ENCODES, IS_DRUG, TESTED_IN and HAS_INGREDIENT, not by equal names.
- INTERACTS_WITH_DRUG and INTERACTS_WITH are stored in one direction: match them without an arrow.
- severity is 'major', 'moderate', 'minor' or 'unknown'. A pair that is not listed is not known to be safe.
- PARTICIPATES_IN gives a protein's lowest-level pathways. CHILD_OF leads to those above.
- phase is like 'PHASE2' or 'PHASE1/PHASE2'. TAKES holds a living patient's active medications."""


@contextmanager
def connect(folders: Iterable[Path]) -> Iterator[engine.Connection]:
    """Open DuckDB with a view of each Parquet table in these folders."""
    with engine.connect() as db:
        for path in (path for folder in folders for path in folder.glob("*.parquet")):
            engine.view(db, path)
        yield db


def load(folders: Iterable[Path], out: Path) -> None:
    """Load the Parquet of these graphs into a new Kuzu store in `out`."""
    from ehr_pipeline.stores.graph import load as graph_load

    with connect(folders) as db:
        graph_load.fill(db, TABLES, (), NOTES, out, BUFFER_MB)


@dataclass(frozen=True)
class Knowledge:
    """The knowledge store, open for reading."""

    graph: Graph
    limits: QueryLimits
    graph_schema: str

    @classmethod
    def open(cls, folder: Path, limits: QueryLimits = QueryLimits()) -> Self:  # noqa: B008, frozen
        return cls(Graph(folder, limits), limits, read_schema(folder))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.graph.close()
