"""The suites. A folder holds all that is one suite's own: its steps, questions, approaches and scorer."""

from typing import TYPE_CHECKING

from ehr_pipeline.workspace.errors import EhrError, suggestion
from ehr_pipeline.workspace.settings import Settings

if TYPE_CHECKING:
    from ehr_pipeline.study.suite import Suite

_registered: dict[str, "Suite"] = {}


def register(suite: "Suite") -> None:
    """Add a suite from outside this package, for the rest of this process."""
    _registered[suite.name] = suite


def available(settings: Settings) -> dict[str, "Suite"]:
    """Every suite that these settings can choose, by name."""
    # Imported here, so that a command that needs one module of one suite does not load them all.
    from ehr_pipeline.suites.biomed import suite as biomed
    from ehr_pipeline.suites.clinic import suite as clinic
    from ehr_pipeline.suites.database import ehrsql
    from ehr_pipeline.suites.database import suite as database_suite
    from ehr_pipeline.suites.ehr import suite as ehr
    from ehr_pipeline.suites.safety import suite as safety
    from ehr_pipeline.suites.with_agents import with_agents
    from ehr_pipeline.suites.with_variants import with_variants

    patients = ehr.suite(settings)
    ours = [patients, clinic.suite(settings), biomed.SUITE, safety.suite(patients), ehrsql.suite(settings)]
    ours += _registered.values()
    on_databases = database_suite.of_users(settings)
    _require_own_names(ours, on_databases)
    with_servers = ["ehr", clinic.NAME, ehrsql.NAME, *(suite.name for suite in on_databases)]
    for name, server in settings.servers.items():
        if server.suite not in with_servers:
            raise EhrError(f"servers.{name}.suite cannot be {server.suite!r}. {suggestion(server.suite, with_servers)}")
    return with_variants({suite.name: with_agents(suite, settings) for suite in (*ours, *on_databases)}, settings)


def _require_own_names(ours: list["Suite"], on_databases: list["Suite"]) -> None:
    """Suites with a step of the same name would share its asset and its store."""
    taken = {name for suite in ours for name in (suite.name, *(step.name for step in suite.steps))}
    for suite in on_databases:
        names = {suite.name, *(step.name for step in suite.steps)}
        if names & taken:
            raise EhrError(
                f"databases.{suite.name}: the name {min(names & taken)} is taken. Name the database otherwise."
            )
        taken |= names
