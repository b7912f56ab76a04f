"""An engine's rows as the JSON that a model reads, the same for both engines."""

import json
import math
import re
from collections.abc import Iterable, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

from ehr_pipeline.stores.limits import QueryLimits
from ehr_pipeline.workspace.errors import RefusalError

Row = dict[str, Any]
ToolResult = dict[str, Any]

_ERROR_CHARS = 600
_DAYS_AND_TIME = re.compile(r"(?:(\d{1,8}) days? ?)?(?:(\d{1,9}):(\d\d):(\d\d(?:\.\d+)?))?")


def plain(value: Any) -> Any:
    """Convert an engine's value to one that strict JSON can hold."""
    match value:
        case None | bool() | int() | str():
            return value
        case float():
            return value if math.isfinite(value) else str(value)
        case Decimal():
            whole = value.is_finite() and value.adjusted() < 40 and value == value.to_integral_value()
            return int(value) if whole else fraction(value)
        case date() | time():
            return value.isoformat()
        case timedelta():
            return str(value).removesuffix(", 0:00:00")
        case bytes():
            return value.hex()
        case list() | tuple():
            return [plain(item) for item in value]
        case dict():
            return {str(key): plain(item) for key, item in value.items()}
    return str(value)


def fraction(value: Decimal) -> float | str:
    """The nearest float, or the digits as text where a float would lose whole units, or the number altogether."""
    nearest = float(value)
    if not value.is_finite():
        return str(nearest)
    if Decimal(repr(nearest)) == value or 1e-300 < abs(nearest) < 1e15:
        return nearest
    return str(value)


def span(text: str) -> timedelta | str:
    """Parse an interval from an engine's text. It stays text if it has months, which vary in length, or a minus."""
    if text == "-1 days":
        return timedelta(days=-1)
    found = _DAYS_AND_TIME.fullmatch(text)
    if not found:
        return text
    days, hours, minutes, seconds = (float(part or 0) for part in found.groups())
    return timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)


def reply(columns: Sequence[str], rows: Iterable[Sequence[Any]], limits: QueryLimits) -> ToolResult:
    """A query's reply, with as many rows as the limits allow and a note if there were more."""
    kept: list[Any] = []
    room = limits.reply_bytes
    note = None
    for row in rows:
        if len(kept) == limits.rows:
            note = f"Cut to the first {limits.rows} rows; there are more. Aggregate or filter to cover them all."
            break
        values = plain(row)
        room -= len(json.dumps(values)) + 2
        if room < 0:
            note = (
                f"Cut to the first {len(kept)} rows, since the next would pass the limit of {limits.reply_bytes:,} "
                "bytes. Return fewer or smaller values."
            )
            break
        kept.append(values)
    result = {"columns": list(columns), "rows": kept, "row_count": len(kept), "truncated": note is not None}
    return result | {"note": note} if note else result


def rejected(engine: str, message: str) -> RefusalError:
    """Return a refusal with the engine's error message, truncated since it may quote a value of any size."""
    message = message.strip()
    cut = "…" if len(message) > _ERROR_CHARS else ""
    return RefusalError(f"{engine} could not run the query: {message[:_ERROR_CHARS]}{cut}")
