"""What a report was made from: data hashes, versions and settings. It holds no key or address."""

import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import polars as pl

from ehr_pipeline.approaches.approach import PromptApproach, ToolApproach
from ehr_pipeline.models import gateway
from ehr_pipeline.models.identity import Identity
from ehr_pipeline.records.export import LABEL
from ehr_pipeline.records.tiers import Tier
from ehr_pipeline.report import data_profile, stopped
from ehr_pipeline.scoring.judge import family
from ehr_pipeline.study import commands, outstanding
from ehr_pipeline.study.plan import Plan
from ehr_pipeline.study.requests import Request
from ehr_pipeline.study.scoresheet import IS_CONTROL, groups
from ehr_pipeline.study.standing import Standing
from ehr_pipeline.workspace import keys
from ehr_pipeline.workspace.content import file_digest
from ehr_pipeline.workspace.settings import Settings

_PACKAGES = ("ehr-pipeline", "dagster", "duckdb", "kuzu", "litellm", "mcp", "polars", "scipy", "statsmodels")
_SETTINGS = {"temperature", "max_turns", "max_rows", "time_limit", "query_time_limit", "context_tokens", "prompts"}


def of_file(path: Path, settings: Settings) -> dict[str, Any]:
    data, criteria = (
        {"file": path.name, "sha256_128": file_digest(path)},
        settings.model_dump(include={"margin", "require"}),
    )
    return {"data": data, "criteria": criteria, "versions": _versions(), "notes": []}


def of_plan(plan: Plan, cells: pl.DataFrame) -> dict[str, Any]:
    manifest, workspace, standings = plan.manifest, plan.settings.workspace, plan.standings()
    tasks = {(each.partition.tier, each.suite.name): each.task for each in standings}
    names = {name for each in standings for name in each.model_parts}
    identities = [plan.models.identity(name) for name in sorted(names) if plan.models.is_model(name)]
    label = workspace.stores / str(manifest.records) / LABEL
    notes = [label.read_text(encoding="utf-8").strip()] if label.exists() else []
    notes += [note for task in tasks.values() for note in task.bank.notes] + kinship(plan)
    notes += outstanding.of_builds(plan, plan.requests)
    notes += [said.partition(":")[0] + "." for said in outstanding.unchecked(plan)]  # the cause may name a file
    tiers = manifest.holding("tier")
    return {
        "data": {
            **data_profile.describe(manifest, workspace),
            "records": manifest.records,
            "tiers": {size: Tier.open(built.folder(workspace, "tier")).digest for size, built in tiers.items()},
            "stores": {size: built.stores for size, built in tiers.items()},
            "suites": {name: built.stores for name in manifest.suites for built in manifest.tiers(name).values()},
        },
        "approaches": {each.traits.agent or each.traits.name: _of_approach(plan, each) for each in standings},
        "criteria": plan.criteria,
        "races": stopped.accounts(plan),
        "examinees": sorted(plan.models.examinees & names),
        "versions": _versions() | {"scorer": str(keys.SCORER)},
        "settings": plan.settings.model_dump(include=_SETTINGS) | {"seed": manifest.seed},
        "models": {
            each.name: {"id": each.litellm_id, "revision": each.revision, "sampling": each.sampling()} | _prices(each)
            for each in identities
        },
        "judges": sorted({judge for each in standings for judge in each.scope.judges}),
        "failed_checks": _failed_checks(plan, cells),
        "requests": _requests(plan),
        "ceilings": [
            {"tier": tier, "approach": approach, "ceiling": ceiling}
            for (tier, _), task in tasks.items()
            for approach, ceiling in task.ceilings.items()
        ],
        "notes": list(dict.fromkeys(notes)),
        "sensitive": plan.privacy.withholds_records,
    }


def _prices(identity: Identity) -> dict[str, float | None]:
    """Dollars for a million tokens. They are priced by the thousand, since a very long prompt can cost more."""
    prices = {"input_price": gateway.price(identity, 1000, 0), "output_price": gateway.price(identity, 0, 1000)}
    return {name: price and round(1000 * price, 6) for name, price in prices.items()}


def _requests(plan: Plan) -> list[dict[str, Any]]:
    """The requests, each with its command. One is `needed` if it has work that no larger request has too."""
    hides, covered, found = plan.privacy.withholds_records, set[object](), []
    work = [(request, _work(plan, request)) for request in plan.requests if request.tiers and request.sample != 0]
    for request, own in sorted(work, key=lambda each: (-len(each[1]), each[0].margin is not None)):
        about = {"model": request.model, "suite": plan.suite_of(request).name, "tiers": request.tiers}
        about |= {
            "command": commands.of_request(plan, request, hides),
            "flags": commands.flags_of(plan, request, hides),
        }
        found.append(about | {"needed": not own <= covered})
        covered |= own
    return found


def _work(plan: Plan, request: Request) -> set[object]:
    """The keys of the cells and verdicts that it may yet ask for. A race that is not over may ask for all."""
    if any(not race.progress.is_over for race in plan.races([request])):
        request = request.but(margin=None)
    standings = [plan.standing(partition, [request]) for partition in request.partitions]
    work: set[object] = {cell.key for standing in standings for cell in standing.unfinished}
    return work | {case.key for standing in standings for case in standing.open_cases}


def _of_approach(plan: Plan, standing: Standing) -> dict[str, Any]:
    approach = standing.approach
    about: dict[str, Any] = {"description": standing.traits.description, "has_tools": standing.traits.has_tools}
    if isinstance(approach, ToolApproach | PromptApproach):
        lineup, traits = plan.lineup, standing.traits
        prompted = {full for name in plan.settings.prompts for full in lineup.called(name, lineup.every_suite)}
        about |= {"role": approach.role, "is_users": bool(traits.variant_of) or traits.name in prompted}
    return about | {"is_served": isinstance(approach, ToolApproach) and bool(approach.tools.toolbox)}


def _failed_checks(plan: Plan, cells: pl.DataFrame) -> list[dict[str, str]]:
    """The suites' own checks of their results that a model fails, which also make `ehr run` fail."""
    return [
        key | {"check": name, "demand": summary.checks[name]}
        for key, own in groups(cells.filter(~IS_CONTROL), "suite", "model")
        if (summary := plan.lineup.every_suite[key["suite"]].summary)
        for name, has_passed in summary.passed(own).items()
        if has_passed is False
    ]


def kinship(plan: Plan) -> list[str]:
    """A warning for each judge that is of a contestant's family."""
    pairs = {(judge, each.model) for each in plan.requests for judge in each.judges}
    return [
        f"The judge {judge} is of the same family as {model}, and may favour its answers."
        for judge, model in sorted(pairs)
        if plan.models.is_model(model)
        and family(plan.models.identity(judge).litellm_id) == family(plan.models.identity(model).litellm_id)
    ]


@cache
def _versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}
