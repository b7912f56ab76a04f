"""Stored conversations, in one SQLite file of the workspace. Entries are only ever appended."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from ehr_pipeline.assistant.safety.orders import Order
from ehr_pipeline.assistant.safety.patient import Fact
from ehr_pipeline.assistant.safety.verdict import Verdict
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.folder import Workspace

Entry = dict[str, Any]
"""A message (the role `clinician`), an answer (`assistant`), or the clinician's edit of the facts (`correction`)."""

_NOT_KEPT = Verdict().unchecked("this answer", "An earlier release gave it, and did not keep its verdict.")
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

    @classmethod
    def of(cls, entry: Entry) -> Self:
        verdict = Verdict.from_json(entry["verdict"]) if "verdict" in entry else _NOT_KEPT
        kept = {name: entry[name] for name in ("sources", "trace", "patient", "cited", "checked_for") if name in entry}
        orders, told = (
            [Order(**each) for each in entry.get("orders", ())],
            [Fact(**each) for each in entry.get("told", ())],
        )
        return cls(entry["text"], verdict, orders=orders, told=told, **kept)

    @property
    def cited_sources(self) -> list[tuple[int, dict[str, str]]]:
        """The sources that the text cites, by number or by id, with their numbers."""
        return [
            (n, each) for n, each in enumerate(self.sources, 1) if each["kind"] == "record" or f"[{n}]" in self.text
        ]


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
        if not self.path.exists():
            return []
        with self._connected() as db:
            found = db.execute("SELECT thread FROM entries GROUP BY thread ORDER BY max(written) DESC").fetchall()
            if _has_checkpoints(db):
                found += db.execute("SELECT thread_id FROM checkpoints GROUP BY 1 ORDER BY max(checkpoint_id) DESC")
        return list(dict.fromkeys(name for (name,) in found))

    def read(self, name: str) -> Thread:
        """The thread of this name, which has no history if nothing was sent to it."""
        if not self.path.exists():
            return Thread(name)
        with self._connected() as db:
            rows = db.execute("SELECT entry, written FROM entries WHERE thread = ? ORDER BY place", [name]).fetchall()
            if rows:
                return Thread(name, [json.loads(entry) for entry, _ in rows], rows[-1][1])
            return _of_an_earlier_release(db, name)

    def append(self, thread: Thread, entry: Entry) -> bool:
        """Add an entry to a thread as it was read. Return False, and add nothing, if it has grown since."""
        self.workspace.folder("threads")
        now = datetime.now(UTC).isoformat()
        rows = [(thread.name, place, now, json.dumps(each)) for place, each in enumerate([*thread.history, entry])]
        with self._connected() as db, db:
            db.executemany("INSERT OR IGNORE INTO entries VALUES (?, ?, ?, ?)", rows[:-1])  # an earlier release's
            return db.execute("INSERT OR IGNORE INTO entries VALUES (?, ?, ?, ?)", rows[-1]).rowcount == 1

    def correct(self, name: str, remove: Fact | None = None, add: Fact | None = None) -> None:
        """Take a fact off the thread's list, or put one on it."""
        is_saved = False
        while not is_saved:
            thread = self.read(name)
            facts = [asdict(each) for each in dict.fromkeys([*thread.facts, add]) if each and each != remove]
            is_saved = self.append(thread, {"role": "correction", "facts": facts, "removed": remove and asdict(remove)})

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=30)) as db:
                db.execute(_TABLE)
                yield db
        except sqlite3.DatabaseError as error:
            raise EhrError(f"The conversations in {self.path} cannot be used ({error}). Move that file away.") from None


def _has_checkpoints(db: sqlite3.Connection) -> bool:
    return db.execute("SELECT 1 FROM sqlite_master WHERE name = 'checkpoints'").fetchone() is not None


def _of_an_earlier_release(db: sqlite3.Connection, name: str) -> Thread:
    """Read a thread that was kept as LangGraph's checkpoints."""
    if not _has_checkpoints(db):
        return Thread(name)
    from langgraph.checkpoint.sqlite import SqliteSaver

    if (checkpoint := SqliteSaver(db).get({"configurable": {"thread_id": name}})) is None:
        return Thread(name)
    state = checkpoint["channel_values"]
    return Thread(
        name, [{"patient": state.get("patient")} | each for each in state.get("history", [])], checkpoint["ts"]
    )
