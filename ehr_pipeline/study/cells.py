"""Partitions and their cells, and what the ledger says of each."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ehr_pipeline.ledger.attempts import Attempt
from ehr_pipeline.questions.question import Question

State = Literal["done", "stale", "missing", "error"]
STATES: tuple[State, ...] = ("done", "stale", "missing", "error")


class Partition(NamedTuple):
    """The cells of one model through one approach at one tier. Dagster runs one partition at a time."""

    tier: int
    model: str
    approach: str

    def __str__(self) -> str:
        return f"{self.model} × {self.approach} × {self.tier}"


@dataclass(frozen=True)
class Scope:
    """How much of a partition is planned."""

    repeats: Mapping[str, int] = field(default_factory=dict)
    """How often each question is asked, by its id."""
    judges: tuple[str, ...] = ()

    def __or__(self, other: "Scope") -> "Scope":
        most = {name: max(count, self.repeats.get(name, 0)) for name, count in other.repeats.items()}
        return Scope({**self.repeats, **most}, tuple(dict.fromkeys(self.judges + other.judges)))


class Cell(NamedTuple):
    """One answer that is planned or was given: a question, asked once in one partition."""

    partition: Partition
    question: Question
    repeat: int
    key: str
    parts: dict[str, str]
    attempt: Attempt | None = None
    """The attempt that counts, or else the latest in error."""
    outdated: Attempt | None = None
    """Where no attempt counts, the latest finished one at this question."""
    changed: str | None = None
    """What has changed since that attempt."""

    @property
    def state(self) -> State:
        if self.attempt:
            return "error" if self.attempt.status == "error" else "done"
        return "stale" if self.outdated else "missing"

    @property
    def why(self) -> str | None:
        """Why it is stale, in error or failed."""
        return self.attempt.detail if self.attempt else self.changed and f"{self.changed} changed"
