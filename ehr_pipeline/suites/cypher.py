"""What follows when a check that only Cypher needs has failed: Cypher is stopped, and every other approach goes on."""

from dataclasses import replace
from typing import NoReturn

from ehr_pipeline.approaches.approach import ToolApproach
from ehr_pipeline.builds.manifest import Built
from ehr_pipeline.builds.step import CYPHER_PROBLEM
from ehr_pipeline.workspace.errors import ApproachStoppedError

_STOPPED = "A check that only Cypher needs has failed, so Cypher is not asked."


def if_checked(approach: ToolApproach, built: Built) -> ToolApproach:
    """Return the approach, which refuses to open if its check has failed. Its finished cells keep their keys."""

    def connect() -> NoReturn:
        raise ApproachStoppedError(f"{_STOPPED} {built.facts[CYPHER_PROBLEM]} Name the others with --approach.")

    has_failed = CYPHER_PROBLEM in built.facts
    return replace(approach, tools=replace(approach.tools, connect=connect)) if has_failed else approach


def notes(built: Built) -> list[str]:
    """A report shows these, so they leave out the problem, which may quote a record."""
    return [f"{_STOPPED} `ehr verify` says why."] if CYPHER_PROBLEM in built.facts else []
