"""Queries that read the clock. Gold that depends on the day it is run would be wrong on the next."""

import re
from collections.abc import Callable
from datetime import datetime

from ehr_pipeline.stores.database.dialects import TOKENS
from ehr_pipeline.stores.limits import QueryLimits
from ehr_pipeline.stores.tokens import Token, statement

Replacement = Callable[[list[Token], int], tuple[str, int] | None]
"""Given the tokens and a place among them: the text to put there and how many tokens it replaces, or None."""

_WORDS = {
    "current_date": "DATE",
    "current_time": "TIME",
    "localtime": "TIME",
    "current_timestamp": "TIMESTAMP",
    "localtimestamp": "TIMESTAMP",
}
_FUNCTIONS = re.compile(r"now|get_current_timestamp|(?:clock|statement|transaction)_timestamp")
_SQLITE_FUNCTIONS = ("date", "time", "datetime", "julianday", "unixepoch")
_TAKE_MOMENTS = (*_SQLITE_FUNCTIONS, "strftime", "timediff", "cast")
_MOMENT_TYPES = ("date", "timestamp", "timestamptz")


def rewritten(text: str, engine: str, limits: QueryLimits, replacement: Replacement) -> str:
    """The one statement in `text`, with the replacements made. Raises RefusalError if it cannot be read."""
    query, tokens = statement(text, TOKENS[engine], limits)
    pieces, position, place = [], 0, 0
    while place < len(tokens):
        new, count = replacement(tokens, place) or (None, 1)
        if new is not None:
            pieces += [query[position : tokens[place].start], new]
            position = tokens[place + count - 1].stop
        place += count
    return "".join([*pieces, query[position:]])


def stopped_at(now: datetime, engine: str) -> Replacement:
    """A replacement that puts this moment in place of each reading of the clock."""
    texts = {"DATE": f"'{now:%Y-%m-%d}'", "TIME": f"'{now:%H:%M:%S}'", "TIMESTAMP": f"'{now:%Y-%m-%d %H:%M:%S}'"}

    def literal(kind: str) -> str:
        return texts[kind] if engine == "sqlite" else f"CAST({texts[kind]} AS {kind})"

    def replacement(tokens: list[Token], place: int) -> tuple[str, int] | None:
        token, following = tokens[place], [each.text for each in tokens[place + 1 : place + 3]]
        before = tokens[place - 1].text if place else ""
        is_bare_call = following == ["(", ")"]
        if token.text == "'now'":  # which elsewhere is a value, such as an order's priority
            is_typed = before in _MOMENT_TYPES or following == [":", ":"]
            return (texts["TIMESTAMP"], 1) if is_typed or _function_around(tokens, place) in _TAKE_MOMENTS else None
        if token.kind != "word" or before in (".", "as"):
            return None
        if token.text in _WORDS:
            return literal(_WORDS[token.text]), 3 if is_bare_call else 1
        if is_bare_call and engine == "sqlite" and token.text in _SQLITE_FUNCTIONS:
            return f"{token.text}({texts['TIMESTAMP']})", 3
        if is_bare_call and (token.text == "today" or _FUNCTIONS.fullmatch(token.text)):
            return literal("DATE" if token.text == "today" else "TIMESTAMP"), 3
        if token.text == "age" and following[:1] == ["("] and _has_one_argument(tokens[place + 1 :]):
            return f"age({literal('DATE')}, ", 2
        return None

    return replacement


def is_read_by(text: str, engine: str, limits: QueryLimits) -> bool:
    """Whether a query reads the clock."""
    _, tokens = statement(text, TOKENS[engine], limits)
    replacement = stopped_at(datetime(2000, 1, 1), engine)
    return any(replacement(tokens, place) for place in range(len(tokens)))


def _function_around(tokens: list[Token], place: int) -> str:
    """The word before the bracket that this token lies in."""
    outside = [token.text for token in tokens[:place] if token.depth < tokens[place].depth]
    return outside[-2] if len(outside) > 1 else ""


def _has_one_argument(from_bracket: list[Token]) -> bool:
    opening, *rest = from_bracket
    for token in rest:
        if token.depth == opening.depth:
            break
        if token.is_sign(",") and token.depth == opening.depth + 1:
            return False
    return True
