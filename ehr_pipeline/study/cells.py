"""Partitions and their cells, and what the ledger says of each."""

import json
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ehr_pipeline.ledger.attempts import Attempt
from ehr_pipeline.questions.question import Question

State = Literal["done", "stale", "missing", "error"]
STATES: tuple[State, ...] = ("done", "stale", "missing", "error")


class Partition(NamedTuple):
    tier: int
    model: str
    approach: str

    def __str__(self) -> str:
        return f"{self.model} × {self.approach} × {self.tier}"


@dataclass(frozen=True)
class Scope:
    """How much of a partition is planned."""

    sample: int | None
    """How many questions are drawn. None is all of them, and 0 leaves only the selected ones."""
    repeats: int
    judges: tuple[str, ...]
    selected: dict[str, int] = field(default_factory=dict)
    """The questions that runs have selected besides, each with its repeats."""


@dataclass(frozen=True)
class Cell:
    partition: Partition
    question: Question
    repeat: int
    key: str
    parts: dict[str, str]
    attempt: Attempt | None
    """The latest finished attempt with this key, or else the latest in error."""
    outdated: Attempt | None
    """Where there is no such attempt, the latest finished attempt at this question under another key."""

    @property
    def state(self) -> State:
        if self.attempt:
            return "error" if self.attempt.status == "error" else "done"
        return "stale" if self.outdated else "missing"

    @property
    def why(self) -> str | None:
        """Why it is stale, in error or failed."""
        if self.attempt:
            return self.attempt.detail
        if not self.outdated:
            return None
        before = json.loads(self.outdated.parts)
        return f"{' and '.join(name for name, part in self.parts.items() if before.get(name) != part)} changed"
