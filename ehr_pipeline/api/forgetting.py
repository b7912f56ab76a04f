"""Hiding models from a workspace's results. Their cells and what they cost stay in the ledger."""

from collections.abc import Sequence

from ehr_pipeline.api import reading
from ehr_pipeline.orchestration.instance import open_instance
from ehr_pipeline.orchestration.partitions import stop_offering
from ehr_pipeline.report import current
from ehr_pipeline.workspace.errors import EhrError, suggestion
from ehr_pipeline.workspace.settings import Settings


def forget(settings: Settings, models: Sequence[str]) -> None:
    """Take these models out of the plan, the stored report and Dagster, until a run asks for them again."""
    with reading.open_plan(settings) as plan:
        known = {each.model for each in (*plan.offered, *plan.ledger.plans())} | plan.ledger.forgotten()
        for model in models:
            if model not in known:
                raise EhrError(f"The workspace has no model {model}, so none is forgotten. {suggestion(model, known)}")
        for model in models:
            plan.ledger.forget(model)
        if current.page(plan).exists():
            reading.results(plan, problems=())  # which draws the report again
    with open_instance(settings) as instance:
        stop_offering(instance, models)
