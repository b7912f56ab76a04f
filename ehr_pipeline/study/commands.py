"""The command line that makes a request, which is also the one that finishes it."""

import shlex
from collections.abc import Iterable, Sequence

from ehr_pipeline.builds.step import NO_TIER
from ehr_pipeline.study.plan import Plan
from ehr_pipeline.study.requests import Request


def of_request(plan: Plan, request: Request, withholds_ids: bool = False) -> str:
    suite, approaches = plan.suite_of(request).name, request.approaches
    if request.model in plan.models.examinees:
        words = ["ehr", "exam", "--as", request.model, "--suite", suite, "--approach", *approaches]
        words += [*_tier_flags(request.tiers), *request.selection.flags(withholds_ids)]
        return shlex.join([*words, "--sample", str(request.sample)] if request.sample else words)
    together = next((sorted(race.requests, key=lambda each: each.id) for race in plan.races([request])), [request])
    models = sorted({each.model for each in together})
    names = dict.fromkeys(plan.lineup.traits[name].agent or name for each in together for name in each.approaches)
    return run_command(suite, models, list(names), request.tiers, flags_of(plan, request, withholds_ids))


def flags_of(plan: Plan, request: Request, withholds_ids: bool) -> list[str]:
    """The flags that choose a request's questions, repeats and judges."""
    banks = [plan.tasks.get(plan.suite_of(request), tier).bank.questions for tier in request.tiers]
    return request.flags(plan.settings.of_file, max(map(len, banks), default=0), withholds_ids)


def run_command(
    suite: str, models: Sequence[str], approaches: Sequence[str], tiers: Iterable[int], flags: Iterable[str]
) -> str:
    """The `ehr run` command for these models, approaches, tiers and further flags."""
    words = ["ehr", "run", "--suite", suite]
    for model in models:
        words += [] if model in approaches else ["--model", model]  # an agent is its own model
    for approach in approaches:
        words += ["--approach", approach]
    return shlex.join([*words, *_tier_flags(tiers), *flags])


def _tier_flags(tiers: Iterable[int]) -> list[str]:
    return [word for tier in tiers if tier != NO_TIER for word in ("--tier", str(tier))]
