"""Whether a user's own MCP servers start and list their tools. No tool is called."""

import asyncio
import os

from ehr_pipeline.approaches import servers
from ehr_pipeline.builds import patients
from ehr_pipeline.builds.build import Build
from ehr_pipeline.builds.cohort import Cohort
from ehr_pipeline.builds.published import open_tier, patient_tiers
from ehr_pipeline.stores.access import Stores
from ehr_pipeline.study.doctor.finding import Finding
from ehr_pipeline.study.suite import Suite
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.settings import Settings

START_SECONDS = 30.0


async def check_servers(names: list[str], settings: Settings, suite: Suite) -> list[Finding]:
    """Start each of the suite's servers, all at once, on the smallest tier if it has tiers."""
    if patients.tier not in suite.steps:
        return await asyncio.gather(*(_check(name, settings, None) for name in names))
    try:
        stores = await asyncio.to_thread(_smallest_tier, settings, suite)
    except EhrError as error:
        return [Finding("servers", "problem", f"They cannot be started without a tier. {error}")]
    with stores:
        return await asyncio.gather(*(_check(name, settings, stores) for name in names))


def _smallest_tier(settings: Settings, suite: Suite) -> Stores:
    """The smallest tier's stores, which a server is told of. If no tier is built, one is, and a run then uses it."""
    built = patient_tiers(settings)
    if built:
        return open_tier(settings, built[min(built)])
    return patients.stores_of(Build(suite, Cohort(settings)))


async def _check(name: str, settings: Settings, stores: Stores | None) -> Finding:
    subject = f"server {name}"
    try:
        async with servers.connect(name, settings, stores, START_SECONDS) as session:
            count = len(session.tools)
    except EhrError as error:
        return Finding(subject, "problem", str(error))
    if not count:
        return Finding(subject, "warning", "It lists no tools, so a model can look nothing up. Give it some.")
    unset = [variable for variable in settings.servers[name].pass_env if variable not in os.environ]
    if unset:
        return Finding(subject, "warning", f"It starts, but pass_env names what is not set. Set {', '.join(unset)}.")
    return Finding(subject, "ok", f"It starts and lists {count} {'tool' if count == 1 else 'tools'}.")
