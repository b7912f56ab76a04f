"""Reading a workspace. No model is called, and Dagster is not loaded."""

import json
from collections.abc import Sequence

from ehr_pipeline import suites
from ehr_pipeline.api.outcome import Results
from ehr_pipeline.builds.manifest import Manifest
from ehr_pipeline.study.plan import Plan
from ehr_pipeline.study.standing import Standing
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.settings import Settings


def open_plan(settings: Settings) -> Plan:
    """The plan of a workspace in which something is built."""
    manifest = Manifest.read(settings.workspace)
    if not any(map(manifest.tiers, manifest.suites)):
        raise EhrError("This workspace has no built and checked tier. Run `ehr build`, or set EHR_HOME.")
    return Plan(settings, suites.available(settings))


def results(plan: Plan, problems: Sequence[str]) -> Results:
    """The workspace's results, with the report and the decision that are drawn from exactly these cells."""
    from ehr_pipeline.report import current

    with current.up_to_date(plan) as cells:
        page = current.page(plan)
        decision = json.loads(page.with_name("decision.json").read_bytes())
    return Results(cells, decision, page, tuple(problems))


def outstanding(standings: Sequence[Standing]) -> list[str]:
    """A sentence on the cells and verdicts that are not done, if there are any."""
    cells = sum(len(each.unfinished) for each in standings)
    verdicts = sum(len(each.open_cases) for each in standings)
    if not cells and not verdicts:
        return []
    return [f"{cells:,} cells and {verdicts:,} verdicts are outstanding. The same command does the rest."]
