"""Convert Kuzu's values to those that a model is shown.

Kuzu's Python binding counts a month as 30 days, and fails on a negative decimal close to zero. A query that returns
such a value is run a second time, with a cast that avoids the binding's mistake.
"""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from decimal import InvalidOperation
from typing import Any

from ehr_pipeline.stores.graph.guard import TOKENS
from ehr_pipeline.stores.graph.kuzu_engine import KuzuDatabase
from ehr_pipeline.stores.limits import QueryLimits
from ehr_pipeline.stores.replies import ToolResult, reply, span
from ehr_pipeline.stores.tokens import Token, names, statement, with_neighbours

_STORAGE_KEYS = ("_id", "_src", "_dst")
"""Where Kuzu keeps a node or an edge. These differ from build to build and are of no use in a query."""
_AFTER_ITEMS = names("order skip limit union")
_INTERVAL = re.compile(r"\bINTERVAL(?=$|[,)\[])")
_DECIMAL = re.compile(r"\bDECIMAL\(\d+, ?\d+\)")


@dataclass(frozen=True)
class _Item:
    """Where the expression of one item of a RETURN starts and stops in the query, and where its alias ends."""

    start: int
    stop: int
    end: int


def answer(database: KuzuDatabase, query: str, limits: QueryLimits) -> ToolResult:
    """The reply to a query that has passed the guard."""
    deadline = time.monotonic() + limits.seconds
    with database.stream(query, seconds=limits.seconds) as result:
        columns, types = result.columns, result.types
        try:
            first = reply(columns, map(_without_storage, result.rows), limits)
        except InvalidOperation:
            first = None
    has_spans = any(_INTERVAL.search(kind) for kind in types)
    if first and not has_spans:
        return first

    def run_again(text: str) -> ToolResult:
        with database.stream(text, seconds=max(0.001, deadline - time.monotonic())) as again:
            return reply(columns, (_with_exact_spans(row, types) for row in again.rows), limits)

    if first is None:
        types = [_DECIMAL.sub("DOUBLE", kind) for kind in types]
        return run_again(_with_span_texts(_with_doubles(query, result.types, limits), columns, types, limits))
    with suppress(RuntimeError):
        return run_again(_with_span_texts(query, columns, types, limits))
    return first


def _without_storage(value: Any) -> Any:
    """The value, with each node and edge in it reduced to its label and the properties that it has."""
    if isinstance(value, list):
        return [_without_storage(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "_label" in value and isinstance(value.get("_id"), dict):
        value = {key: item for key, item in value.items() if key not in _STORAGE_KEYS and item is not None}
    return {key: _without_storage(item) for key, item in value.items()}


def _with_exact_spans(row: list[Any], types: list[str]) -> list[Any]:
    """A row of the query that `_with_span_texts` wrote, as a row of the model's own query."""
    texts = iter(row[len(types) :])
    values = [
        _exact(value, next(texts)) if _INTERVAL.search(kind) else value for value, kind in zip(row, types, strict=False)
    ]
    return _without_storage(values)


def _exact(value: Any, text: Any) -> Any:
    """The value, with each interval in it taken from `text`, which has the same shape."""
    if isinstance(value, timedelta):
        return span(text)
    if isinstance(value, list):
        return [_exact(*pair) for pair in zip(value, text, strict=True)]
    if isinstance(value, dict) and len(value) == len(text):
        keys = _exact(list(value), list(text))
        return dict(zip(keys, _exact(list(value.values()), list(text.values())), strict=True))
    return value


def _with_span_texts(query: str, columns: list[str], types: list[str], limits: QueryLimits) -> str:
    """The query with a further column for each that holds intervals, in which Kuzu itself writes them."""
    for items in reversed(list(_returns(query, limits))):
        written = [query[item.start : item.stop] for item in items]
        if written[0].strip() == "*":
            starred = columns[: len(columns) - len(written) + 1]
            written[:1] = [f"`{name}`" for name in starred]
        casts = [
            f", CAST({expression} AS {_INTERVAL.sub('STRING', kind)}) AS _text_{number} "
            for number, (expression, kind) in enumerate(zip(written, types, strict=False))
            if _INTERVAL.search(kind)
        ]
        query = query[: items[-1].end] + "".join(casts) + query[items[-1].end :]
    return query


def _with_doubles(query: str, types: list[str], limits: QueryLimits) -> str:
    """The query with each decimal that it returns cast to a double."""
    for items in reversed(list(_returns(query, limits))):
        for item, kind in zip(reversed(items), reversed(types), strict=False):
            expression = query[item.start : item.stop]
            if _DECIMAL.search(kind) and expression.strip() != "*":
                cast = f"CAST({expression} AS {_DECIMAL.sub('DOUBLE', kind)}) "
                query = query[: item.start] + cast + query[item.stop :]
    return query


def _returns(query: str, limits: QueryLimits) -> Iterator[list[_Item]]:
    """The items of each RETURN. A query has several if it is a UNION."""
    items: list[list[Token]] = []
    outermost = [token for token in statement(query, TOKENS, limits)[1] if token.depth == 0]
    for before, token, after in with_neighbours(outermost):
        keyword = token.text if token.kind == "word" and not before.is_sign(".") else None
        if keyword == "return":
            items = [[]]
        elif not items or (keyword == "distinct" and before.text == "return"):
            continue
        elif keyword in _AFTER_ITEMS and items[-1] and before.text != "as" and after.kind != "edge":
            yield [_item(tokens) for tokens in items]
            items = []
        elif token.is_sign(","):
            items.append([])
        else:
            items[-1].append(token)
    if items:
        yield [_item(tokens) for tokens in items]


def _item(tokens: list[Token]) -> _Item:
    has_alias = len(tokens) > 2 and tokens[-2].kind == "word" and tokens[-2].text == "as"
    return _Item(tokens[0].start, tokens[-3 if has_alias else -1].stop, tokens[-1].stop)
