"""Cells that stay done when the terminology changes, because their model would be shown exactly what it was."""

import json
from functools import cache
from typing import Protocol, runtime_checkable

from ehr_pipeline.approaches.approach import Approach
from ehr_pipeline.ledger.attempts import Attempt, Ledger
from ehr_pipeline.models.reply import Message
from ehr_pipeline.workspace import keys
from ehr_pipeline.workspace.errors import EhrError


@runtime_checkable
class Replayable(Protocol):
    def shows_the_same(self, messages: list[Message]) -> bool:
        """Whether all that the approach showed in a finished cell's messages is what it would show now."""


class Replays:
    """Replays attempts, with no model. The outcomes are stored only by `save`, so reading writes nothing."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._stored = cache(ledger.replays)
        self._unsaved: dict[tuple[int, str], bool] = {}

    def unchanged(self, approach: Approach, parts: keys.Parts, finished: list[Attempt]) -> list[Attempt]:
        """The attempts whose key differs only in what the model is shown, and which would be shown the same."""
        shown = parts.get(keys.SHOWN_PART)
        if not (finished and shown and isinstance(approach, Replayable)):
            return []
        alike = (each for each in finished if json.loads(each.parts) | {keys.SHOWN_PART: shown} == parts)
        return [each for each in alike if self._is_same(approach, each, shown)]

    def _is_same(self, approach: Replayable, attempt: Attempt, shown: str) -> bool:
        known = self._stored(shown)
        if attempt.id not in known:
            [(_, transcript)] = self._ledger.transcripts_or_none([attempt.id])
            try:
                is_same = transcript is not None and approach.shows_the_same(transcript["messages"])
            except EhrError:  # a damaged store, which a run builds again before it pays for anything
                return False
            known[attempt.id] = self._unsaved[attempt.id, shown] = is_same
        return known[attempt.id]

    def save(self) -> None:
        unsaved, self._unsaved = self._unsaved, {}
        self._ledger.add_replays(dict(unsaved))
