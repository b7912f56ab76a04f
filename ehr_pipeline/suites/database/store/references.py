"""What a query reads by name, and what that reads in turn: tables, views and the user's own functions.

Names here are full names in lower case. A function's ends in "()", since a table may have the same name.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from ehr_pipeline.stores.limits import QueryLimits
from ehr_pipeline.stores.sql import guard
from ehr_pipeline.stores.tokens import Token, statement, with_neighbours
from ehr_pipeline.suites.database.store import clock
from ehr_pipeline.suites.database.store.dialects import TOKENS
from ehr_pipeline.workspace.errors import RefusalError

_UNLIMITED = QueryLimits(query_chars=10**9, nesting=10**9)


@dataclass(frozen=True)
class Definition:
    """SQL that runs whenever a name is read: that of a view, a function, or a table's generated column."""

    name: str
    sql: str
    schema: str = ""
    """A schema in which the names in `sql` are looked up first."""


def named_in(sql: str, engine: str, wanted: Collection[str], others: Collection[str], schema: str = "") -> set[str]:
    """Those of the `wanted` names that this SQL reads. `others` are the names that it could mean instead."""
    text, tokens = _tokens(sql, engine)
    found, qualifier = {}, ""
    for before, token, after in with_neighbours(tokens):
        if token.is_name:
            name = token.text + "()" * after.is_sign("(")
            full = f"{qualifier if before.is_sign('.') else schema}.{name}".lower()
            meant = full if full in wanted or full in others else name
            if meant in wanted:
                found[token.start] = meant
            qualifier = token.text
    not_read = _places_of_other_names(text, engine) if found else set()
    return {name for start, name in found.items() if start not in not_read}


def reading_the_clock(definitions: Sequence[Definition], engine: str, names: Collection[str]) -> list[str]:
    """The names whose definition reads the clock, itself or through another. `names` are all that the database has."""
    found: set[str] = set()
    new = {each.name for each in definitions if _may_read_the_clock(each.sql, engine)}
    while new:
        found |= new
        rest = [each for each in definitions if each.name not in found]
        new = {each.name for each in rest if named_in(each.sql, engine, new, names, each.schema)}
    return sorted(found)


def reached_by(
    queries: Iterable[str],
    functions: Sequence[Definition],
    engine: str,
    wanted: Collection[str],
    names: Collection[str],
) -> list[str]:
    """Those of the `wanted` names that these queries read, themselves or through `functions`."""
    found: set[str] = set()
    new = {name for query in queries for name in named_in(query, engine, wanted, names)}
    while new:
        found |= new
        called = [each for each in functions if each.name in new]
        new = {name for each in called for name in named_in(each.sql, engine, wanted, names, each.schema)} - found
    return sorted(found)


def _may_read_the_clock(sql: str, engine: str) -> bool:
    """Whether a definition reads the clock, or cannot be split into tokens to tell."""
    _, tokens = _tokens(sql, engine)
    return not tokens or clock.is_read_among(tokens, engine)


def _tokens(sql: str, engine: str) -> tuple[str, list[Token]]:
    """The text and its tokens, or none if it cannot be read. A function may have several statements, and $1."""
    try:
        return statement(re.sub(r";|(?<!\w)\$\d+", " ", sql), TOKENS[engine], _UNLIMITED)
    except RefusalError:
        return sql, []


def _places_of_other_names(sql: str, engine: str) -> set[int]:
    """Where the SQL names a column, an alias or a WITH query. What sqlglot cannot parse has none of those."""
    from sqlglot import exp

    if not (tree := guard.parse(sql, "postgres" if engine == "postgresql" else engine)):
        return set()
    names = [each for each in tree.find_all(exp.Identifier) if not isinstance(each.parent, exp.Table | exp.Anonymous)]
    for query in tree.find_all(exp.CTE):
        # Within itself, the name of a WITH query can still mean the table.
        inside = {id(table) for table in query.find_all(exp.Table)}
        uses = (table for table in tree.find_all(exp.Table) if not table.db and id(table) not in inside)
        names += [table.this for table in uses if table.name.lower() == query.alias.lower()]
    return {name.meta["start"] for name in names if "start" in name.meta}
