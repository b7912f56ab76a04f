"""Scoring an answer that is a table against the gold's rows. docs/your-database.md states the rules.

A question's `comparison` is one of those below. Its `parameters` may hold what `gold_query` found in its SQL.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import cache
from itertools import accumulate
from typing import Any

from ehr_pipeline.questions.question import Question, Rows
from ehr_pipeline.scoring import chance, rules, tables
from ehr_pipeline.scoring.grading import Scorer
from ehr_pipeline.scoring.rules import Scores
from ehr_pipeline.suites.database.gold_query import ROUNDED_TO, TIES

ANY_ORDER, ORDERED, AS_IN_BIRD, AS_IN_EHRSQL = "any order", "ordered", "set", "ehrsql"

_NUMBER = re.compile(r"[-+]?(?:\d{1,60}|\d{1,3}(?:,\d{3}){1,9})?(?:\.\d{1,60}|(?<=\d)\.?)(?:e[-+]?\d{1,3})?")
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)[t ](\d\d:\d\d)(:\d\d)?(?:\.0+)?(?:z|\+00(?::00)?)?")
_TRUTH = {"yes": "1", "true": "1", "no": "0", "false": "0"}
_NO_ROWS = re.compile(r"(?:none|no rows?|no results?|empty)\.?", re.IGNORECASE)
_ROUNDING = Context(prec=400, rounding=ROUND_HALF_UP)
_EXACT_PLACES = 6
"""Numbers are compared to so many decimal places, past which engines that add in another order differ."""
_FEWEST_PLACES = 2
_EHRSQL_PLACES, _EHRSQL_ROWS = 3, 100

Cell = Decimal | str
Cells = Sequence[Any]
"""A column's cells, or a table's rows as tuples of them."""
Tie = tuple[int, Rows]
"""Rows that may come in any order, after how many of them the gold has."""


def scores(question: Question, answer: str | None) -> Scores:
    """The scores of any answer. A table of one value may be answered in words, as a question of that form may."""
    if question.rows is None:
        return rules.scores(question, answer)
    if answer and is_the_table(question, answer):
        return Scores(1.0, 1.0)
    found = [Scores(0.0, 0.0)]
    if answer and question.comparison != AS_IN_EHRSQL and tables.is_plain_text(answer):
        found += [rules.scores(single, answer) for single in _as_single_values(question)]
    best = max(found, key=lambda each: (each.score, each.lenient))
    return Scores(best.score, best.lenient)


SCORER = Scorer(scores=scores)


def by_chance(bank: Iterable[Question]) -> dict[str, float]:
    """What a guess scores. A template here is a label that no contestant sees, so the guesser knows only the form."""
    alike = [replace(question, template=f"{question.form} {question.choices}", category="") for question in bank]
    return chance.chance(alike, scores)


def is_the_table(question: Question, answer: str) -> bool:
    gold = question.rows or []
    matches = _matches_as_in_ehrsql if question.comparison == AS_IN_EHRSQL else _matches
    for rows in _readings(answer, gold):
        if not rows or not gold:
            return rows == gold
        if all(len(row) == len(gold[0]) for row in rows) and matches(question, rows):
            return True
    return False


def _as_single_values(question: Question) -> Iterator[Question]:
    """If the gold is one number or one date: a question of that form for it, and for each value that ties with it."""
    if list(map(len, question.rows or [])) != [1]:
        return
    [(_, rows)] = _ties(question)
    for [value] in rows:
        if isinstance(value, int | float) and not isinstance(value, bool):
            yield replace(question, form="count" if isinstance(value, int) else "number", answer=value, rows=None)
        elif re.fullmatch(r"\d{4}-\d\d-\d\d", str(value)):
            yield replace(question, form="date", answer=value, rows=None)


def _ties(question: Question) -> list[Tie]:
    gold = question.rows or []
    if TIES in question.parameters:
        return question.parameters[TIES]
    return [(1, [row]) for row in gold] if question.comparison == ORDERED else [(len(gold), gold)]


def _readings(answer: str, gold: Rows) -> list[Rows]:
    """The rows that an answer may stand for. A semicolon or a comma can part two values, or belong to one."""
    if (rows := tables.from_json(answer)) is not None:
        is_one_flat_row = len(gold) == 1 and len(rows) > 1 and all(len(row) == 1 for row in rows)
        return [rows, [[value for (value,) in rows]]] if is_one_flat_row else [rows]
    if not gold:
        return [[]] if _NO_ROWS.fullmatch(answer) else []
    readings: list[Rows] = []
    for text in dict.fromkeys([answer, answer.removesuffix(".")]):
        lines = [line for line in text.split(";") if line.strip()] or [text]
        readings += [[[text]], [[line] for line in lines], [[item] for item in re.split(r";|, ", text)]]
        if len(gold[0]) > 1:
            readings += [[line.split(mark) for line in lines] for mark in ("|", ", ", ": ")] + [[lines]]
    return readings


def _matches(question: Question, rows: Rows) -> bool:
    """Whether the rows are the gold's, with their columns in any order."""
    ties = _ties(question)
    gold_columns = list(zip(*(row for _, tied in ties for row in tied), strict=True))
    given_columns = list(zip(*rows, strict=True))
    spelt = [repr(column) for column in given_columns]
    collect = _distinct if question.comparison == AS_IN_BIRD else Counter

    @cache
    def spellings(place: int, other: int) -> list[tuple[Cells, Cells]]:
        return list(_spellings(gold_columns[place], given_columns[other], question.parameters.get(ROUNDED_TO, ())))

    # Each entry pairs the gold's first columns with some of the answer's, and holds the rows that those make.
    partial: list[tuple[list[int], Cells, Cells]] = [([], [()] * len(gold_columns[0]), [()] * len(rows))]
    while partial:
        used, gold, given = partial.pop()
        if not collect(given) <= collect(gold):
            continue
        if len(used) == len(gold_columns) and _is_whole(question.comparison, ties, gold, given):
            return True
        unused = {spelt[other]: other for other in reversed(range(len(spelt))) if other not in used}
        for other in unused.values():
            for right, said in spellings(len(used), other):
                partial.append(([*used, other], _beside(gold, right), _beside(given, said)))
    return False


def _distinct(cells: Cells) -> Counter[Any]:
    return Counter(set(cells))


def _beside(rows: Cells, column: Cells) -> Cells:
    return [(*row, cell) for row, cell in zip(rows, column, strict=True)]


def _is_whole(comparison: str, ties: list[Tie], gold: Cells, given: Cells) -> bool:
    """Whether rows that are all among the gold's and its ties make a right answer.

    Where a LIMIT cuts a tie, an answer has as many of the tied rows as the gold has, or all of them.
    """
    kept, whole = [count for count, _ in ties], [len(rows) for _, rows in ties]
    groups = _split(gold, whole)
    if comparison == ORDERED:
        sizes = kept if len(given) == sum(kept) else whole
        pairs = zip(_split(given, sizes), groups, strict=True)
        return len(given) == sum(sizes) and all(Counter(said) <= Counter(group) for said, group in pairs)
    uncut = [row for count, group in zip(kept, groups, strict=True) if count == len(group) for row in group]
    if comparison == AS_IN_BIRD and len(uncut) == len(gold):
        return set(given) == set(gold)
    return len(given) in (sum(kept), sum(whole)) and Counter(uncut) <= Counter(given)


def _split(rows: Cells, sizes: list[int]) -> list[Cells]:
    return [rows[end - size : end] for size, end in zip(sizes, accumulate(sizes), strict=True)]


def _spellings(right: Cells, said: Cells, rounded_to: Iterable[int]) -> Iterator[tuple[Cells, Cells]]:
    """Ways to spell a column of the gold and one of the answer alike, where the gold then has all the answer's values.

    Two columns of text are compared as text, so that the codes 250.0 and 250.00 differ.
    """
    ways: list[tuple[Cells, Cells]] = []
    if _holds_numbers(right) or _holds_numbers(said):
        gold, given = [_number(value) for value in right], [_number(value) for value in said]
        places = _places_given(given)
        ways.append(([_rounded(cell, places) for cell in gold], [_rounded(cell, _EXACT_PLACES) for cell in given]))
        for places in rounded_to:
            if all(_quantized(cell, places) == cell for cell in gold):
                ways.append((gold, [_quantized(cell, places) for cell in given]))
    else:
        ways.append(([_text(value) for value in right], [_text(value) for value in said]))
    for place, (gold_cells, given_cells) in enumerate(ways):
        if set(given_cells) <= set(gold_cells) and ways.index(ways[place]) == place:
            yield gold_cells, given_cells


def _holds_numbers(column: Cells) -> bool:
    return all(value is None or isinstance(value, int | float) for value in column)


def _places_given(cells: list[Cell]) -> int:
    """The decimal places to which a column of an answer has been rounded."""
    for places in range(_FEWEST_PLACES, _EXACT_PLACES):
        if all(_rounded(cell, places) == cell for cell in cells):
            return places
    return _EXACT_PLACES


def _rounded(cell: Cell, places: int) -> Cell:
    """The cell rounded to these places. A small number keeps as many digits as a number between 0.1 and 1 does."""
    return cell if isinstance(cell, str) else _quantized(cell, places + max(0, -cell.adjusted() - 1))


def _quantized(cell: Cell, places: int) -> Cell:
    if isinstance(cell, str) or cell == cell.to_integral_value():
        return cell
    return cell.quantize(Decimal(1).scaleb(-places), context=_ROUNDING)


def _matches_as_in_ehrsql(question: Question, rows: Rows) -> bool:
    """The task's own rule: numbers rounded to three places, and the first 100 rows once they are sorted as text."""

    def text(value: Any) -> str:
        cell = _number(value)
        return cell if isinstance(cell, str) else str(round(float(cell), _EHRSQL_PLACES) + 0.0)

    def first_rows(table: Rows) -> list[list[str]]:
        return sorted([text(value) for value in row] for row in table)[:_EHRSQL_ROWS]

    return first_rows(rows) == first_rows(question.rows or [])


def _number(value: Any) -> Cell:
    """The value as a number, or as text if it is none. Yes is 1, and no is 0."""
    text = _text(value)
    digits = _TRUTH.get(text, text)
    return Decimal(digits.replace(",", "")) if _NUMBER.fullmatch(digits) else text


def _text(value: Any) -> str:
    """One spelling for a value, whatever its letter case and spaces, and however an engine writes a moment."""
    text = " ".join(str("" if value is None else value).casefold().split())
    if moment := _MOMENT.fullmatch(text):
        day, time = moment[1], moment[2] + (moment[3] or ":00")
        return day if time == "00:00:00" else f"{day} {time}"
    return "" if text == "null" else text
