"""The three approaches of a suite on a database, and the reference control's way through them."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from ehr_pipeline.approaches import servers
from ehr_pipeline.approaches.approach import Approach, ToolApproach, Tools
from ehr_pipeline.approaches.controls import REFERENCE, REFUSE
from ehr_pipeline.builds.manifest import Built, Manifest
from ehr_pipeline.builds.published import query_limits
from ehr_pipeline.questions.bank import read_bank
from ehr_pipeline.questions.question import Call, Question, Solution
from ehr_pipeline.scoring.refusals import declines
from ehr_pipeline.stores.limits import StoreDownError
from ehr_pipeline.study.suite import Listings, Suite, Summary, Task, Traits
from ehr_pipeline.suites import cypher
from ehr_pipeline.suites.database import named_results, scorer
from ehr_pipeline.suites.database.origin import Origin
from ehr_pipeline.suites.database.steps import Steps
from ehr_pipeline.suites.database.store.access import Database
from ehr_pipeline.suites.database.store.catalog import Catalog
from ehr_pipeline.suites.database.store.graph_layout import Layout
from ehr_pipeline.suites.database.tools import CYPHER, EXPLORE, SQL
from ehr_pipeline.tools.toolbox import Toolbox
from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.settings import DatabaseSettings, Settings

_ROLE = "You answer questions from a database. Look the facts up with your tools, and do not guess."


def _offered(origin: Origin) -> Iterator[tuple[str, Toolbox, str]]:
    """Each of our approaches to a database: its name, its tools and its description."""
    yield f"{origin.name}-sql-t2s", SQL, "The model writes SQL, with the whole schema in its prompt."
    about = "The model lists and describes tables and searches their values, and writes SQL."
    yield f"{origin.name}-sql-explore", EXPLORE, about
    if origin.table.graph:
        about = "The model writes Cypher for a graph of the tables and their foreign keys."
        yield f"{origin.name}-graph-cypher", CYPHER, about


class _Task(Task):
    @cached_property
    def chance(self) -> dict[str, float]:
        return scorer.by_chance(self.bank.questions)


def of_users(settings: Settings) -> list[Suite]:
    """A suite for each database of the settings, and for each that an earlier call of the API was given."""
    tables = {
        name: DatabaseSettings(**built.remembered["database"])
        for name, tiers in Manifest.read(settings.workspace).suites.items()
        for built in tiers
        if "database" in built.remembered
    }
    return [suite(Origin(name, table), settings) for name, table in (tables | settings.databases).items()]


def suite(origin: Origin, settings: Settings, summary: Summary | None = None) -> Suite:
    """The suite on one database: our approaches to it, and one more for each of the user's own servers."""
    steps = Steps(origin)
    approaches = [
        Traits(name, about, has_tools=True, controls=[REFUSE] if toolbox is CYPHER else [REFERENCE, REFUSE])
        for name, toolbox, about in _offered(origin)
    ]
    approaches += [
        Traits(name, f"Your own MCP server, {name}.", has_tools=True, listing=partial(_listing, name), url=server.url)
        for name, server in settings.servers_of(origin.name).items()
    ]
    return Suite(
        name=origin.name,
        steps=steps.all,
        checks=steps.checks,
        remember=origin.remember,
        has_inputs=lambda build: bool(build.published),
        approaches=approaches,
        open=partial(_open, origin, steps),
        notes=partial(_notes, steps),
        scorer=scorer.SCORER,
        summary=summary,
    )


async def _listing(name: str, settings: Settings, built: Built) -> dict[str, Any]:
    return await servers.listing(name, settings, None)


def _catalog(steps: Steps, settings: Settings, built: Built) -> Catalog:
    return Catalog.read(built.folder(settings.workspace, steps.schema.name))


def _notes(steps: Steps, settings: Settings, built: Built) -> list[str]:
    notes = _catalog(steps, settings, built).left_out + cypher.notes(built)
    if steps.graph.name in built.stores:
        notes += Layout.read(built.folder(settings.workspace, steps.graph.name)).left_out
    return notes + read_bank(built.folder(settings.workspace, steps.questions.name)).notes


def _open(origin: Origin, steps: Steps, settings: Settings, built: Built, listings: Listings) -> Task:
    workspace, catalog = settings.workspace, _catalog(steps, settings, built)
    database = Database(
        origin.place(workspace, catalog, built.folder(workspace, steps.tables.name)),
        catalog,
        query_limits(settings),
        origin.about,
        origin.conventions(catalog.engine),
        built.folder(workspace, steps.graph.name) if steps.graph.name in built.stores else None,
    )
    approaches: dict[str, Approach] = {}
    for name, toolbox, _ in _offered(origin):
        role = f"{settings.prompts.get(name, _ROLE)} {named_results.HOW}"
        # The tools that explore show the keys and the notes, which the others have in their prompts.
        data = digest(catalog) if toolbox is EXPLORE else catalog.content
        approach = ToolApproach(role, Tools.in_memory(toolbox, database), data, settings, excused=declines)
        approaches[name] = cypher.if_checked(approach, built) if toolbox is CYPHER else approach
    for name in settings.servers_of(origin.name):
        tools = servers.tools(name, settings, None, listings(name))
        approaches[name] = ToolApproach(
            settings.prompts.get(name, _ROLE), tools, catalog.content, settings, excused=declines
        )
    bank = read_bank(built.folder(workspace, steps.questions.name))
    live = replace(database, place=origin.server(workspace)) if catalog.engine == "postgresql" else None
    stores = ExitStack()
    for each in filter(None, (database, live)):
        stores.enter_context(each)
    return _Task(
        bank,
        approaches,
        _solve,
        _has_solution,
        close=stores.close,
        finish=partial(named_results.spelled_out, database),
        check_data=origin.watch(workspace, catalog),
        live_stores=live,
    )


def _has_solution(question: Question) -> bool:
    return question.answer is None or "gold_sql" in question.parameters


def _solve(question: Question, approach: str) -> Solution | None:
    return _by_gold_sql(question.parameters["gold_sql"]) if "gold_sql" in question.parameters else None


def _by_gold_sql(sql: str) -> Solution:
    reply = yield Call("run_sql", {"query": sql})
    if "error" in reply:  # it ran when the suite was built, so this is no wrong answer
        raise StoreDownError(f"A question's gold SQL no longer runs. {reply['error']}")
    return reply["result"]
