"""Settings that are valid, but have no effect on a run. The run says so, since none may be ignored in silence."""

from collections.abc import Sequence

from ehr_pipeline.study.plan import Plan, partitions_of
from ehr_pipeline.study.requests import Request


def settings(plan: Plan, requests: Sequence[Request]) -> list[str]:
    """A sentence for each setting that these requests make no use of."""
    given, lineup = plan.settings, plan.lineup
    approaches = {name for each in (*plan.requests, *requests) for name in each.approaches}
    names = {name for each in (*plan.requests, *requests) for name in (each.model, *each.judges)}
    names |= {*given.of_file.models, *given.teachers, *filter(None, [given.assistant_model])}
    providers = set(map(plan.models.provider, names))
    causes = {f"providers.{name}": "no model is of that provider" for name in given.providers if name not in providers}
    for name in given.prompts:
        if approaches.isdisjoint(lineup.called(name, lineup.every_suite)):
            causes[f"prompts.{name}"] = "that approach is not run"
    if given.until_decided and not plan.races(requests):
        causes["until_decided"] = "no suite has two contestants"
    asked = (cell for each in partitions_of(requests) for cell in plan.standing(each, requests).planned)
    if given.twins and not any(cell.question.twin_of for cell in asked):
        causes["twins"] = "these questions have none"
    return [f"The setting {name} has no effect on this run, because {cause}." for name, cause in causes.items()]
