"""Stored conversations, in one SQLite file of the workspace. Entries are only ever appended."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from ehr_pipeline.assistant.safety.orders import Order
from ehr_pipeline.assistant.safety.patient import Fact
from ehr_pipeline.assistant.safety.verdict import Verdict
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.folder import Workspace
from ehr_pipeline.workspace.migrations import checkpoints

Entry = dict[str, Any]
"""A message (the role `clinician`), an answer (`assistant`), or the clinician's edit of the facts (`correction`)."""

_TABLE = """
    CREATE TABLE IF NOT EXISTS entries (
        thread TEXT, place INTEGER, written TEXT, entry TEXT, PRIMARY KEY (thread, place)
    )"""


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
    orders: list[Order] = field(default_factory=list)
    told: list[Fact] = field(default_factory=list)
    """The facts from the conversation that the answer was checked against."""

    @staticmethod
    def of(entry: Entry) -> "Answer":
        return _ANSWER.validate_python(entry)

    @property
    def cited_sources(self) -> list[tuple[int, dict[str, str]]]:
        """The sources that the text cites, by number or by id, with their numbers."""
        return [
            (n, each) for n, each in enumerate(self.sources, 1) if each["kind"] == "record" or f"[{n}]" in self.text
        ]


_ANSWER = TypeAdapter(Answer)


@dataclass(frozen=True)
class Thread:
    name: str
    history: list[Entry] = field(default_factory=list)
    changed: str = ""
    """When the thread was last written to, as an ISO time in UTC."""

    @property
    def patient(self) -> str | None:
        return next((each["patient"] for each in reversed(self.history) if each.get("patient")), None)

    @property
    def facts(self) -> list[Fact]:
        """What has been told or started so far, as the last answer or correction left it."""
        return next(
            ([Fact(**fact) for fact in each["facts"]] for each in reversed(self.history) if "facts" in each), []
        )

    @property
    def may_hold_facts(self) -> bool:
        """Whether it has facts, or a message whose facts have not been noted yet."""
        return bool(self.history) and self.history[-1].get("facts") != []

    @property
    def turns(self) -> list[tuple[str, Answer | None]]:
        """Each message with its answer. Messages that were sent in a row share the answer of the last."""
        turns: list[tuple[str, Answer | None]] = []
        for entry in self.history:
            if entry["role"] == "clinician":
                turns.append((entry["text"], None))
            elif entry["role"] == "assistant":
                turns[-1] = (turns[-1][0], Answer.of(entry))
        return turns

    @property
    def waiting(self) -> list[str]:
        """The messages since the last answer."""
        last = max((at for at, each in enumerate(self.history) if each["role"] == "assistant"), default=-1)
        return [each["text"] for each in self.history[last + 1 :] if each["role"] == "clinician"]


@dataclass(frozen=True)
class Threads:
    workspace: Workspace

    @property
    def path(self) -> Path:
        return self.workspace.home / "threads" / "threads.sqlite"

    def names(self) -> list[str]:
        """The names of the threads, the latest first."""
        return [name for (name,) in self._select("SELECT thread FROM entries GROUP BY 1 ORDER BY max(written) DESC")]

    def read(self, name: str) -> Thread:
        """The thread of this name, which has no history if nothing was sent to it."""
        rows = self._select("SELECT entry, written FROM entries WHERE thread = ? ORDER BY place", name)
        return Thread(name, [json.loads(entry) for entry, _ in rows], rows[-1][1] if rows else "")

    def append(self, thread: Thread, entry: Entry) -> bool:
        """Add an entry to a thread as it was read. Return False, and add nothing, if it has grown since."""
        self.workspace.folder("threads")
        row = (thread.name, len(thread.history), datetime.now(UTC).isoformat(), json.dumps(entry))
        with self._connected() as db, db:
            return db.execute("INSERT OR IGNORE INTO entries VALUES (?, ?, ?, ?)", row).rowcount == 1

    def correct(self, name: str, remove: Fact | None = None, add: Fact | None = None) -> None:
        """Take a fact off the thread's list, or put one on it."""
        is_saved = False
        while not is_saved:
            thread = self.read(name)
            facts = [asdict(each) for each in dict.fromkeys([*thread.facts, add]) if each and each != remove]
            is_saved = self.append(thread, {"role": "correction", "facts": facts, "removed": remove and asdict(remove)})

    def _select(self, query: str, *parameters: str) -> list[Any]:
        if not self.path.exists():
            return []
        with self._connected() as db:
            return db.execute(query, parameters).fetchall()

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=30)) as db:
                db.execute(_TABLE)
                checkpoints.to_entries(db)
                yield db
        except sqlite3.DatabaseError as error:
            raise EhrError(f"The conversations in {self.path} cannot be used ({error}). Move that file away.") from None
