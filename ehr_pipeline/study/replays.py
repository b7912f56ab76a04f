"""Cells that stay done when the terminology changes, because their model would be shown exactly what it was."""

import json
from collections import defaultdict
from typing import Protocol, runtime_checkable

from ehr_pipeline.approaches.approach import Approach
from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.ledger.attempts import Attempt, Ledger
from ehr_pipeline.models.reply import Message
from ehr_pipeline.questions.question import Question
from ehr_pipeline.study.cells import Partition
from ehr_pipeline.workspace import keys
from ehr_pipeline.workspace.errors import EhrError


@runtime_checkable
class Replayable(Protocol):
    def shows_the_same(self, ask: Ask, messages: list[Message]) -> bool:
        """Whether all that the approach showed in a finished cell's messages is what it would show now."""


class Replays:
    """Replays one partition's attempts, with no model. The ledger keeps the outcomes, so each is replayed once."""

    def __init__(self, ledger: Ledger, partition: Partition, approach: Approach, attempts: list[Attempt]) -> None:
        self._ledger, self._name = ledger, f"replays {partition}"
        self._approach = approach if isinstance(approach, Replayable) else None
        self._finished: dict[tuple[str, int], list[Attempt]] = defaultdict(list)
        for attempt in attempts:
            if attempt.status != "error":
                self._finished[attempt.question_id, attempt.repeat].append(attempt)
        self._known: dict[str, bool] = ledger.seen(self._name) if self._approach and attempts else {}
        self._used: dict[str, bool] = {}

    def still_good(self, question: Question, repeat: int, parts: keys.Parts) -> Attempt | None:
        """The latest attempt whose key differs only in what the model is shown, and which would be shown the same."""
        if keys.SHOWN_PART not in parts:
            return None
        for attempt in reversed(self._finished[question.id, repeat]):
            shown = parts[keys.SHOWN_PART]
            if json.loads(attempt.parts) | {keys.SHOWN_PART: shown} == parts and self._holds(attempt, question, shown):
                return attempt
        return None

    def remember(self) -> None:
        if not self._used.keys() <= self._known.keys():
            self._ledger.set_seen(self._name, self._used)

    def _holds(self, attempt: Attempt, question: Question, shown: str) -> bool:
        name = f"{attempt.id} {shown}"
        if name in self._known:
            self._used[name] = self._known[name]
            return self._known[name]
        [(_, transcript)] = self._ledger.transcripts_or_none([attempt.id])
        if self._approach is None or transcript is None:
            return False
        try:
            self._used[name] = self._approach.shows_the_same(Ask.of(question), transcript["messages"])
        except EhrError:  # a damaged store, which a run builds again before it pays for anything
            return False
        return self._used[name]
