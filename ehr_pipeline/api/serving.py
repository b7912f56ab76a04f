"""Finding the toolbox that `ehr mcp` serves: by its own name, by an approach's, or as the choice."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ehr_pipeline.suites.toolboxes import SERVED
from ehr_pipeline.tools.toolbox import Toolbox
from ehr_pipeline.workspace.errors import EhrError, suggestion
from ehr_pipeline.workspace.settings import load_settings


@contextmanager
def toolbox(name: str, tier: int | str | None) -> Iterator[tuple[Toolbox, Any]]:
    """The toolbox and its open stores."""
    if served := SERVED.get(name):
        with served.open(tier) as stores:
            yield served.toolbox, stores
        return
    from ehr_pipeline.api.reading import open_plan
    from ehr_pipeline.approaches.approach import ToolApproach
    from ehr_pipeline.builds.manifest import pick_tier

    with open_plan(load_settings()) as plan:
        if name not in plan.lineup.traits:
            raise EhrError(f"There is no toolbox {name!r}. {suggestion(name, {*SERVED, *plan.lineup.traits})}")
        suite = plan.lineup.suite_of[name]
        if not (tiers := plan.manifest.tiers(suite.name)):
            raise EhrError(f"The {suite.name} suite is not built. Run `ehr build --suite {suite.name}`.")
        size = pick_tier(tiers, tier).size
        task = plan.tasks.get(suite, size)
        approach = task.approaches[name]
        if not isinstance(approach, ToolApproach) or not approach.tools.toolbox:
            raise EhrError(f"{name} has no tools of ours to serve. The end of the report says how to deploy it.")
        yield approach.tools.toolbox, task.live_stores or approach.tools.stores


def to_deploy(name: str | None) -> str:
    """The name that `ehr mcp` serves. It never serves a suite's invented notes as records."""
    if name and name in SERVED:
        return name
    from ehr_pipeline import suites

    name = name or _chosen()
    known = (traits for suite in suites.available(load_settings()).values() for traits in suite.approaches)
    return next((traits.deployed_as for traits in known if traits.name == name and traits.deployed_as), name)


def owner_of(tool: str, suite: str) -> str:
    """The name of a toolbox or an approach that has this tool, for `toolbox`."""
    if suite not in {each.suite for each in SERVED.values()}:
        return _approach_with(tool, suite)
    own_last = sorted(SERVED.values(), key=lambda each: each.suite == suite)
    owners = {name: each.toolbox.name for each in own_last for name in each.toolbox.tools}
    if tool not in owners:
        raise EhrError(f"There is no tool {tool!r}. {suggestion(tool, owners)}")
    return owners[tool]


def _approach_with(tool: str, suite: str) -> str:
    from ehr_pipeline.api.reading import open_plan
    from ehr_pipeline.approaches.approach import ToolApproach

    with open_plan(load_settings(suites=suite)) as plan:
        if not (tiers := plan.manifest.tiers(suite)):
            raise EhrError(f"The {suite} suite is not built. Run `ehr build --suite {suite}`.")
        owners: dict[str, str] = {}
        for name, approach in plan.tasks.get(plan.lineup.every_suite[suite], min(tiers)).approaches.items():
            if isinstance(approach, ToolApproach) and approach.tools.toolbox:
                owners = dict.fromkeys(approach.tools.toolbox.tools, name) | owners
    if tool not in owners:
        raise EhrError(f"The {suite} suite has no tool {tool!r}. {suggestion(tool, owners)}")
    return owners[tool]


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
