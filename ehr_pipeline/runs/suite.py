"""A suite is data, questions and the approaches that can answer them. All suites share the rest of the harness."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ehr_pipeline.approaches.approach import Approach
from ehr_pipeline.builds.manifest import Builds
from ehr_pipeline.questions.question import Question, Solution
from ehr_pipeline.scoring.judge import CORRECTNESS, Rubric
from ehr_pipeline.settings import Settings


@dataclass(frozen=True)
class Arena:
    """A suite at one tier."""

    questions: list[Question]
    approaches: dict[str, Approach]
    solve: Callable[[Question, str], Solution | None]
    has_solution: Callable[[Question], bool]
    """Empty for a question with no reference solutions, which the reference control is then not asked."""
    close: Callable[[], None]
    notes: list[str] = field(default_factory=list)
    ceilings: dict[str, float] = field(default_factory=dict)
    """For each approach with reference solutions, the share of the questions that they answer."""


@dataclass(frozen=True)
class Suite:
    name: str
    approaches: Callable[[Settings], tuple[str, ...]]
    """No two suites have an approach of the same name."""
    with_reference: tuple[str, ...]
    curated: str | None
    """The approach whose calls are compared with a question's expected tools."""
    tiers: Callable[[Settings, Builds], list[int]]
    """Those at which it is built."""
    open: Callable[[Settings, Builds, int, Callable[[str], dict[str, Any]]], Arena]
    """The last argument reads what the ledger has seen of an outside server."""
    rubric: Rubric = CORRECTNESS
    outcome: Callable[[Question, float, str | None, list[str]], str | None] | None = None
    """Its own word for a cell, from the question, the score, the failure and the tools' results."""
