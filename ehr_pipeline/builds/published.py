"""Opening the published stores to read them, for a suite's cells, the assistant, or a command that serves tools."""

import os
from pathlib import Path

from ehr_pipeline.builds.manifest import Built, Manifest, pick_tier
from ehr_pipeline.records.tiers import Tier
from ehr_pipeline.stores.access import Stores
from ehr_pipeline.stores.graph.store import Graph
from ehr_pipeline.stores.limits import QueryLimits
from ehr_pipeline.stores.vectors import similarity
from ehr_pipeline.terminology import lexicon
from ehr_pipeline.workspace.settings import Settings, load_settings


def query_limits(settings: Settings) -> QueryLimits:
    return QueryLimits(rows=settings.max_rows, seconds=settings.query_time_limit)


def patient_tiers(settings: Settings) -> dict[int, Built]:
    """The tiers whose patients are in the stores."""
    return Manifest.read(settings.workspace).holding("graph_store")


def open_tier(settings: Settings, built: Built, graph_path: Path | None = None) -> Stores:
    tier = Tier.open(built.folder(settings.workspace, "tier"))
    key = built.stores["graph_store"].removeprefix("graph-")
    return _stores(settings, tier, graph_path, key)


def _stores(settings: Settings, tier: Tier, graph_path: Path | None, key: str | None = None) -> Stores:
    terms, near = lexicon.load(settings.term_files), similarity.shared(settings.embedding_models)
    return Stores(settings.workspace, tier, settings.pg_dsn, query_limits(settings), graph_path, key, terms, near)


def open_stores(tier: int | str | None) -> Stores:
    """The stores that a command serves. KUZU_DB_PATH names another graph, and a graph's own folder needs no build."""
    settings = load_settings(tiers=tier)
    wanted = settings.tiers[0] if len(settings.tiers) == 1 else None
    path = Path(os.environ["KUZU_DB_PATH"]) if os.environ.get("KUZU_DB_PATH") else None
    folder = path if path is None or path.is_dir() else path.parent
    if folder and (folder / "tier.json").exists():
        stores = _stores(settings, Tier.open(folder), path)
    else:
        stores = open_tier(settings, pick_tier(patient_tiers(settings), wanted), path)
    stores.may_skip_embeddings = True
    return stores


def knowledge_build(settings: Settings) -> Built | None:
    """The build that holds the knowledge graph, if there is one."""
    return next(iter(Manifest.read(settings.workspace).holding("knowledge_store").values()), None)


def open_knowledge_graph(settings: Settings) -> Graph | None:
    """Open the published knowledge graph, if there is one. The caller closes it."""
    built = knowledge_build(settings)
    return Graph(built.folder(settings.workspace, "knowledge_store"), query_limits(settings)) if built else None
