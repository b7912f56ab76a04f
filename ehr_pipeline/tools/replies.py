"""The format of all curated replies: JSON values, with lists truncated to the limits and marked when they are."""

import json
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from ehr_pipeline.stores.replies import Row, ToolResult

BYTES = 32_000
"""The most that a curated reply may take as compact JSON."""
MAX_RESULT_CHARACTERS = 100_000
"""The most that a model is shown of any server's result. Our own tools stay under it."""


def compact(value: object) -> str:
    """Serialise a value as JSON with no spaces and with ISO dates."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=_iso)


def _iso(value: object) -> str:
    if not isinstance(value, date):
        raise TypeError(f"{type(value).__name__} is not a JSON value")
    return value.isoformat()


def reply(
    facts: Row, lists: Mapping[str, Sequence[Any]], rows: int, totals: dict[str, int] | None = None
) -> ToolResult:
    """A tool's reply: the facts, and as much of each list as fits in `rows` and `BYTES`.

    `totals` gives the length of any list that was cut before it came here.
    """
    totals = {name: len(items) for name, items in lists.items()} | (totals or {})
    shown = {name: items[:rows] for name, items in lists.items()}
    while True:
        truncated = any(len(items) < totals[name] for name, items in shown.items())
        text = compact({**facts, "totals": totals, "truncated": truncated, **shown})
        if len(text.encode()) <= BYTES or not any(shown.values()):
            return json.loads(text)
        heaviest = max((name for name in shown if shown[name]), key=lambda name: len(compact(shown[name])))
        shown[heaviest] = shown[heaviest][: len(shown[heaviest]) * 9 // 10]


def page(
    facts: Row, lists: Mapping[str, Sequence[Any]], rows: int, offset: int | None, totals: dict[str, int] | None = None
) -> ToolResult:
    """A reply with each list from `offset` on. `next_offset` says where each list that goes on is to be continued."""
    start = offset or 0
    totals = {name: len(items) for name, items in lists.items()} | (totals or {})
    widest = {"next_offset": totals}  # which keeps its room
    found = reply(facts | widest, {name: items[start:] for name, items in lists.items()}, rows, totals)
    del found["next_offset"]
    rest = {name: start + len(found[name]) for name in lists if start + len(found[name]) < totals[name]}
    return found | {"truncated": bool(rest)} | ({"next_offset": rest} if rest else {})


def pick(row: Row, *names: str) -> Row:
    return {name: row[name] for name in names}


def percent(part: float, whole: float) -> float | None:
    return round(100 * part / whole, 2) if whole else None
