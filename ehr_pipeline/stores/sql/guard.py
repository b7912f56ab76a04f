"""Which SQL a model may run, in any dialect.

The real guard is the engine, which lets the query read one tier and nothing else. This check keeps a query from the few
functions and tables that the engine cannot deny it, and says clearly why a write is refused. It finds each doubtful
name among the tokens, and asks sqlglot what part that name plays. So a query that sqlglot cannot parse still runs, and
a call that sqlglot overlooks is still refused.
"""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ehr_pipeline.stores.limits import QueryLimits
from ehr_pipeline.stores.tokens import Token, names, statement, with_neighbours
from ehr_pipeline.workspace.errors import RefusalError

if TYPE_CHECKING:
    from sqlglot import exp

_OPENINGS = names("select with values table (")
_WRITE_WORDS = names("insert update delete merge into")
_MOST_NODES = 20_000
"""Ends a parse that keeps backtracking."""


@dataclass(frozen=True)
class Dialect:
    """What the guard must know of one engine. All names are in lower case."""

    name: str
    """As sqlglot calls it."""
    tokens: re.Pattern[str]
    """The engine's lexical rules, with a group for each kind of token."""
    closed_tables: frozenset[str]
    """The engine's own tables that tell of more than the records."""
    closed_functions: frozenset[str]
    """The functions that read or change more than the records."""
    closed_attributes: frozenset[str] = frozenset()
    """The closed functions that `x.f` would call as `f(x)`."""
    function_schema: str | None = None
    """The only schema whose functions may be called by their full name."""
    has_methods: bool = False
    """Whether `x.f()` is the engine's ordinary way to write `f(x)`."""
    openings: frozenset[str] = _OPENINGS
    """The words that a query may begin with."""


def check(text: str, limits: QueryLimits, dialect: Dialect) -> str:
    """The statement to run, or a RefusalError."""
    clean, tokens = statement(text, dialect.tokens, limits)
    if tokens[0].text not in dialect.openings:
        opening = clean[: tokens[0].stop][:40]
        raise RefusalError(f"The tables are read-only: a query cannot start with {opening}. Use SELECT.")
    if any(token.kind == "word" and token.text in _WRITE_WORDS for token in tokens):
        _check_writes(clean, dialect)
    calls = []
    qualifier = None
    for before, token, after in with_neighbours(tokens):
        if before.kind == "escaped" and token.kind == "string":  # the engine would go on reading backslashes in it
            raise RefusalError("A string cannot be continued after E'…'. Join the two with ||.")
        if not token.is_name:
            continue
        if token.text in dialect.closed_tables:
            catalog = "sqlite_master" if dialect.name == "sqlite" else "information_schema"
            raise RefusalError(
                f"{token.text} is a table of the server. Use the listed tables, which {catalog} describes."
            )
        if before.is_sign("."):
            is_foreign_call = after.is_sign("(") and qualifier != dialect.function_schema and not dialect.has_methods
            if is_foreign_call or token.text in dialect.closed_attributes:
                raise _unavailable(token)
        if after.is_sign("(") and token.text in dialect.closed_functions:
            calls.append(token)
        qualifier = token.text
    if calls:
        _check_calls(calls, clean, dialect)
    return clean


def _check_writes(query: str, dialect: Dialect) -> None:
    from sqlglot import exp

    tree = parse(query, dialect.name)
    write = tree.find(exp.Insert, exp.Update, exp.Delete, exp.Merge, exp.Into) if tree else None
    if write:
        raise RefusalError(f"The tables are read-only, so this {write.key.upper()} cannot run. Use SELECT.")


def _check_calls(calls: list[Token], query: str, dialect: Dialect) -> None:
    """Refuse each of these names before a bracket, unless it names a table, as in `WITH nextval(n) AS …`."""
    from sqlglot import exp

    tree = parse(query, dialect.name)
    aliases = tree.find_all(exp.TableAlias) if tree else ()
    starts = {alias.this.meta.get("start") for alias in aliases if alias.this}
    for token in calls:
        if token.start not in starts:
            raise _unavailable(token)


def parse(query: str, dialect: str) -> "exp.Expr | None":
    """sqlglot's tree of a query, or None if it cannot parse it."""
    import sqlglot  # which few queries need

    try:
        return sqlglot.parse_one(query, dialect=dialect, max_nodes=_MOST_NODES)
    except Exception:  # on text that it does not expect, sqlglot raises more than its own errors
        return None


def _unavailable(function: Token) -> RefusalError:
    return RefusalError(f"The function {function.text[:60]} cannot be used: it reads or changes more than the records.")
