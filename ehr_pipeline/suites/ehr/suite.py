"""The `ehr` suite: questions about patients, five approaches, and the user's own servers."""

from collections.abc import Callable
from typing import Any

from ehr_pipeline.approaches import servers
from ehr_pipeline.approaches.approach import Approach, PromptApproach, ToolApproach, Tools
from ehr_pipeline.approaches.context import SearchSource, SnapshotSource
from ehr_pipeline.builds.manifest import Builds
from ehr_pipeline.questions import bank
from ehr_pipeline.records.snapshots import Snapshots
from ehr_pipeline.runs.suite import Arena, Suite
from ehr_pipeline.settings import Settings
from ehr_pipeline.suites.ehr import bank as ehr_bank
from ehr_pipeline.suites.ehr.steps import TOOLBOX_OF
from ehr_pipeline.tools.catalog import TOOLBOXES

APPROACHES = ("graph", "graph-cypher", "sql-t2s", "sql-fts", "llm-only")

_WITH_TOOLS = "You answer questions about patient records. Look the facts up with your tools, and do not guess."
_WITHOUT = "You answer questions about patient records. Use only the records that you are given, and do not guess."


def _open(settings: Settings, builds: Builds, size: int, seen: Callable[[str], dict[str, Any]]) -> Arena:
    stores = builds.open(settings, size)
    snapshots = Snapshots(builds.folder(settings.workspace, size, "snapshots"))
    for kind in ("graph", "sql"):
        builds.folder(settings.workspace, size, kind)
    tools = {name: Tools.in_memory(TOOLBOXES[toolbox], stores) for name, toolbox in TOOLBOX_OF.items()}
    tools |= {name: servers.tools(name, settings, stores, seen(f"server {name} {size}")) for name in settings.servers}
    approaches: dict[str, Approach] = {
        name: ToolApproach(settings.prompts.get(name, _WITH_TOOLS), found, stores.tier.digest, settings)
        for name, found in tools.items()
    }
    for name, source in (("sql-fts", SearchSource), ("llm-only", SnapshotSource)):
        approaches[name] = PromptApproach(settings.prompts.get(name, _WITHOUT), source(snapshots, stores), settings)
    found = bank.read_bank(builds.folder(settings.workspace, size, "questions"))
    ceilings = {"graph": builds.tiers[size].ceiling, "graph-cypher": 1.0, "sql-t2s": 1.0}  # or it would not be built
    return Arena(
        found.questions, approaches, ehr_bank.solve, ehr_bank.has_solution, stores.close, found.notes, ceilings
    )


SUITE = Suite(
    name="ehr",
    approaches=lambda settings: (*APPROACHES, *settings.servers),
    with_reference=ehr_bank.APPROACHES,
    curated="graph",
    tiers=lambda settings, builds: list(builds.tiers),
    open=_open,
)
