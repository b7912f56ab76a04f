"""Reading PostgreSQL's values. One that Python's types would change, or cannot hold, stays PostgreSQL's own text."""

import json
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import psycopg
from psycopg.abc import AdaptContext, Buffer
from psycopg.adapt import Loader
from psycopg.pq import Format
from psycopg.types.multirange import Multirange
from psycopg.types.range import Range

from ehr_pipeline.stores.replies import fraction, span
from ehr_pipeline.stores.sql.postgres import Connection

_MOMENTS = ("date", "time", "timetz", "timestamp", "timestamptz")
_RANGE_KINDS = ("int4", "int8", "num", "date", "ts", "tstz")
_DEEPEST_JSON = 100


def keep_exact(connection: Connection) -> None:
    """Make a connection give PostgreSQL's own text for any value that Python would change, inside arrays too."""
    adapters = connection.adapters
    adapters.register_loader("interval", _text_loader(span))
    for name in ("json", "jsonb"):
        adapters.register_loader(name, _text_loader(_json))
    ranges = [f"{kind}{shape}" for kind in _RANGE_KINDS for shape in ("range", "multirange")]
    for name in (*_MOMENTS, *ranges):
        adapters.register_loader(name, _UsualOrText)


class _UsualOrText(Loader):
    """psycopg's own value, or the text of one such as `infinity`, a date BC or a range with an open end."""

    def __init__(self, oid: int, context: AdaptContext | None = None) -> None:
        super().__init__(oid, context)
        usual = psycopg.adapters.get_loader(oid, Format.TEXT)
        assert usual
        self._usual = usual(oid, context)

    def load(self, data: Buffer) -> Any:
        try:
            value = self._usual.load(data)
        except psycopg.DataError:
            return bytes(data).decode()
        return bytes(data).decode() if _has_open_end(value) else value


def _has_open_end(value: object) -> bool:
    if isinstance(value, Multirange):
        return any(_has_open_end(part) for part in value)
    return isinstance(value, Range) and (value.lower_inf or value.upper_inf)


def _text_loader(read: Callable[[str], Any]) -> type[Loader]:
    class FromText(Loader):
        def load(self, data: Buffer) -> Any:
            return read(bytes(data).decode())

    return FromText


def _json(text: str) -> Any:
    try:
        value = json.loads(text, object_pairs_hook=_object, parse_float=lambda number: fraction(Decimal(number)))
        _check_sendable(value, _DEEPEST_JSON)
    except (ValueError, ArithmeticError, RecursionError):
        return text
    return value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError("A key is repeated, as json_object_agg allows, and a dict would keep only its last value.")
    return members


def _check_sendable(value: Any, depth: int) -> None:
    """Raise a ValueError for JSON that MCP cannot carry: too deep, or with half of a surrogate pair."""
    if depth == 0:
        raise ValueError("The value is nested too deeply.")
    if isinstance(value, str):
        value.encode()
    elif isinstance(value, dict):
        _check_sendable([*value, *value.values()], depth)
    elif isinstance(value, list):
        for item in value:
            _check_sendable(item, depth - 1)
