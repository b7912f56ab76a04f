"""The approaches to patient records: five by default, and two more on request."""

from dataclasses import replace

from ehr_pipeline.approaches.approach import Approach, PromptApproach, ToolApproach, Tools
from ehr_pipeline.approaches.context import SearchSource, SnapshotSource
from ehr_pipeline.approaches.controls import REFERENCE, REFUSE
from ehr_pipeline.approaches.curated import CuratedApproach
from ehr_pipeline.approaches.vector_rag import FusedSource
from ehr_pipeline.questions.bank import Bank
from ehr_pipeline.records.snapshots import Snapshots
from ehr_pipeline.scoring import names
from ehr_pipeline.stores.access import Stores
from ehr_pipeline.stores.vectors import similarity
from ehr_pipeline.study.suite import Traits
from ehr_pipeline.terminology import lexicon
from ehr_pipeline.tools.catalog import TOOLBOXES
from ehr_pipeline.workspace.settings import Settings

WITH_TOOLS = "You answer questions about patient records. Look the facts up with your tools, and do not guess."
_WITHOUT_TOOLS = (
    "You answer questions about patient records. Use only the records that you are given, and do not guess."
)

_SOLVED = (REFERENCE, REFUSE)
_TRAITS = (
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
_SOLVED_AS = {"graph": "graph", "graph-cypher": "graph-cypher", "sql-t2s": "sql-t2s", "hybrid": "sql-t2s"}


def traits(settings: Settings) -> list[Traits]:
    """The suite's own approaches. One that is run only on request gives way to a user's server of its name."""
    return [each for each in _TRAITS if each.is_default or each.name not in settings.servers]


def solved_as(name: str) -> str | None:
    """The approach whose reference solutions the reference control follows in this one, if there is any."""
    return _SOLVED_AS.get(name)


def over(settings: Settings, stores: Stores, snapshots: Snapshots) -> dict[str, Approach]:
    """The approaches over one tier's stores, by name."""
    model, data = similarity.shared(settings.embedding_models).model, stores.tier.digest

    def with_tools(name: str, toolbox: str) -> tuple[str, Tools, str, Settings]:
        return settings.prompts.get(name, WITH_TOOLS), Tools.in_memory(TOOLBOXES[toolbox], stores), data, settings

    def role(name: str) -> str:
        return settings.prompts.get(name, _WITHOUT_TOOLS)

    return {
        "graph": CuratedApproach(*with_tools("graph", "graph"), model),
        "graph-cypher": ToolApproach(*with_tools("graph-cypher", "cypher")),
        "sql-t2s": ToolApproach(*with_tools("sql-t2s", "sql")),
        "sql-fts": PromptApproach(role("sql-fts"), SearchSource(snapshots, stores), settings),
        "llm-only": PromptApproach(role("llm-only"), SnapshotSource(snapshots, stores), settings),
        "vector-rag": PromptApproach(role("vector-rag"), FusedSource(snapshots, stores, model), settings),
        "hybrid": CuratedApproach(*with_tools("hybrid", "hybrid"), model),
    }


def with_own_terms(bank: Bank, settings: Settings) -> Bank:
    """The bank as it is scored, in which the user's own name for an answer is right too."""
    terms = lexicon.load(settings.term_files)
    return replace(bank, questions=[names.with_own_terms(question, terms) for question in bank.questions])
