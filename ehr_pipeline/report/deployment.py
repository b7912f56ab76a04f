"""The settings that deploy the choice as it was measured."""

import json
import shlex
from dataclasses import dataclass
from typing import Any

from ehr_pipeline.report.choice import Choice
from ehr_pipeline.report.decision import SHIP
from ehr_pipeline.study.scores import NO_TIER, Scoresheet

_PORT = 8000
_LIMITS = ("max_turns", "max_rows", "query_time_limit")


@dataclass(frozen=True)
class Deployment:
    model: str
    approach: str
    is_winner: bool
    """Whether it is the choice. Otherwise it is only close to being chosen."""
    command: str | None
    """The command that serves the approach's tools, or None if it has none of ours."""
    settings: str
    """The settings that it was measured with, as JSON."""


def of(choice: Choice | None, sheet: Scoresheet, manifest: dict[str, Any]) -> list[Deployment]:
    """How to deploy the choice or its favourite or, where there is neither, each of the close ones.

    There is nothing for an export, which does not say what its cells were run with, or for an agent, which is deployed
    as it is.
    """
    if choice is None:
        return []
    found = []
    for leader in [choice.favourite] if choice.favourite else choice.close:
        about = manifest.get("approaches", {}).get(leader.approach)
        if not about or not leader.measures or leader.approach == leader.model:
            continue
        model, used = manifest["models"].get(leader.model, {}), manifest["settings"]
        settings = {"model": model.get("id"), "sampling": model.get("sampling"), "system_prompt": about.get("role")}
        settings |= {name: used[name] for name in (_LIMITS if about["has_tools"] else ["context_tokens"])}
        if leader.model in manifest.get("examinees", []):  # an exam sets no limit to the turns
            settings.pop("max_turns", None)
        command = None
        if about.get("is_served"):
            tier = max(sheet.planned.filter(model=leader.model, approach=leader.approach)["tier"])
            of_tier = [] if tier == NO_TIER else ["--tier", str(tier)]
            served = about.get("deployed_as", leader.approach)
            command = shlex.join(["ehr", "mcp", served, *of_tier, "--port", str(_PORT)])
            settings["mcpServers"] = {served: {"type": "http", "url": f"http://127.0.0.1:{_PORT}/mcp"}}
        given = json.dumps({name: value for name, value in settings.items() if value is not None}, indent=1)
        found.append(Deployment(leader.model, leader.approach, choice.decision.decision == SHIP, command, given))
    return found
