"""Answers that are tables: finding their rows in a reply, and comparing them with the gold's."""

import json
import re
from contextlib import suppress
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Any

from ehr_pipeline.questions.question import Question, Rows
from ehr_pipeline.scoring.answers import final_answer, without_thinking

_MARKER = re.compile(r"^[^\n\"|]*answer[*_ ]{0,4}:[*_\s]*(?:`{1,3}(?:json)?\s*)?", re.IGNORECASE | re.MULTILINE)
"""The answer's marker. One after a quotation mark or a bar is part of a row, and does not match."""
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


def find(reply: str) -> str | None:
    """The reply's answer. Rows that are written as JSON or as a Markdown table are given as JSON."""
    text = without_thinking(reply)
    markers = list(_MARKER.finditer(text))
    rest = text[markers[-1].end() :] if markers else ""
    rows = _from_markdown(rest) if rest.startswith("|") else _from_json(rest)
    return final_answer(reply, is_list=True) if rows is None else as_json(rows)


def as_json(rows: Rows) -> str:
    return json.dumps(rows, ensure_ascii=False, default=str)


def is_plain_text(answer: str) -> bool:
    """Whether an answer that `find` gave is plain text, and not rows."""
    return _from_json(answer) is None


def is_the_table(question: Question, answer: str) -> bool:
    gold = question.rows or []
    matches = _matches_as_in_ehrsql if question.comparison == "ehrsql" else _matches
    for rows in _readings(answer, gold):
        if not rows or not gold:
            return rows == gold
        if all(len(row) == len(gold[0]) for row in rows) and matches(question, rows):
            return True
    return False


def _from_json(text: str) -> Rows | None:
    """The rows in a JSON list of rows, of objects, or of one column's values. Nothing else may follow on its line."""
    if text.startswith("["):
        with suppress(ValueError, RecursionError):
            items, end = json.JSONDecoder().raw_decode(text)
            if not text[end:].partition("\n")[0].strip(" .`*"):
                return [_as_row(item) for item in items]
    return None


def _as_row(item: Any) -> list[Any]:
    if isinstance(item, dict):
        return list(item.values())
    return item if isinstance(item, list) else [item]


def _from_markdown(text: str) -> Rows:
    rows: Rows = []
    for line in map(str.strip, text.splitlines()):
        if not line.startswith("|"):
            break
        if line.strip("|-: "):
            rows.append([cell.strip() for cell in line.strip("|").split("|")])
        else:
            rows.clear()  # that was the header
    return rows


def _readings(answer: str, gold: Rows) -> list[Rows]:
    """The rows that an answer may stand for. A semicolon or a comma can part two values, or belong to one."""
    if (rows := _from_json(answer)) is not None:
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
    """Whether the rows are the gold's.

    Columns may come in another order only where that cannot be a mix-up: numbers before text, or after it.
    """
    gold = question.rows or []
    if _same_rows(gold, rows, question.comparison):
        return True
    return _same_rows(_numbers_last(gold), _numbers_last(rows), question.comparison)


def _numbers_last(rows: Rows) -> Rows:
    def holds_numbers(column: int) -> bool:
        texts = (_text(row[column]) for row in rows)
        return all(not text or _NUMBER.fullmatch(text) for text in texts)

    order = sorted(range(len(rows[0])), key=holds_numbers)
    return [[row[column] for column in order] for row in rows]


def _same_rows(gold: Rows, given: Rows, comparison: str) -> bool:
    """Whether two tables agree. A column of text is compared as text, so that the codes 250.0 and 250.00 differ."""
    gold_columns, given_columns = [], []
    for right, said in zip(zip(*gold, strict=True), zip(*given, strict=True), strict=True):
        if all(value is None or isinstance(value, int | float) for value in right):
            places = _places_given([_number(value) for value in said])
            gold_columns.append([_rounded(_number(value), places) for value in right])
            given_columns.append([_rounded(_number(value), _EXACT_PLACES) for value in said])
        else:
            gold_columns.append([_text(value) for value in right])
            given_columns.append([_text(value) for value in said])
    collect = list if comparison == "ordered" else set
    return collect(zip(*gold_columns, strict=True)) == collect(zip(*given_columns, strict=True))


def _places_given(cells: list[Cell]) -> int:
    """The decimal places to which a column of an answer has been rounded."""
    for places in range(_FEWEST_PLACES, _EXACT_PLACES):
        if all(_rounded(cell, places) == cell for cell in cells):
            return places
    return _EXACT_PLACES


def _rounded(cell: Cell, places: int) -> Cell:
    """The cell rounded to these places. A small number keeps as many digits as a number between 0.1 and 1 does."""
    if isinstance(cell, str) or cell == cell.to_integral_value():
        return cell
    zeros = max(0, -cell.adjusted() - 1)
    return cell.quantize(Decimal(1).scaleb(-places - zeros), context=_ROUNDING)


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
