"""What a plan still lacks, in the sentences that every command, the API and the backfill job give."""

from collections.abc import Sequence

from ehr_pipeline.study.plan import Plan, partitions_of
from ehr_pipeline.study.requests import Request
from ehr_pipeline.study.standing import Standing


def sentences(plan: Plan, requests: Sequence[Request] | None = None) -> list[str]:
    """Why these requests, or else all, are not finished. There is no sentence if they are."""
    requests = plan.requests if requests is None else requests
    standings = [plan.standing(each, requests) for each in partitions_of(requests)]
    cells, verdicts = sum(len(each.unfinished) for each in standings), sum(len(each.open_cases) for each in standings)
    said = of_builds(plan, requests)
    if cells or verdicts:
        said.append(f"{cells:,} cells and {verdicts:,} verdicts are outstanding. The same command does the rest.")
    if waiting := sum(map(_waiting_for_a_judge, standings)):
        said.append(f"{waiting:,} answers have no score, since their gold is a sentence. Run again with --judge ID.")
    if not said:
        stalled = (" and ".join(race.obstacles) for race in plan.races(requests) if not race.progress.is_over)
        said = [f"A race cannot go on, since {why}. Mend that, or run it --in-full." for why in stalled]
    return said


def _waiting_for_a_judge(standing: Standing) -> int:
    cells = [] if standing.scope.judges else [cell for cell in standing.planned if cell.question.form == "sentence"]
    return sum(grade["score"] is None for grade in standing.grades_of(cells).values()) if cells else 0


def of_builds(plan: Plan, requests: Sequence[Request]) -> list[str]:
    """A sentence for each suite of these requests that has to be built, or built again."""
    said = {}
    for request in requests:
        suite = plan.suite_of(request)
        checks = [plan.inputs_of(suite, tier) for tier in request.tiers]
        remedy = f"`ehr build --suite {suite.name}` is free, and `ehr status` then shows what has to be asked."
        if any(check.has_changed for check in checks):
            said[suite.name] = f"The data or the questions of the {suite.name} suite have changed. {remedy}"
        elif not checks or any(check.lacks_tiers for check in checks):
            said[suite.name] = f"The {suite.name} suite is not built as the settings ask. {remedy}"
    return list(said.values())


def unchecked(plan: Plan) -> list[str]:
    """A sentence for each planned suite whose inputs cannot be read now."""
    places = dict.fromkeys((plan.lineup.suite_of[each.approach].name, each.tier) for each in plan.partitions)
    checks = {name: plan.inputs_of(plan.lineup.every_suite[name], tier) for name, tier in places}
    return [
        f"The {name} suite's scores are of its data as last built, since that cannot be read now: {check.problem}"
        for name, check in checks.items()
        if check.problem
    ]
