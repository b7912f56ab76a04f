"""Formats 1 and 2 kept conversations as LangGraph's checkpoints. They become entries, and are left as they were."""

import json
import sqlite3
from typing import Any

_NOT_KEPT = {
    "kind": "unchecked",
    "severity": "unknown",
    "substances": ["this answer"],
    "rationale": "An earlier release gave it, and did not keep its verdict.",
    "layer": "gate",
    "source": "this answer",
    "standing": "proposed",
}
_TO_CONVERT = "SELECT DISTINCT thread_id FROM checkpoints WHERE thread_id NOT IN (SELECT thread FROM entries)"


def to_entries(db: sqlite3.Connection) -> None:
    """Convert each thread that has no entries yet. Two processes may do so at once."""
    if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'checkpoints'").fetchone():
        return
    for (name,) in db.execute(_TO_CONVERT).fetchall():
        from langgraph.checkpoint.sqlite import SqliteSaver

        [last] = SqliteSaver(db).list({"configurable": {"thread_id": name}}, limit=1)
        state, written = last.checkpoint["channel_values"], last.checkpoint["ts"]
        entries = [_entry({"patient": state.get("patient")} | turn) for turn in state.get("history", [])]
        rows = [(name, place, written, json.dumps(entry)) for place, entry in enumerate(entries)]
        with db:
            db.executemany("INSERT OR IGNORE INTO entries VALUES (?, ?, ?, ?)", rows)


def _entry(turn: dict[str, Any]) -> dict[str, Any]:
    """Format 1 kept no verdict, and format 2 called the standing `named` "avoided"."""
    if turn["role"] == "assistant":
        for flag in turn.setdefault("verdict", {"flags": [_NOT_KEPT]})["flags"]:
            if flag["standing"] == "avoided":
                flag["standing"] = "named"
    return turn
