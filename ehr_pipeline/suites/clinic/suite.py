"""The clinic suite: the ehr suite's approaches, each under its own name, told the conventions of its questions."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from ehr_pipeline.approaches.approach import Approach, PromptApproach, ToolApproach
from ehr_pipeline.builds.manifest import Built
from ehr_pipeline.study.suite import Listings, Suite, Task, Traits
from ehr_pipeline.suites.clinic import steps
from ehr_pipeline.suites.clinic.conventions import CONVENTIONS
from ehr_pipeline.suites.ehr import suite as ehr
from ehr_pipeline.workspace.settings import Settings

if TYPE_CHECKING:
    from ehr_pipeline.study.scoresheet import ReportTable, Scoresheet

NAME = "clinic"
_PREFIX = f"{NAME}-"


def suite(settings: Settings) -> Suite:
    """The clinic suite. Unless an approach is named, it runs them all, and not only the ehr suite's default five."""
    approaches = [
        replace(
            traits,
            name=_own_name(traits.name, settings),
            is_default=True,
            deployed_as=traits.name,
            listing=partial(_listing, traits) if traits.listing else None,
        )
        for traits in ehr.suite(_as_for_ehr(settings)).approaches
    ]
    return Suite(
        name=NAME,
        steps=steps.STEPS,
        checks=steps.CHECKS,
        tiers=lambda build: build.cohort.sizes,
        has_inputs=lambda build: bool(build.published),  # so that Dagster builds it only once it has been chosen
        discard=steps.STORES.discard,
        approaches=approaches,
        open=_open,
        notes=_notes,
        columns={
            "obstacles": lambda question: "; ".join(question.obstacles) or None,
            "planted": lambda question: question.parameters.get("planted"),
        },
        sections=_sections,
    )


def _sections(sheet: "Scoresheet") -> dict[str, list["ReportTable"]]:
    from ehr_pipeline.suites.clinic import sections  # SciPy is slow to import, and only a report needs it

    return sections.sections(sheet)


def _own_name(approach: str, settings: Settings) -> str:
    """An approach's name in this suite. A user's server keeps the name that it has."""
    return approach if approach in settings.servers_of(NAME) else _PREFIX + approach


def _as_for_ehr(settings: Settings) -> Settings:
    """The settings with this suite's servers and prompts where the ehr suite looks for its own."""
    servers = {name: server.model_copy(update={"suite": "ehr"}) for name, server in settings.servers_of(NAME).items()}
    prompts = {
        name if name in servers else name.removeprefix(_PREFIX): prompt
        for name, prompt in settings.prompts.items()
        if name in servers or name.startswith(_PREFIX)
    }
    return settings.model_copy(update={"servers": servers, "prompts": prompts})


def _as_built_for_ehr(built: Built) -> Built:
    """The build, with its stores under the names that the ehr suite looks for.

    They are stored under names of their own, so that no command ever serves invented notes as a user's records.
    """
    return replace(built, stores={step.removeprefix(f"{NAME}_"): store for step, store in built.stores.items()})


async def _listing(traits: Traits, settings: Settings, built: Built) -> dict[str, Any]:
    assert traits.listing
    return await traits.listing(_as_for_ehr(settings), _as_built_for_ehr(built))


def _notes(settings: Settings, built: Built) -> list[str]:
    return ehr.suite(settings).notes(settings, _as_built_for_ehr(built))


def _told_the_conventions(approach: Approach) -> Approach:
    assert isinstance(approach, ToolApproach | PromptApproach)
    return replace(approach, role=f"{approach.role}\n\n{CONVENTIONS}")


def _open(settings: Settings, built: Built, listings: Listings) -> Task:
    for_ehr = _as_for_ehr(settings)
    task = ehr.suite(for_ehr).open(for_ehr, _as_built_for_ehr(built), listings)
    return replace(
        task,
        approaches={
            _own_name(name, settings): _told_the_conventions(approach) for name, approach in task.approaches.items()
        },
        conventions=CONVENTIONS,
        solve=lambda question, approach: steps.solve(question, approach.removeprefix(_PREFIX)),
        has_solution=lambda question: True,
        ceilings={_own_name(name, settings): ceiling for name, ceiling in task.ceilings.items()},
    )
