"""The approaches to patient records: five by default, and two more on request."""

from ehr_pipeline.approaches.approach import PromptApproach, ToolApproach, Tools
from ehr_pipeline.approaches.context import SearchSource, SnapshotSource
from ehr_pipeline.approaches.controls import REFERENCE, REFUSE
from ehr_pipeline.approaches.curated import CuratedApproach
from ehr_pipeline.approaches.vector_rag import FusedSource
from ehr_pipeline.records.snapshots import Snapshots
from ehr_pipeline.stores.access import Stores
from ehr_pipeline.stores.vectors import similarity
from ehr_pipeline.study.suite import Traits
from ehr_pipeline.tools.catalog import TOOLBOXES
from ehr_pipeline.workspace.settings import Settings

WITH_TOOLS = "You answer questions about patient records. Look the facts up with your tools, and do not guess."
_WITHOUT_TOOLS = (
    "You answer questions about patient records. Use only the records that you are given, and do not guess."
)

_SOLVED = (REFERENCE, REFUSE)
TRAITS = (
    Traits("graph", "18 curated tools over a graph of the records.", has_tools=True, is_curated=True, controls=_SOLVED),
    Traits("graph-cypher", "The model writes Cypher for a graph of the records.", has_tools=True, controls=_SOLVED),
    Traits("sql-t2s", "The model writes SQL for tables of the records.", has_tools=True, controls=_SOLVED),
    Traits("sql-fts", "A full-text search for the question's words puts records into the prompt."),
    Traits("llm-only", "The patient's chart is put into the prompt, as far as it fits."),
    Traits(
        "vector-rag",
        "Embeddings and a full-text search, fused, put a patient's records and notes into the prompt.",
        is_default=False,
        needs_embeddings=True,
    ),
    Traits(
        "hybrid",
        "The curated tools, SQL and a search of the notes, together.",
        has_tools=True,
        is_default=False,
        controls=_SOLVED,
        needs_embeddings=True,
    ),
)


def over(settings: Settings, stores: Stores, snapshots: Snapshots) -> dict[str, ToolApproach | PromptApproach]:
    """The approaches over one tier's stores, by name, with their default prompts."""
    model, data = similarity.shared(settings.embedding_models).model, stores.tier.digest

    def with_tools(toolbox: str) -> tuple[str, Tools, str, Settings]:
        return WITH_TOOLS, Tools.in_memory(TOOLBOXES[toolbox], stores), data, settings

    return {
        "graph": CuratedApproach(*with_tools("graph"), model),
        "graph-cypher": ToolApproach(*with_tools("cypher")),
        "sql-t2s": ToolApproach(*with_tools("sql")),
        "sql-fts": PromptApproach(_WITHOUT_TOOLS, SearchSource(snapshots, stores), settings),
        "llm-only": PromptApproach(_WITHOUT_TOOLS, SnapshotSource(snapshots, stores), settings),
        "vector-rag": PromptApproach(_WITHOUT_TOOLS, FusedSource(snapshots, stores, model), settings),
        "hybrid": CuratedApproach(*with_tools("hybrid"), model),
    }
