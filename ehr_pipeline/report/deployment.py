"""The command that serves the choice as it was measured."""

import shlex
from dataclasses import dataclass
from typing import Any

from ehr_pipeline.report.choice import Choice
from ehr_pipeline.report.decision import SHIP


@dataclass(frozen=True)
class Deployment:
    model: str
    approach: str
    is_winner: bool
    """Whether it is the choice. Otherwise it is only close to being chosen."""
    command: str


def of(choice: Choice | None, manifest: dict[str, Any]) -> list[Deployment]:
    """How to deploy the choice or its favourite or, where there is neither, each of the close ones.

    There is nothing for an export, which has no workspace to serve from. The client of an exam needs only the tools.
    """
    if choice is None:
        return []
    found = []
    for leader in [choice.favourite] if choice.favourite else choice.close:
        model, approach = leader.model, leader.approach
        about = manifest.get("approaches", {}).get(approach, {})
        if model in manifest.get("examinees", []):
            words = ["mcp", approach, "--port", "8000"] if about.get("is_served") else []
        elif approach == model:
            words = ["serve", "--model", model] if about else []
        else:
            words = ["serve", "--model", model, "--approach", approach] if "role" in about else []
        if words and leader.measures:
            found.append(Deployment(model, approach, choice.decision.decision == SHIP, shlex.join(["ehr", *words])))
    return found
