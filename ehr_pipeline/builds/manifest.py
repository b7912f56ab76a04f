"""What the workspace has built and checked. A tier enters `builds.json` only when all of its checks have passed."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from ehr_pipeline.errors import EhrError
from ehr_pipeline.records.tiers import Tier
from ehr_pipeline.settings import Settings, load_settings
from ehr_pipeline.stores.access import Stores
from ehr_pipeline.stores.knowledge import Knowledge
from ehr_pipeline.stores.limits import QueryLimits
from ehr_pipeline.workspace import Workspace

DEFAULT_SEED = 42


@dataclass(frozen=True)
class Built:
    """One tier. Stores are given by their folder's name."""

    stores: dict[str, str]
    ceiling: float
    """The share of the generated questions that the curated tools can answer."""


@dataclass(frozen=True)
class Builds:
    data: str | None = None
    """The export's path. None is the shipped sample."""
    date_order: Any = None
    wanted: list[int | str] = field(default_factory=list)
    seed: int = DEFAULT_SEED
    records: str | None = None
    recipe: str | None = None
    """Names all that the tiers were built from."""
    notes: list[str] = field(default_factory=list)
    tiers: dict[int, Built] = field(default_factory=dict)

    @classmethod
    def read(cls, workspace: Workspace) -> Self:
        saved = workspace.read("builds") or {"tiers": {}}
        return cls(**saved | {"tiers": {int(size): Built(**built) for size, built in saved["tiers"].items()}})

    def size(self, wanted: int | str | None = None) -> int:
        """A built tier: by default the smallest, and for `all` the largest."""
        if not self.tiers:
            raise EhrError("This workspace has no built and checked tier. Run `ehr build`, or set EHR_HOME.")
        size = min(self.tiers) if wanted is None else max(self.tiers) if wanted == "all" else int(wanted)
        if size not in self.tiers:
            built = ", ".join(map(str, sorted(self.tiers)))
            raise EhrError(f"Tier {size} is not built; the workspace has {built}. Run `ehr build --tier {size}`.")
        return size

    def folder(self, workspace: Workspace, size: int, kind: str) -> Path:
        folder = workspace.stores / self.tiers[size].stores[kind]
        if not folder.exists():
            raise EhrError(f"{folder} is gone. Run `ehr build` to make it again.")
        return folder

    def open(self, settings: Settings, size: int, graph_path: Path | None = None) -> Stores:
        tier = Tier.open(self.folder(settings.workspace, size, "tier"))
        key = self.tiers[size].stores["graph"].removeprefix("graph-")
        return Stores(settings.workspace, tier, settings.pg_dsn, query_limits(settings), graph_path, key)


def published_suite(workspace: Workspace, name: str) -> dict[str, Any]:
    """What another suite than `ehr` has built and checked, or nothing."""
    return (workspace.read("suites") or {}).get(name, {})


def publish_suite(workspace: Workspace, name: str, entry: dict[str, Any]) -> None:
    with workspace.lock("builds"):
        workspace.write("suites", (workspace.read("suites") or {}) | {name: entry})


def suite_folder(workspace: Workspace, name: str, kind: str) -> Path:
    folder = workspace.stores / published_suite(workspace, name).get("stores", {}).get(kind, "absent")
    if not folder.exists():
        remedy = "ehr knowledge build" if name == "biomed" else f"ehr run --suite {name} --dry-run"
        raise EhrError(f"The {name} suite is not built in this workspace. Run `{remedy}`.")
    return folder


def query_limits(settings: Settings) -> QueryLimits:
    return QueryLimits(rows=settings.max_rows, seconds=settings.query_time_limit)


def open_stores(tier: str | None) -> Stores:
    """The stores that a command serves. KUZU_DB_PATH names another graph, and a graph's own folder needs no build."""
    settings = load_settings(tiers=tier)
    builds, wanted = Builds.read(settings.workspace), settings.tiers[0] if len(settings.tiers) == 1 else None
    if not (override := os.environ.get("KUZU_DB_PATH")):
        return builds.open(settings, builds.size(wanted))
    path = Path(override)
    folder = path if path.is_dir() else path.parent
    if not (folder / "tier.json").exists():
        return builds.open(settings, builds.size(wanted), path)
    return Stores(settings.workspace, Tier.open(folder), settings.pg_dsn, query_limits(settings), graph_path=path)


def open_knowledge(settings: Settings) -> Knowledge:
    return Knowledge.open(suite_folder(settings.workspace, "biomed", "knowledge"), query_limits(settings))
