"""The ehr suite's five approaches, and one more for each of the user's own servers."""

from functools import partial
from typing import Any

from ehr_pipeline.approaches import servers
from ehr_pipeline.approaches.approach import Approach, PromptApproach, ToolApproach, Tools
from ehr_pipeline.approaches.context import SearchSource, SnapshotSource
from ehr_pipeline.approaches.controls import REFERENCE, REFUSE
from ehr_pipeline.builds.manifest import Built, Manifest
from ehr_pipeline.builds.published import open_tier
from ehr_pipeline.questions.bank import read_bank
from ehr_pipeline.records.snapshots import Snapshots
from ehr_pipeline.runs.suite import Listings, Suite, Task, Traits
from ehr_pipeline.settings import Settings
from ehr_pipeline.suites.ehr import bank, own_questions, steps
from ehr_pipeline.tools.catalog import TOOLBOXES

_WITH_TOOLS = "You answer questions about patient records. Look the facts up with your tools, and do not guess."
_WITHOUT = "You answer questions about patient records. Use only the records that you are given, and do not guess."

_SOLVED = (REFERENCE, REFUSE)
_APPROACHES = (
    Traits("graph", "18 curated tools over a graph of the records.", has_tools=True, is_curated=True, controls=_SOLVED),
    Traits("graph-cypher", "The model writes Cypher for a graph of the records.", has_tools=True, controls=_SOLVED),
    Traits("sql-t2s", "The model writes SQL for tables of the records.", has_tools=True, controls=_SOLVED),
    Traits("sql-fts", "A full-text search for the question's words puts records into the prompt."),
    Traits("llm-only", "The patient's chart is put into the prompt, as far as it fits."),
)


def suite(settings: Settings) -> Suite:
    of_servers = [
        Traits(name, f"Your own MCP server, {name}.", has_tools=True, listing=partial(_listing, name), url=server.url)
        for name, server in settings.servers.items()
    ]
    return Suite(
        name="ehr",
        steps=steps.STEPS,
        checks=steps.CHECKS,
        tiers=lambda build: build.cohort.sizes,
        remember=own_questions.remember,
        approaches=[*_APPROACHES, *of_servers],
        open=_open,
        notes=_notes,
    )


async def _listing(name: str, settings: Settings, built: Built) -> dict[str, Any]:
    with open_tier(settings, built) as stores:
        return await servers.listing(name, settings, stores)


def _notes(settings: Settings, built: Built) -> list[str]:
    return Manifest.read(settings.workspace).notes + read_bank(built.folder(settings.workspace, "questions")).notes


def _open(settings: Settings, built: Built, listings: Listings) -> Task:
    folders = {step: built.folder(settings.workspace, step) for step in ("graph_store", "sql_store", "snapshots")}
    stores, snapshots = open_tier(settings, built), Snapshots(folders["snapshots"])
    tools = {name: Tools.in_memory(TOOLBOXES[toolbox], stores) for name, toolbox in steps.TOOLBOX_OF.items()}
    tools |= {name: servers.tools(name, settings, stores, listings(name)) for name in settings.servers}
    approaches: dict[str, Approach] = {
        name: ToolApproach(settings.prompts.get(name, _WITH_TOOLS), found, stores.tier.digest, settings)
        for name, found in tools.items()
    }
    for name, source in (("sql-fts", SearchSource), ("llm-only", SnapshotSource)):
        approaches[name] = PromptApproach(settings.prompts.get(name, _WITHOUT), source(snapshots, stores), settings)
    ceilings = {"graph": built.facts["ceiling"], "graph-cypher": 1.0, "sql-t2s": 1.0}  # or it would not be built
    found = read_bank(built.folder(settings.workspace, "questions"))
    return Task(found, approaches, bank.solve, bank.has_solution, ceilings, stores.close)
