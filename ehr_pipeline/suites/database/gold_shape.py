"""What a gold query leaves open, so that it fails no right answer: the order of tied rows, and digits it rounds off."""

import re
from collections import Counter
from typing import Any

from ehr_pipeline.questions.question import Rows
from ehr_pipeline.stores.tokens import Token, statement
from ehr_pipeline.suites.database.store.access import Database
from ehr_pipeline.suites.database.store.dialects import TOKENS
from ehr_pipeline.workspace.errors import RefusalError

TIES = "ties"
"""The runs of rows that the ORDER BY ties, each after how many of its rows the gold has. A LIMIT can cut one."""
ROUNDED_TO = "rounded_to"
"""Each number of decimal places to which the query rounds something."""


def of(sql: str, rows: Rows, is_ordered: bool, database: Database) -> dict[str, Any]:
    """The question's parameters `TIES` and `ROUNDED_TO`, where this query, which gave `rows`, has any."""
    text, tokens = _statement(sql, database)
    found = {TIES: _ties(text, tokens, rows, is_ordered, database), ROUNDED_TO: _rounded_to(tokens)}
    return {name: value for name, value in found.items() if value}


def has_order(sql: str, database: Database) -> bool:
    return bool(_clauses(_statement(sql, database)[1], "order"))


def _statement(sql: str, database: Database) -> tuple[str, list[Token]]:
    return statement(sql, TOKENS[database.catalog.engine], database.limits)


def _clauses(tokens: list[Token], *words: str) -> list[Token]:
    """The tokens that begin these clauses of the outermost query."""
    return [token for token in tokens if token.kind == "word" and token.text in words and not token.depth]


def _ties(text: str, tokens: list[Token], rows: Rows, is_ordered: bool, database: Database) -> list[tuple[int, Rows]]:
    """Find the ties by running the query twice, with its columns as further sort keys, first up and then down."""
    if not (order := _clauses(tokens, "order")):
        return []
    cuts = [each.start for each in _clauses(tokens, "limit", "offset", "fetch") if each.start > order[0].start]
    if not cuts and not is_ordered:
        return []
    query, limit = (text[: cuts[0]], text[cuts[0] :]) if cuts else (text, "")

    def both_ways(ending: str) -> tuple[Rows, Rows]:
        def run(way: str) -> Rows:
            keys = "".join(f", {number} {way}" for number in range(1, len(rows[0]) + 1))
            return database.sql(f"{query}{keys} {ending}", whole=True)["rows"]

        return run("ASC NULLS FIRST"), run("DESC NULLS LAST")

    try:
        up, down = both_ways(limit)
        if up == down:
            return []
        runs = _runs(*both_ways("")) if limit else _runs(up, down)
    except RefusalError:  # a column cannot be sorted, or the query takes too long without its LIMIT
        return []
    offset = re.search(r"(?i)offset\s+(\d+)|limit\s+(\d+)\s*,", limit)
    first = int(offset[1] or offset[2]) if offset else 0
    ties, start = [], 0
    for run in runs:
        if (kept := min(start + len(run), first + len(rows)) - max(start, first)) > 0:
            ties.append((kept, run))
        start += len(run)
    holds_the_gold = Counter(map(repr, rows)) <= Counter(repr(row) for _, run in ties for row in run)
    return ties if holds_the_gold and sum(kept for kept, _ in ties) == len(rows) else []


def _runs(up: Rows, down: Rows) -> list[Rows]:
    """Split rows into runs of tied ones. A run ends where both orders have given the same rows so far."""
    runs: list[Rows] = []
    start, balance = 0, Counter[str]()
    for end, pair in enumerate(zip(up, down, strict=False), 1):
        for row, step in zip(map(repr, pair), (1, -1), strict=True):
            balance[row] += step
            if not balance[row]:
                del balance[row]
        if not balance:
            runs.append(up[start:end])
            start = end
    return runs


def _rounded_to(tokens: list[Token]) -> list[int]:
    """The places in each round(x, 2), DECIMAL(5, 2) and '%.2f'."""
    found: set[int] = set()
    for place, token in enumerate(tokens):
        if token.kind == "string":
            found.update(map(int, re.findall(r"%\d*\.(\d)f", token.text)))
        elif token.text in ("round", "decimal", "numeric") and tokens[place + 1 :] and tokens[place + 1].is_sign("("):
            end = next(index for index in range(place + 2, len(tokens)) if tokens[index].depth == token.depth)
            comma, last = tokens[end - 2 : end]
            if not any(each.is_sign(",") and each.depth == token.depth + 1 for each in tokens[place:end]):
                found.add(0)
            elif comma.is_sign(",") and re.fullmatch(r"\d", last.text):
                found.add(int(last.text))
    return sorted(found)
