"""Taking models and requests out of a workspace's plan. Their cells and what they cost stay in the ledger."""

from collections.abc import Sequence

from ehr_pipeline.api import reading
from ehr_pipeline.orchestration.instance import open_instance
from ehr_pipeline.orchestration.partitions import offer_only
from ehr_pipeline.report import current
from ehr_pipeline.workspace.errors import EhrError, suggestion
from ehr_pipeline.workspace.settings import Settings


def forget(settings: Settings, models: Sequence[str], requests: Sequence[str]) -> int:
    """Hide these models and drop the requests with these ids, until a run asks for them again.

    Returns how many partitions are still due.
    """
    with reading.open_plan(settings) as plan:
        known = {each.model for each in (*plan.requests, *plan.stored.values())} | plan.forgotten
        for model in models:
            if model not in known:
                raise EhrError(f"The workspace has no model {model}, so none is forgotten. {suggestion(model, known)}")
        if unknown := set(requests) - plan.stored.keys():
            raise EhrError(f"The workspace has no request {min(unknown)}. `ehr status --requests` lists them.")
        for model in models:
            plan.ledger.forget(model)
        plan.ledger.change_requests({}, dropped=requests)
        plan.refresh()
        if current.page(plan).exists():
            reading.results(plan)  # which draws the report again
        with open_instance(settings) as instance:
            offer_only(instance, plan.partitions)
        return len(plan.due())
