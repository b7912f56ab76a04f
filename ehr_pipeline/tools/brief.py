"""A curated reply as a model is shown it: the same facts in far fewer tokens.

A list of rows becomes a table whose keys are given once. Fields that are null, or that the rest of their row implies,
are left out. So are the ids of records, which no tool takes: they are kept beside the transcript, as the evidence that
the model was shown.
"""

import json
import re
from typing import Any

from ehr_pipeline.records.record_ids import PREFIXES
from ehr_pipeline.tools.replies import Row, compact

_RECORD_ID = re.compile(rf"({'|'.join(PREFIXES.values())})-[0-9a-f]{{16}}")
_ID_LISTS = ("ids", "record_ids", "patient_ids")
_ONLY_IF_ANY = ("totals", "truncated", "matched", "findings_left_out", "reasons")
_TIME = re.compile(r"(\d{4}-\d\d-\d\d)(?:T00:00:00|(T\d\d:\d\d):00)")
_TABLE = {"in_every_row", "columns", "rows"}


def brief(reply: Row) -> tuple[str, list[str]]:
    """The reply as short JSON text, and the ids that the text leaves out."""
    ids: list[str] = []
    if "totals" in reply and (samples := reply["totals"].keys() & set(_ID_LISTS)):
        totals = {name: total for name, total in reply["totals"].items() if name not in samples}
        rest = {name: at for name, at in reply.get("next_offset", {}).items() if name not in samples}
        reply = reply | {"totals": totals, "truncated": bool(rest), "next_offset": rest or None}
    return compact(_shortened(reply, ids)), ids


def expanded(text: str) -> Row:
    """Read a tool's text, with each of `brief`'s tables as rows again. A missing field reads as implied, or None."""
    return json.loads(text, object_hook=_expanded)


def _shortened(value: Any, ids: list[str]) -> Any:
    if isinstance(value, list):
        items = [_shortened(item, ids) for item in value]
        return _table(items) if len(items) > 1 and all(isinstance(item, dict) for item in items) else items
    if isinstance(value, dict):
        kept = {}
        for name, field in value.items():
            if name in _ID_LISTS and isinstance(field, list):
                ids += field
            elif name in ("id", "example_id") and _RECORD_ID.fullmatch(str(field)):
                ids.append(field)
            elif not _says_nothing_new(name, value):
                kept[name] = _shortened(field, ids)
        return kept
    if isinstance(value, str) and (time := _TIME.fullmatch(value)):
        return time[1] + (time[2] or "")
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e15 else value


def _says_nothing_new(name: str, row: Row) -> bool:
    return not row[name] if name in _ONLY_IF_ANY else row[name] in (None, _implied(name, row))


def _implied(name: str, row: Row) -> Any:
    """The value that a row's other fields give one of its fields, if any."""
    match name, row:
        case "code", {"code_system": "text", "description": str(description)}:
            return " ".join(description.lower().split())
        case "active", {"status": "active" | "ended" as status}:
            return status == "active"
        case "last_start", {"records": 1, "first_start": start}:
            return start
    return None


def _table(rows: list[Row]) -> Row:
    names = dict.fromkeys(name for row in rows for name in row)
    same = {name: rows[0][name] for name in names if all(name in row and row[name] == rows[0][name] for row in rows)}
    columns = [name for name in names if name not in same]
    table = {"columns": columns, "rows": [[row.get(name) for name in columns] for row in rows]}
    return {"in_every_row": same} | table if same else table


class _Fields(dict[str, Any]):
    def __missing__(self, name: str) -> Any:
        return _implied(name, self)


def _expanded(fields: Row) -> Any:
    if not _TABLE >= fields.keys() >= {"columns", "rows"}:
        return _Fields(fields)
    same, columns = fields.get("in_every_row", {}), fields["columns"]
    rows = ({name: cell for name, cell in zip(columns, row, strict=True) if cell is not None} for row in fields["rows"])
    return [_Fields(same | row) for row in rows]
