"""Queries that read the clock. Gold that depends on the day it is run would be wrong on the next."""

from collections.abc import Callable
from datetime import datetime, timedelta

from ehr_pipeline.stores.limits import QueryLimits
from ehr_pipeline.stores.tokens import Token, statement
from ehr_pipeline.suites.database.store.dialects import TOKENS

Replacement = Callable[[list[Token], int], tuple[str, int] | None]
"""Given the tokens and a place among them: the text to put there and how many tokens it replaces, or None."""

_WORDS = {
    "current_date": "DATE",
    "current_time": "TIME",
    "localtime": "TIME",
    "current_timestamp": "TIMESTAMP",
    "localtimestamp": "TIMESTAMP",
}
_FUNCTIONS = {
    "today": "DATE",
    "get_current_time": "TIME",
    "current_localtime": "TIME",
    "now": "TIMESTAMP",
    "timeofday": "TIMESTAMP",
    "get_current_timestamp": "TIMESTAMP",
    "current_localtimestamp": "TIMESTAMP",
    "clock_timestamp": "TIMESTAMP",
    "statement_timestamp": "TIMESTAMP",
    "transaction_timestamp": "TIMESTAMP",
}
_BUILT_IN_SCHEMAS = ("pg_catalog", "main")
_POSTGRES_DAYS = {"'yesterday'": -1, "'today'": 0, "'tomorrow'": 1}
_SQLITE_FUNCTIONS = ("date", "time", "datetime", "julianday", "unixepoch")
_TAKE_MOMENTS = (*_SQLITE_FUNCTIONS, "strftime", "timediff")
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
        is_bound = engine == "postgresql" and token.kind == "string" and _is_a_bound(tokens, place)
        if token.text == "'now'" and (is_bound or _is_read_as_moment(tokens, place)):
            return texts["TIMESTAMP"], 1
        if engine == "postgresql" and token.text in _POSTGRES_DAYS and (is_bound or _is_read_as_moment(tokens, place)):
            return f"'{now + timedelta(days=_POSTGRES_DAYS[token.text]):%Y-%m-%d}'", 1
        if engine == "sqlite" and (text := _in_sqlite_call(tokens, place, texts["TIMESTAMP"])):
            return text, 1
        if not token.is_name or before in (".", "as"):
            return None
        if token.text in _BUILT_IN_SCHEMAS and following[:1] == ["."] and (found := called(tokens, place + 2)):
            return found[0], found[1] + 2
        if token.kind == "word" and token.text in _WORDS and following[:1] != ["("]:
            return literal(_WORDS[token.text]), 1
        return called(tokens, place)

    def called(tokens: list[Token], place: int) -> tuple[str, int] | None:
        name, *following = [each.text for each in tokens[place : place + 4]] or [""]
        if following[:2] == ["(", ")"] and (kind := _FUNCTIONS.get(name) or _WORDS.get(name)):
            return literal(kind), 3
        if following[::2] == ["(", ")"] and name in _WORDS:  # with a precision
            return literal(_WORDS[name]), 4
        if following[:1] != ["("] or engine == "sqlite":
            return None
        if name == "age" and _has_one_argument(tokens[place + 1 :]):
            return f"age({literal('DATE')}, ", 2
        return (f"subtract({literal('TIMESTAMP')}, ", 2) if name == "ago" and engine == "duckdb" else None

    return replacement


def is_read_among(tokens: list[Token], engine: str) -> bool:
    """Whether a query's tokens read the clock."""
    replacement = stopped_at(datetime(2000, 1, 1), engine)
    return any(replacement(tokens, place) for place in range(len(tokens)))


def _is_read_as_moment(tokens: list[Token], place: int) -> bool:
    """Whether a text such as 'now' is taken for a moment. Elsewhere it is a value, such as an order's priority."""
    before = tokens[place - 1].text if place else ""
    following = [token.text for token in tokens[place + 1 : place + 4]]
    if before in _MOMENT_TYPES:
        return True
    if following == [":", ":", "text"]:  # ('now'::text)::date is how an older PostgreSQL stored current_date
        following = [token.text for token in tokens[place + 4 : place + 8] if not token.is_sign(")")]
    if following[:2] == [":", ":"] or following[:1] == ["as"]:
        is_cast = following[0] == ":" or _function_around(tokens, place) == "cast"
        cast_to = following[2:3] if following[0] == ":" else following[1:2]
        return is_cast and any(name in (*_MOMENT_TYPES, "time", "timetz") for name in cast_to)
    return before != "=" and _function_around(tokens, place) in _TAKE_MOMENTS


def _is_a_bound(tokens: list[Token], place: int) -> bool:
    """Whether a text ends a range, as in `admitted < 'today'`, where PostgreSQL gives it the column's type."""
    first, second = ["", "", *(token.text for token in tokens[:place])][-2:]
    return second in ("between", "and", "<") or (second == ">" and first != "<") or first + second in ("<=", ">=")


def _in_sqlite_call(tokens: list[Token], place: int, moment: str) -> str | None:
    """What replaces this token, if it is where one of SQLite's time functions takes the present for its time."""
    token, before = tokens[place], [each.text for each in tokens[max(0, place - 2) : place]]
    if token.written.lower() == '"now"':  # SQLite reads a name that no column has as a text
        return moment if before[-1:] != ["."] and _is_read_as_moment(tokens, place) else None
    if token.text in ("'subsec'", "'subsecond'") and len(before) == 2:  # a modifier that may stand in the time's place
        is_first = before[0] in _SQLITE_FUNCTIONS and before[1] == "("
        follows_format = place >= 4 and tokens[place - 4].text == "strftime"
        return f"{moment}, {token.written}" if is_first or follows_format else None
    if not token.is_sign(")"):
        return None
    opening = max(index for index in range(place) if tokens[index].depth == token.depth)
    function = tokens[opening - 1].text if opening else ""
    if opening == place - 1:
        return f"{moment})" if function in _SQLITE_FUNCTIONS else None
    return f", {moment})" if function == "strftime" and _has_one_argument(tokens[opening:]) else None


def _function_around(tokens: list[Token], place: int) -> str:
    """The function that this token is an argument of. One that only passes a value on is looked through."""
    outside = [index for index in range(place) if tokens[index].depth < tokens[place].depth]
    if len(outside) < 2:
        return ""
    name = tokens[outside[-2]].text
    return _function_around(tokens, outside[-2]) if name in ("coalesce", "ifnull") else name


def _has_one_argument(from_bracket: list[Token]) -> bool:
    opening, *rest = from_bracket
    for token in rest:
        if token.depth == opening.depth:
            break
        if token.is_sign(",") and token.depth == opening.depth + 1:
            return False
    return True
