"""The checks before a run's first request: who would be sent records, and which settings would have no effect."""

from collections.abc import Callable, Sequence

from ehr_pipeline.approaches.controls import is_control
from ehr_pipeline.builds.cohort import Cohort
from ehr_pipeline.builds.privacy import Privacy
from ehr_pipeline.models.destination import destinations
from ehr_pipeline.models.identity import Identity, Observed
from ehr_pipeline.records.export import format_of
from ehr_pipeline.study.lineup import Lineup
from ehr_pipeline.study.plan import Plan, partitions_of
from ehr_pipeline.study.requests import Request
from ehr_pipeline.study.suite import Traits


def check_lineup(lineup: Lineup, cohort: Cohort) -> None:
    """Check what the settings choose against the export, before the time is spent to build it."""
    settings = cohort.settings

    def identity(name: str) -> Identity:
        return Identity(name, settings.model(name), settings.temperature, Observed())

    privacy = Privacy.of_export(cohort)
    if privacy.is_sensitive and cohort.export.exists():
        format_of(cohort.export)  # an export that cannot be read is the first thing to mend
    approaches = [lineup.traits[approach] for _, approach in lineup.pairs()]
    privacy.guard.check(_receivers([*lineup.models, *settings.judges], identity, approaches))


def check_requests(plan: Plan, requests: Sequence[Request]) -> None:
    """Check these requests against what is built."""
    models = [name for each in requests for name in (each.model, *each.judges) if plan.models.is_model(name)]
    approaches = [plan.lineup.traits[name] for each in requests for name in each.approaches]
    if plan.privacy.is_sensitive:
        plan.privacy.guard.check(_receivers(models, plan.models.identity, approaches))


def _receivers(
    models: list[str], identity: Callable[[str], Identity], approaches: list[Traits]
) -> dict[str, list[str]]:
    found = {name: destinations(identity(name)) for name in dict.fromkeys(models) if not is_control(name)}
    return found | {f"the approach {each.name}": [each.url] for each in approaches if each.url}


def unused_settings(plan: Plan, requests: Sequence[Request]) -> list[str]:
    """A sentence for each setting that these requests make no use of, since none may be ignored in silence."""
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
