"""What a report was made from: data hashes, versions and settings. It holds no key, address or path."""

import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ehr_pipeline import keys
from ehr_pipeline.approaches.controls import is_control
from ehr_pipeline.content import file_digest
from ehr_pipeline.records.export import LABEL
from ehr_pipeline.records.tiers import Tier
from ehr_pipeline.runs.plan import Bench
from ehr_pipeline.scoring.judge import family

_PACKAGES = ("ehr-pipeline", "dagster", "duckdb", "kuzu", "litellm", "mcp", "polars", "scipy", "statsmodels")
_SETTINGS = {"temperature", "max_turns", "max_rows", "time_limit", "query_time_limit", "context_tokens", "prompts"}


def of_file(path: Path) -> dict[str, Any]:
    return {"data": {"file": path.name, "sha256_128": file_digest(path)}, "versions": _versions(), "notes": []}


def of_bench(bench: Bench) -> dict[str, Any]:
    builds, workspace, partitions = bench.builds, bench.settings.workspace, bench.partitions
    arenas = {(each.tier, bench.suite(each.approach).name): bench.arena_of(each) for each in partitions}
    scopes = {str(each): bench.scope(each) for each in partitions}
    names = {each.model for each in partitions} | {judge for scope in scopes.values() for judge in scope.judges}
    identities = [bench.identity(name) for name in sorted(names) if not is_control(name)]
    label = workspace.stores / str(builds.records) / LABEL
    notes = [label.read_text(encoding="utf-8").strip()] if label.exists() else []
    notes += [note for arena in arenas.values() for note in arena.notes] + kinship(bench)
    return {
        "data": {
            "records": builds.records,
            "tiers": {size: Tier.open(builds.folder(workspace, size, "tier")).digest for size in builds.tiers},
            "stores": {size: built.stores for size, built in builds.tiers.items()},
            "suites": {name: entry["stores"] for name, entry in (workspace.read("suites") or {}).items()},
        },
        "versions": _versions() | {"scorer": str(keys.SCORER)},
        "settings": bench.settings.model_dump(include=_SETTINGS) | {"seed": builds.seed},
        "models": {
            each.name: {"id": each.litellm_id, "revision": each.revision, "sampling": each.sampling()}
            for each in identities
        },
        "plans": {name: vars(scope) for name, scope in scopes.items()},
        "ceilings": [
            {"tier": tier, "approach": approach, "ceiling": ceiling}
            for (tier, _), arena in arenas.items()
            for approach, ceiling in arena.ceilings.items()
        ],
        "notes": list(dict.fromkeys(notes)),
    }


def kinship(bench: Bench) -> list[str]:
    """A warning for each judge that is of a contestant's family."""
    pairs = {(judge, each.model) for each in bench.partitions for judge in bench.scope(each).judges}
    return [
        f"The judge {judge} is of the same family as {model}, and may favour its answers."
        for judge, model in sorted(pairs)
        if not is_control(model)
        and family(bench.identity(judge).litellm_id) == family(bench.identity(model).litellm_id)
    ]


def _versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}
