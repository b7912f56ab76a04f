"""Enrolling an examinee, and opening its exam."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path

from ehr_pipeline import suites
from ehr_pipeline.api import reading
from ehr_pipeline.api.outcome import Listener
from ehr_pipeline.approaches.controls import is_control
from ehr_pipeline.builds.build import Build
from ehr_pipeline.builds.cohort import Cohort
from ehr_pipeline.builds.manifest import Manifest, pick_tier
from ehr_pipeline.ledger.attempts import Ledger
from ehr_pipeline.study.choice import Choice
from ehr_pipeline.study.exam import Exam
from ehr_pipeline.study.outsiders import Outsiders
from ehr_pipeline.study.plan import Plan
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.settings import Settings, load_settings


@asynccontextmanager
async def opened(settings: Settings, tier: int | str | None, listener: Listener) -> AsyncIterator[Exam]:
    """The exam of the settings' one model, which names the examinee, in their one approach."""
    [name] = settings.models
    with Plan(settings, suites.available(settings), [_tier(settings, tier)]) as plan:
        [partition] = plan.chosen
        await plan.tasks.look_at(plan.choice.suites[0], plan.choice.traits[partition.approach], partition.tier)
        plan.work()  # which refuses a selection that matches nothing
        async with Exam.open(plan.asked(partition), settings.workspace) as exam:
            plan.remember(partition)
            if plan.privacy.is_sensitive and not plan.ledger.attempts(model=name):
                listener.warn("The records are sensitive. Whatever sits this exam reads them, wherever its model runs.")
            yield exam


def enrol(settings: Settings, tier: int | str | None, listener: Listener, checks_data: bool) -> None:
    """Register the examinee, and build the suite if it has to be. A step in the middle of an exam checks no data."""
    [name], workspace = settings.models, settings.workspace
    known = suites.available(settings)
    choice = Choice(settings, known)
    if len(choice.approaches) != 1 or choice.traits[choice.approaches[0]].agent:
        raise EhrError(
            "An exam is of one approach, which is not an agent, in one suite. Name them with --approach and --suite."
        )
    is_new = name not in Outsiders.read(workspace).examinees
    if is_new:
        _require_unused(settings, name, choice)
    suite, cohort = choice.suites[0], Cohort(settings, [tier] if tier else [])
    built = Manifest.read(workspace).tiers(suite.name)
    is_built = bool(built) and (tier in (None, "all") or tier in built)
    if not is_built or ((checks_data or is_new) and not Build(suite, cohort).is_current()):
        from ehr_pipeline.api import building

        with building.launching(settings, [tier] if tier else []) as (pipeline, dagster):
            building.build_chosen(pipeline, dagster, listener)
    Outsiders(examinees=[name]).remember(workspace)


def report() -> Path:
    """The workspace's report, with the exam in it."""
    with reading.open_plan(load_settings()) as plan:
        return reading.results(plan, ()).report


def _tier(settings: Settings, wanted: int | str | None) -> int:
    suite = Choice(settings, suites.available(settings)).suites[0]
    return pick_tier(Manifest.read(settings.workspace).tiers(suite.name), wanted).size


def _require_unused(settings: Settings, name: str, choice: Choice) -> None:
    with closing(Ledger(settings)) as ledger:
        planned = {row.model for row in ledger.plans()}
    agents = {traits.agent for traits in choice.traits.values()}
    if is_control(name) or name in planned | agents or settings.in_file(name):
        raise EhrError(f"{name} is the name of a model, an agent or a control here. Give --as another name.")
