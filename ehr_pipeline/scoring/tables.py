"""Answers that are tables: finding their rows in a reply, and writing them as JSON."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

from ehr_pipeline.questions.question import Rows
from ehr_pipeline.scoring.answers import final_answer, markdown_rows, without_thinking

_MARKER = re.compile(r"^[^\n\"|]*answer[*_ ]{0,4}:[*_\s]*(?:`{1,3}(?:json)?\s*)?", re.IGNORECASE | re.MULTILINE)
"""The answer's marker. One after a quotation mark or a bar is part of a row, and does not match."""


def find(reply: str) -> str | None:
    """The reply's answer. Rows that are written as JSON, in Python or as a Markdown table are given as JSON."""
    text = without_thinking(reply)
    markers = list(_MARKER.finditer(text))
    rest = text[markers[-1].end() :] if markers else ""
    lines = map(str.strip, rest.splitlines())
    rows = markdown_rows(lines) if rest.startswith("|") else from_json(_tuples_as_json(rest))
    return final_answer(reply, is_list=True) if rows is None else as_json(rows)


def as_json(rows: Rows) -> str:
    return json.dumps(rows, ensure_ascii=False, default=str)


def is_plain_text(answer: str) -> bool:
    """Whether an answer that `find` gave is plain text, and not rows."""
    return from_json(answer) is None


def from_json(text: str) -> Rows | None:
    """The rows in a JSON list of rows, of objects, or of one column's values. Nothing else may follow on its line."""
    if text.startswith("["):
        with suppress(ValueError, RecursionError):
            items, end = json.JSONDecoder().raw_decode(text)
            if not text[end:].partition("\n")[0].strip(" .`*"):
                return [_as_row(item) for item in items]
    return None


def _tuples_as_json(text: str) -> str:
    """The text as JSON if it is a list as Python prints one, such as [('ICU', 3)]. Any other text is left as it is."""
    if re.match(r"\[\s*(\(|\[?\s*')", text):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return as_json(ast.literal_eval(text.strip(" \n.`*")))
    return text


def _as_row(item: Any) -> list[Any]:
    if isinstance(item, dict):
        return list(item.values())
    return item if isinstance(item, list) else [item]
