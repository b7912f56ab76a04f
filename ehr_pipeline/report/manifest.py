"""What a report was made from: data hashes, versions and settings. It holds no key or address."""

import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import polars as pl

from ehr_pipeline.approaches.approach import PromptApproach, ToolApproach
from ehr_pipeline.records.export import LABEL
from ehr_pipeline.records.tiers import Tier
from ehr_pipeline.report import data_profile, run_flags, stopped
from ehr_pipeline.scoring.judge import family
from ehr_pipeline.study.plan import Plan
from ehr_pipeline.study.scores import IS_CONTROL, groups
from ehr_pipeline.study.standing import Standing
from ehr_pipeline.workspace import keys
from ehr_pipeline.workspace.content import file_digest

_PACKAGES = ("ehr-pipeline", "dagster", "duckdb", "kuzu", "litellm", "mcp", "polars", "scipy", "statsmodels")
_SETTINGS = {"temperature", "max_turns", "max_rows", "time_limit", "query_time_limit", "context_tokens", "prompts"}


def of_file(path: Path) -> dict[str, Any]:
    return {"data": {"file": path.name, "sha256_128": file_digest(path)}, "versions": _versions(), "notes": []}


def of_plan(plan: Plan, cells: pl.DataFrame) -> dict[str, Any]:
    manifest, workspace, standings = plan.manifest, plan.settings.workspace, plan.standings()
    tasks = {(each.partition.tier, each.suite.name): each.task for each in standings}
    names = {name for each in standings for name in each.model_parts}
    identities = [plan.models.identity(name) for name in sorted(names) if plan.models.is_model(name)]
    label = workspace.stores / str(manifest.records) / LABEL
    notes = [label.read_text(encoding="utf-8").strip()] if label.exists() else []
    notes += [note for task in tasks.values() for note in task.bank.notes] + kinship(plan)
    tiers = manifest.holding("tier")
    return {
        "data": {
            **data_profile.describe(manifest, workspace),
            "records": manifest.records,
            "tiers": {size: Tier.open(built.folder(workspace, "tier")).digest for size, built in tiers.items()},
            "stores": {size: built.stores for size, built in tiers.items()},
            "suites": {name: built.stores for name in manifest.suites for built in manifest.tiers(name).values()},
        },
        "approaches": {each.traits.agent or each.traits.name: _of_approach(each) for each in standings},
        "races": stopped.accounts(plan),
        "examinees": sorted(plan.models.examinees & names),
        "versions": _versions() | {"scorer": str(keys.SCORER)},
        "settings": plan.settings.model_dump(include=_SETTINGS) | {"seed": manifest.seed},
        "models": {
            each.name: {"id": each.litellm_id, "revision": each.revision, "sampling": each.sampling()}
            for each in identities
        },
        "judges": sorted({judge for each in standings for judge in each.scope.judges}),
        "failed_checks": _failed_checks(plan, cells),
        "plans": {str(each.partition): vars(each.scope) for each in standings},
        "run_flags": run_flags.by_partition(plan, standings),
        "ceilings": [
            {"tier": tier, "approach": approach, "ceiling": ceiling}
            for (tier, _), task in tasks.items()
            for approach, ceiling in task.ceilings.items()
        ],
        "notes": list(dict.fromkeys(notes)),
        "sensitive": plan.privacy.withholds_records,
    }


def _of_approach(standing: Standing) -> dict[str, Any]:
    approach = standing.approach
    about: dict[str, Any] = {"description": standing.traits.description, "has_tools": standing.traits.has_tools}
    if isinstance(approach, ToolApproach | PromptApproach):
        about["role"] = approach.role
    if standing.traits.deployed_as:
        about["deployed_as"] = standing.traits.deployed_as
    return about | {"is_served": isinstance(approach, ToolApproach) and bool(approach.tools.toolbox)}


def _failed_checks(plan: Plan, cells: pl.DataFrame) -> list[dict[str, str]]:
    """The suites' own checks of their results that a model fails, which also make `ehr run` fail."""
    return [
        key | {"check": name, "demand": summary.checks[name]}
        for key, own in groups(cells.filter(~IS_CONTROL), "suite", "model")
        if (summary := plan.choice.every_suite[key["suite"]].summary)
        for name, has_passed in summary.passed(own).items()
        if has_passed is False
    ]


def kinship(plan: Plan) -> list[str]:
    """A warning for each judge that is of a contestant's family."""
    pairs = {(judge, each.model) for each in plan.partitions for judge in plan.scope(each).judges}
    return [
        f"The judge {judge} is of the same family as {model}, and may favour its answers."
        for judge, model in sorted(pairs)
        if plan.models.is_model(model)
        and family(plan.models.identity(judge).litellm_id) == family(plan.models.identity(model).litellm_id)
    ]


@cache
def _versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}
