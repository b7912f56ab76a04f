"""The ehr suite: its approaches to patient records, and one more for each of the user's own servers."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ehr_pipeline.approaches import servers
from ehr_pipeline.approaches.approach import Approach, PromptApproach, ToolApproach
from ehr_pipeline.builds.manifest import Built, Manifest
from ehr_pipeline.builds.published import open_tier
from ehr_pipeline.questions.bank import read_bank
from ehr_pipeline.questions.solutions import Solutions, is_generated
from ehr_pipeline.records.snapshots import Snapshots
from ehr_pipeline.scoring.names import with_own_terms
from ehr_pipeline.study.suite import Listings, Suite, Task, Traits
from ehr_pipeline.suites import cypher
from ehr_pipeline.suites.ehr import approaches, own_questions, steps
from ehr_pipeline.suites.ehr.bank import SOLUTIONS
from ehr_pipeline.workspace.settings import Settings

_NEEDED = ("graph_store", "sql_store", "snapshots", "questions")
"""The steps whose stores must still be there."""


@dataclass(frozen=True)
class PatientSuite:
    """How a suite is asked once it has built a tier's stores and questions. The ehr and clinic suites share this."""

    name: str
    solutions: Solutions
    prefix: str = ""
    """What the names of its approaches begin with. A user's server keeps the name that it has."""
    conventions: str = ""
    """What follows the opening of every prompt."""

    def traits(self, settings: Settings) -> list[Traits]:
        """The approaches. One that is run only on request gives way to a user's server of its name."""
        ours = [replace(each, name=self.prefix + each.name) for each in approaches.TRAITS]
        offered = [each for each in ours if each.is_default or each.name not in settings.servers]
        for name, server in settings.servers_of(self.name).items():
            about, listing = f"Your own MCP server, {name}.", partial(self._listing, name)
            offered.append(Traits(name, about, has_tools=True, listing=listing, url=server.url))
        return offered

    def notes(self, settings: Settings, built: Built) -> list[str]:
        of_the_bank = read_bank(self._unprefixed(built).folder(settings.workspace, "questions")).notes
        return [*Manifest.read(settings.workspace).notes, *of_the_bank, *cypher.notes(built)]

    def open(self, settings: Settings, built: Built, listings: Listings) -> Task:
        built = self._unprefixed(built)
        folders = {step: built.folder(settings.workspace, step) for step in _NEEDED}
        stores = open_tier(settings, built)
        ours = approaches.over(settings, stores, Snapshots(folders["snapshots"]))
        offered = {self.prefix + name: approach for name, approach in ours.items()}
        with_cypher = ours[steps.CYPHER]
        assert isinstance(with_cypher, ToolApproach)
        offered[self.prefix + steps.CYPHER] = cypher.if_checked(with_cypher, built)
        # Cypher and SQL are asked only if they give all of the gold.
        ceilings = {
            self.prefix + name: built.facts["ceiling"] if language == "tools" else 1.0
            for name, language in self.solutions.languages.items()
        }
        for name in settings.servers_of(self.name):
            tools = servers.tools(name, settings, stores, listings(name))
            offered[name] = ToolApproach(approaches.WITH_TOOLS, tools, stores.tier.digest, settings)
            ceilings.pop(name, None)
        bank = read_bank(folders["questions"])
        return Task(
            replace(bank, questions=[with_own_terms(question, stores.terminology) for question in bank.questions]),
            {name: self._prompted(approach, settings.prompts.get(name)) for name, approach in offered.items()},
            lambda question, approach: self.solutions.solve(question, approach.removeprefix(self.prefix)),
            is_generated,
            ceilings,
            stores.close,
            conventions=self.conventions,
        )

    def _prompted(self, approach: ToolApproach | PromptApproach, prompt: str | None) -> Approach:
        role = approach.role if prompt is None else prompt
        return replace(approach, role=f"{role}\n\n{self.conventions}" if self.conventions else role)

    def _unprefixed(self, built: Built) -> Built:
        """The build, with each store under the name that the ehr suite has for its step."""
        return replace(built, stores={step.removeprefix(f"{self.name}_"): name for step, name in built.stores.items()})

    async def _listing(self, name: str, settings: Settings, built: Built) -> dict[str, Any]:
        with open_tier(settings, self._unprefixed(built)) as stores:
            return await servers.listing(name, settings, stores)


def suite(settings: Settings) -> Suite:
    ehr = PatientSuite("ehr", SOLUTIONS)
    return Suite(
        name=ehr.name,
        steps=steps.STEPS,
        checks=steps.CHECKS,
        tiers=lambda build: build.cohort.sizes,
        remember=own_questions.remember,
        approaches=ehr.traits(settings),
        open=ehr.open,
        notes=ehr.notes,
    )
