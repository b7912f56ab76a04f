"""What a user's gold SQL leaves open: the day on which it runs, the order of tied rows, and digits it rounds off."""

import re
from collections import Counter
from collections.abc import Callable
from typing import Any

from ehr_pipeline.questions.question import Rows
from ehr_pipeline.stores.limits import QueryLimits
from ehr_pipeline.stores.replies import ToolResult
from ehr_pipeline.stores.tokens import Token, statement
from ehr_pipeline.suites.database.store import clock
from ehr_pipeline.suites.database.store.dialects import TOKENS
from ehr_pipeline.workspace.errors import RefusalError

TIES = "ties"
"""The runs of rows that the ORDER BY ties, each after how many of its rows the gold has. A LIMIT can cut one."""
ROUNDED_TO = "rounded_to"
"""Each number of decimal places to which the query rounds something."""


class GoldQuery:
    """A user's gold SQL, and the way to run it. Raises RefusalError if it is not one statement."""

    def __init__(self, sql: str, engine: str, limits: QueryLimits, run: Callable[[str], ToolResult]) -> None:
        self._run = run
        text, self._tokens = statement(sql, TOKENS[engine], limits)
        outermost = [token for token in self._tokens if token.kind == "word" and not token.depth]
        order = next((token.start for token in outermost if token.text == "order"), None)
        cuts = (token.start for token in outermost if token.text in ("limit", "offset", "fetch"))
        cut = next((start for start in cuts if order and start > order), len(text))
        self._query, self._limit = text[:cut], text[cut:]
        self.has_order = order is not None
        self.reads_the_clock = clock.is_read_among(self._tokens, engine)

    def parameters(self, rows: Rows, is_ordered: bool) -> dict[str, Any]:
        """The question's parameters `TIES` and `ROUNDED_TO`, where this query, which gave `rows`, has any."""
        may_tie = self._limit or (self.has_order and is_ordered)
        found = {TIES: self._ties(rows) if may_tie else [], ROUNDED_TO: _rounded_to(self._tokens)}
        return {name: value for name, value in found.items() if value}

    def cuts_a_tie(self, rows: Rows) -> bool:
        """Whether the query could as well have given other rows than these."""
        up, down = self._both_ways(len(rows[0]), self._limit) if rows and self._limit else ([], [])
        return Counter(map(repr, up)) != Counter(map(repr, down))

    def _both_ways(self, columns: int, limit: str) -> tuple[Rows, Rows]:
        """Run the query twice, with its columns as further sort keys, first up and then down. Only tied rows move."""

        def run(way: str) -> Rows:
            keys = "".join(f", {number} {way}" for number in range(1, columns + 1))
            return self._run(f"{self._query}{keys} {limit}")["rows"]

        try:
            return run("ASC NULLS FIRST"), run("DESC NULLS LAST")
        except RefusalError:  # a column cannot be sorted, or the query takes too long without its LIMIT
            return [], []

    def _ties(self, rows: Rows) -> list[tuple[int, Rows]]:
        up, down = self._both_ways(len(rows[0]), self._limit)
        if up == down:
            return []
        runs = _runs(*self._both_ways(len(rows[0]), "")) if self._limit else _runs(up, down)
        offset = re.search(r"(?i)offset\s+(\d+)|limit\s+(\d+)\s*,", self._limit)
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
