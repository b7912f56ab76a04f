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
from ehr_pipeline.study.exam import Exam
from ehr_pipeline.study.lineup import Lineup
from ehr_pipeline.study.outsiders import Outsiders
from ehr_pipeline.study.plan import Plan
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.settings import Settings, load_settings


@asynccontextmanager
async def opened(settings: Settings, tier: int | str | None, listener: Listener) -> AsyncIterator[Exam]:
    """The exam of the settings' one model, which names the examinee, in their one approach."""
    [name] = settings.models
    with Plan(settings, suites.available(settings), unflagged=load_settings()) as plan:
        [request] = plan.asked_by_run([_tier(settings, tier)])
        if not request.selection and request.sample is None:  # it goes on with its last exam in this approach
            earlier = [each for each in plan.stored.values() if each.partitions == request.partitions]
            request = earlier[-1] if earlier else request
        [partition] = request.partitions
        await plan.tasks.observe(plan.lineup.suites[0], plan.lineup.traits[partition.approach], partition.tier)
        async with Exam.open(plan, request) as exam:
            plan.store([request])
            if plan.privacy.is_sensitive and not plan.ledger.attempts(model=name):
                listener.warn("The records are sensitive. Whatever sits this exam reads them, wherever its model runs.")
            yield exam


def enrol(settings: Settings, tier: int | str | None, listener: Listener) -> None:
    """Register the examinee, and build the suite if it is new or its data has changed."""
    [name], workspace = settings.models, settings.workspace
    known = suites.available(settings)
    lineup = Lineup(settings, known)
    if len(lineup.approaches) != 1 or lineup.traits[lineup.approaches[0]].agent:
        raise EhrError(
            "An exam is of one approach, which is not an agent, in one suite. Name them with --approach and --suite."
        )
    is_new = name not in Outsiders.read(workspace).examinees
    if is_new:
        _require_unused(settings, name, lineup)
    suite, cohort = lineup.suites[0], Cohort(settings, [tier] if tier else [])
    built = Manifest.read(workspace).tiers(suite.name)
    is_built = bool(built) and (tier in (None, "all") or tier in built)
    if not is_built or not Build(suite, cohort).is_current():
        from ehr_pipeline.api import building

        with building.launching(settings, [tier] if tier else []) as (pipeline, launch):
            building.build_chosen(pipeline, launch, listener)
    Outsiders(examinees=[name]).remember(workspace)


def report() -> Path:
    """The workspace's report, with the exam in it."""
    with reading.open_plan(load_settings()) as plan:
        page = reading.results(plan).report
        plan.cache_grades()
    return page


def _tier(settings: Settings, wanted: int | str | None) -> int:
    suite = Lineup(settings, suites.available(settings)).suites[0]
    return pick_tier(Manifest.read(settings.workspace).tiers(suite.name), wanted).size


def _require_unused(settings: Settings, name: str, lineup: Lineup) -> None:
    with closing(Ledger(settings)) as ledger:
        planned = {request["model"] for request in ledger.requests()}
    agents = {traits.agent for traits in lineup.traits.values()}
    if is_control(name) or name in planned | agents or settings.in_file(name):
        raise EhrError(f"{name} is the name of a model, an agent or a control here. Give --as another name.")
