"""Finding the toolbox that `ehr mcp` serves: by its own name, by an approach's, or as the choice."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ehr_pipeline.builds.manifest import pick_tier
from ehr_pipeline.suites.toolboxes import SERVED
from ehr_pipeline.tools.toolbox import Toolbox
from ehr_pipeline.workspace.errors import EhrError, suggestion
from ehr_pipeline.workspace.settings import load_settings

if TYPE_CHECKING:
    from ehr_pipeline.study.plan import Plan


@contextmanager
def toolbox(name: str, tier: int | str | None) -> Iterator[tuple[Toolbox, Any]]:
    """The toolbox and its open stores."""
    if served := SERVED.get(name):
        with served.open(tier) as stores:
            yield served.toolbox, stores
        return
    from ehr_pipeline.api.reading import open_plan

    with open_plan(load_settings()) as plan:
        if name not in plan.lineup.traits:
            raise EhrError(f"There is no toolbox {name!r}. {suggestion(name, {*SERVED, *plan.lineup.traits})}")
        if not (found := _toolboxes(plan, plan.lineup.suite_of[name].name, tier).get(name)):
            raise EhrError(f"{name} has no tools of ours to serve. The end of the report says how to deploy it.")
        yield found


@contextmanager
def deployed(name: str | None, tier: int | str | None, warn: Callable[[str], None]) -> Iterator[tuple[Toolbox, Any]]:
    """The toolbox that `ehr mcp` serves, which by default is that of the choice. A variant's has its notes."""
    name = name or _chosen()
    variant = load_settings().variants.get(name)
    with toolbox(on_real_records(name), tier) as (tools, stores):
        if variant and (variant.prompt or variant.examples):
            warn(f"Over MCP, {name} lacks its prompt and examples. `ehr serve` answers as it was measured.")
        if variant and variant.notes:
            told = "\n\n".join(filter(None, (tools.instructions and tools.instructions(stores), variant.notes)))
            tools = replace(tools, instructions=lambda _: told)
        yield tools, stores


def owner_of(tool: str, suite: str) -> str:
    """The name of a toolbox or an approach that has this tool, for `toolbox`."""
    if suite in {each.suite for each in SERVED.values()}:
        own_last = sorted(SERVED.items(), key=lambda item: item[1].suite == suite)
        known = {name: served.toolbox for name, served in reversed(own_last)}
    else:
        from ehr_pipeline.api.reading import open_plan

        with open_plan(load_settings(suites=suite)) as plan:
            known = {name: tools for name, (tools, _) in _toolboxes(plan, suite, None).items()}
    if owner := next((name for name in known if tool in known[name].tools), None):
        return owner
    every_tool = {each for tools in known.values() for each in tools.tools}
    raise EhrError(f"There is no tool {tool!r}. {suggestion(tool, every_tool)}")


def _toolboxes(plan: "Plan", suite: str, tier: int | str | None) -> dict[str, tuple[Toolbox, Any]]:
    """The toolbox and the stores of each of a suite's approaches that has tools of ours."""
    from ehr_pipeline.approaches.approach import ToolApproach

    tiers = plan.manifest.required_tiers(suite)
    task = plan.tasks.get(plan.lineup.every_suite[suite], pick_tier(tiers, tier).size)
    return {
        name: (approach.tools.toolbox, task.live_stores or approach.tools.stores)
        for name, approach in task.approaches.items()
        if isinstance(approach, ToolApproach) and approach.tools.toolbox
    }


def on_real_records(name: str) -> str:
    """The approach, or the one that is deployed in its place because it reads a suite's invented notes."""
    if name in SERVED:
        return name
    from ehr_pipeline import suites

    known = (traits for suite in suites.available(load_settings()).values() for traits in suite.approaches)
    return next((traits.deployed_as for traits in known if traits.name == name and traits.deployed_as), name)


def _chosen() -> str:
    """The approach of the choice."""
    from ehr_pipeline.api import reading

    with reading.open_plan(load_settings()) as plan:
        choice = reading.results(plan, ()).choice
    if choice["approach"] is None:
        said = f"The report has no approach to ship yet. {choice['headline']}"
    elif choice["approach"] == choice["model"]:
        said = f"The choice is your own agent, {choice['model']}, which is deployed as it is."
    else:
        return choice["approach"]
    raise EhrError(f"{said} Name the toolbox to serve, as in `ehr mcp sql`.")
