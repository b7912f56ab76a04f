"""Stored conversations: the workflow's LangGraph checkpoints, in one SQLite file of the workspace."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from ehr_pipeline.assistant.safety.verdict import Verdict
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.folder import Workspace

if TYPE_CHECKING:
    from langgraph.checkpoint.sqlite import SqliteSaver

_NOT_KEPT = Verdict().unchecked("this answer", "An earlier release gave it, and did not keep its verdict.")


@dataclass(frozen=True)
class Answer:
    """The parts of a turn that a user may see."""

    text: str
    verdict: Verdict
    sources: list[dict[str, str]] = field(default_factory=list)
    trace: list[str] = field(default_factory=list)
    patient: str | None = None
    cited: list[str] = field(default_factory=list)
    """The ids of the records and documents that the text cites."""
    checked_for: str = ""
    """A sentence that says whose record the gate read."""

    @classmethod
    def of(cls, turn: dict[str, Any]) -> Self:
        """Build the answer from one of the assistant's entries in a thread's history."""
        verdict = Verdict.from_json(turn["verdict"]) if "verdict" in turn else _NOT_KEPT
        kept = {name: turn[name] for name in ("sources", "trace", "patient", "cited", "checked_for") if name in turn}
        return cls(turn["text"], verdict, **kept)


@dataclass(frozen=True)
class Thread:
    name: str
    patient: str | None
    changed: str
    """When the thread was last written to, as an ISO time in UTC."""
    turns: list[tuple[str, Answer | None]]
    """Each message, with its answer if it got one."""


@dataclass(frozen=True)
class Threads:
    workspace: Workspace

    @property
    def path(self) -> Path:
        return self.workspace.home / "threads" / "threads.sqlite"

    def names(self) -> list[str]:
        """The names of the threads, the latest first."""
        if not self.path.exists():
            return []
        with self._saver() as saver, saver.cursor(transaction=False) as cursor:
            query = "SELECT thread_id FROM checkpoints GROUP BY thread_id ORDER BY max(checkpoint_id) DESC"
            return [name for (name,) in cursor.execute(query)]

    def read(self, name: str) -> Thread | None:
        if not self.path.exists():
            return None
        with self._saver() as saver:
            checkpoint = saver.get({"configurable": {"thread_id": name}})
        if checkpoint is None:
            return None
        state = checkpoint["channel_values"]
        turns: list[tuple[str, Answer | None]] = []
        for turn in state.get("history", []):
            if turn["role"] == "clinician":
                turns.append((turn["text"], None))
            else:
                turns[-1] = (turns[-1][0], Answer.of(turn))
        return Thread(name, state.get("patient"), checkpoint["ts"], turns)

    @contextmanager
    def _saver(self) -> Iterator["SqliteSaver"]:
        from langgraph.checkpoint.sqlite import SqliteSaver

        try:
            with closing(sqlite3.connect(self.path, timeout=30)) as connection:
                yield SqliteSaver(connection)
        except sqlite3.DatabaseError as error:
            raise EhrError(f"The conversations in {self.path} cannot be read ({error}). Move that file away.") from None
