"""All the doctor's checks for the run that these settings describe."""

import asyncio
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path

from ehr_pipeline.builds.build import Build
from ehr_pipeline.builds.cohort import Cohort
from ehr_pipeline.ledger.attempts import Ledger
from ehr_pipeline.stores.vectors.embedding import Embedder
from ehr_pipeline.study.doctor.finding import Finding
from ehr_pipeline.study.doctor.machine import check_disk, check_memory
from ehr_pipeline.study.doctor.models import ModelChecks
from ehr_pipeline.study.doctor.servers import check_servers
from ehr_pipeline.study.lineup import Lineup
from ehr_pipeline.study.model_pool import ModelPool
from ehr_pipeline.study.suite import Suite
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.settings import Settings


def examine(settings: Settings, suites: Mapping[str, Suite]) -> Iterator[Finding]:
    """The findings, those that cost nothing first. One problem hides no other, unless nothing can be written."""
    lineup = Lineup(settings, suites)
    disks = [
        check_disk("disk", settings.workspace.home, "EHR_HOME"),
        check_disk("temporary files", Path(tempfile.gettempdir()), "TMPDIR"),
    ]
    yield from (*disks, check_memory())
    if any(disk.state == "problem" for disk in disks):
        yield Finding("the rest", "warning", "It was not checked, since that needs the disk. Mend it and check again.")
        return
    for suite in lineup.suites_to_build:
        if suite.name in settings.databases:
            yield _check_database(settings, suite)
    on_records = {suite.name for suite in lineup.suites_to_build for step in suite.steps if step.name == "records"}
    if on_records:
        yield _check_data(settings)
    if any(lineup.traits[name].needs_embeddings for name in lineup.approaches):
        yield _check_embeddings(settings)
    elif any(lineup.traits[name].is_curated and lineup.suite_of[name].name in on_records for name in lineup.approaches):
        yield _as_needed_by_few(_check_embeddings(settings))
    try:
        ledger = Ledger(settings)
    except EhrError as error:
        yield Finding("ledger", "problem", f"{error} No model is called until it can record the cost.")
        return
    with closing(ledger):
        yield _check_budget(settings, ledger)
        yield from asyncio.run(_check_models_and_servers(settings, lineup, ledger))


def _check_data(settings: Settings) -> Finding:
    try:
        cohort = Cohort(settings)
        tiers = ", ".join(map(str, cohort.sizes))
        return Finding("data", "ok", f"{cohort.export} has {cohort.patients:,} patients. The tiers are {tiers}.")
    except EhrError as error:
        return Finding("data", "problem", str(error))


def _check_embeddings(settings: Settings) -> Finding:
    try:
        Embedder(settings.embedding_models).texts(["cough"])
    except EhrError as error:
        return Finding("embeddings", "problem", str(error))
    return Finding("embeddings", "ok", "The model that embeds text loads and runs.")


def _as_needed_by_few(finding: Finding) -> Finding:
    """The curated tools embed only a term that they do not know, so most of their cells do without the model."""
    if finding.state == "ok":
        return finding
    return Finding(finding.subject, "warning", f"{finding.text} Until then, a few cells of `graph` can end in error.")


def _check_database(settings: Settings, suite: Suite) -> Finding:
    """Check a user's database by building its first three steps, up to its gold. A run then uses what they made."""
    subject, build = f"database {suite.name}", Build(suite, Cohort(settings))
    try:
        facts = {name: fact for step in suite.steps[:3] for name, fact in build.made(step).facts.items()}
    except EhrError as error:
        return Finding(subject, "problem", str(error))
    return Finding(subject, "ok", f"It has {facts['tables']:,} tables, and {facts['questions']:,} questions have gold.")


def _check_budget(settings: Settings, ledger: Ledger) -> Finding:
    """Compare the spending with the budget.

    A spent budget is only a warning. It stops only the models that cost money, and their own checks say so.
    """
    spent = f"This workspace has spent ${ledger.spent():,.4f}"
    if settings.budget is None:
        return Finding("ledger", "ok", f"{spent}, and has no budget.")
    if ledger.spent() >= settings.budget:
        return Finding("ledger", "warning", f"{spent}: all of its budget of ${settings.budget:g}. Raise the budget.")
    return Finding("ledger", "ok", f"{spent} of its budget of ${settings.budget:g}.")


async def _check_models_and_servers(settings: Settings, lineup: Lineup, ledger: Ledger) -> list[Finding]:
    # One quick retry rides out a blip. A run's usual retries would take half a minute over a dead endpoint.
    impatient = {"retries": min(settings.retries, 1), "retry_delay": min(settings.retry_delay, 1.0)}
    pool = ModelPool(settings.model_copy(update=impatient), ledger)
    names = [name for name in settings.models | settings.judges if pool.is_model(name)]
    checks = [_check_model(name, settings, pool) for name in names]
    servers = [name for name in lineup.approaches if name in settings.servers]
    for suite in lineup.suites:
        if own := [name for name in servers if lineup.suite_of[name] is suite]:
            checks.append(check_servers(own, settings, suite))
    found = [finding for findings in await asyncio.gather(*checks) for finding in findings]
    if not settings.models:
        found.append(Finding("models", "warning", "None is named, so only the controls would run. Give --model ID."))
    return found


async def _check_model(name: str, settings: Settings, pool: ModelPool) -> list[Finding]:
    try:
        return await ModelChecks(name, settings, pool).findings()
    except EhrError as error:
        return [Finding(name, "problem", str(error))]
