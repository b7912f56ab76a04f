"""Users' agents, added to each suite that has tools. An agent is an approach that is its own contestant."""

from dataclasses import replace
from functools import partial

from ehr_pipeline.approaches.agents.agent import Agent
from ehr_pipeline.approaches.agents.key import key_of
from ehr_pipeline.approaches.approach import ToolApproach
from ehr_pipeline.builds.manifest import Built
from ehr_pipeline.study.outsiders import Outsiders
from ehr_pipeline.study.suite import Listings, Suite, Task, Traits
from ehr_pipeline.workspace.settings import Settings


def with_agents(suite: Suite, settings: Settings) -> Suite:
    """The suite with the agents of the settings, and those that earlier calls of the API were given."""
    names = list(Outsiders.read(settings.workspace).agents | settings.agents)
    if not names or not any(traits.has_tools for traits in suite.approaches):
        return suite
    of_agents = [
        Traits(
            name if suite.name == "ehr" else f"{suite.name}-{name}",
            f"Your own agent, {name}.",
            controls=(),
            is_default=name in settings.agents,
            url=settings.agents[name].url if name in settings.agents else None,
            deployed_as=name if any(traits.deployed_as for traits in suite.approaches) else None,
            agent=name,
        )
        for name in names
    ]
    return replace(suite, approaches=[*suite.approaches, *of_agents], open=partial(_open, suite, of_agents))


def _open(suite: Suite, of_agents: list[Traits], settings: Settings, built: Built, listings: Listings) -> Task:
    """The suite's task, with an approach added for each agent."""
    task = suite.open(settings, built, listings)
    usual = [task.approaches.get(traits.name) for traits in suite.approaches if traits.is_default]
    with_toolboxes = [each for each in usual if isinstance(each, ToolApproach) and each.tools.toolbox]
    remembered = Outsiders.read(settings.workspace).agents
    agents = {}
    for traits in of_agents:
        name = str(traits.agent)
        key = key_of(name, settings) if name in settings.agents else remembered[name]
        agents[traits.name] = Agent(name, key, suite.name, built.size, with_toolboxes, settings, task.conventions)
    return replace(task, approaches=task.approaches | agents)
