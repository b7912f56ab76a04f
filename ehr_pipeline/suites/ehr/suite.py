"""The ehr suite: its steps, its approaches, and one more approach for each of the user's own servers."""

from functools import partial
from typing import Any

from ehr_pipeline.approaches import servers
from ehr_pipeline.approaches.approach import ToolApproach
from ehr_pipeline.builds.manifest import Built, Manifest
from ehr_pipeline.builds.published import open_tier
from ehr_pipeline.questions.bank import read_bank
from ehr_pipeline.records.snapshots import Snapshots
from ehr_pipeline.study.suite import Listings, Suite, Task, Traits
from ehr_pipeline.suites import cypher
from ehr_pipeline.suites.ehr import approaches, bank, own_questions, steps
from ehr_pipeline.workspace.settings import Settings


def suite(settings: Settings) -> Suite:
    of_servers = [
        Traits(name, f"Your own MCP server, {name}.", has_tools=True, listing=partial(_listing, name), url=server.url)
        for name, server in settings.servers_of("ehr").items()
    ]
    return Suite(
        name="ehr",
        steps=steps.STEPS,
        checks=steps.CHECKS,
        tiers=lambda build: build.cohort.sizes,
        remember=own_questions.remember,
        approaches=[*approaches.traits(settings), *of_servers],
        open=_open,
        notes=_notes,
    )


async def _listing(name: str, settings: Settings, built: Built) -> dict[str, Any]:
    with open_tier(settings, built) as stores:
        return await servers.listing(name, settings, stores)


def _notes(settings: Settings, built: Built) -> list[str]:
    of_the_bank = read_bank(built.folder(settings.workspace, "questions")).notes
    return [*Manifest.read(settings.workspace).notes, *of_the_bank, *cypher.notes(built)]


def _open(settings: Settings, built: Built, listings: Listings) -> Task:
    folders = {step: built.folder(settings.workspace, step) for step in ("graph_store", "sql_store", "snapshots")}
    stores = open_tier(settings, built)
    offered = approaches.over(settings, stores, Snapshots(folders["snapshots"]))
    for name in settings.servers_of("ehr"):
        tools = servers.tools(name, settings, stores, listings(name))
        role = settings.prompts.get(name, approaches.WITH_TOOLS)
        offered[name] = ToolApproach(role, tools, stores.tier.digest, settings)
    with_cypher = offered[steps.CYPHER]
    assert isinstance(with_cypher, ToolApproach)
    offered[steps.CYPHER] = cypher.if_checked(with_cypher, built)
    # Cypher and SQL are asked only if they give all of the gold.
    ceilings = {"graph": built.facts["ceiling"], "graph-cypher": 1.0, "sql-t2s": 1.0}
    if "hybrid" not in settings.servers_of("ehr"):
        ceilings["hybrid"] = ceilings["sql-t2s"]
    found = approaches.with_own_terms(read_bank(built.folder(settings.workspace, "questions")), settings)
    return Task(found, offered, bank.solve, bank.has_solution, ceilings, stores.close)
