"""An answer and its queries as Markdown, in which no value of the records can become a link, an image or a tag."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress

from ehr_pipeline.questions.question import Rows
from ehr_pipeline.scoring import tables

_SHOWN_ROWS = 200


def answer(found: str, replies: Sequence[str] = ()) -> str:
    """One value as it is, and rows as a list. Rows that one of the tools' `replies` has columns for make a table."""
    rows = tables.from_json(found)
    if rows is None:
        return _escaped(found)
    if not any(rows):
        return "None."
    shown, columns = [list(map(_escaped, row)) for row in rows[:_SHOWN_ROWS] if row], _columns_of(rows, replies)
    if len(columns) > 1:
        lines = [f"| {' | '.join(row)} |" for row in [map(_escaped, columns), ["---"] * len(columns), *shown]]
    else:
        lines = [("- " if len(rows) > 1 else "") + ", ".join(row) for row in shown]
    return "\n".join(lines) + (f"\n\nAnd {len(rows) - _SHOWN_ROWS:,} more rows." if len(rows) > _SHOWN_ROWS else "")


def _columns_of(rows: Rows, replies: Sequence[str]) -> list[str]:
    """The columns of the last query whose result has the first of these rows."""
    for reply in reversed(replies):
        with suppress(ValueError):  # a refusal, or a reply that was shortened to fit the model's window
            match json.loads(reply):
                case {"columns": list(columns), "rows": list(given)} if rows[0] in given:
                    return columns
    return []


def query(text: str) -> str:
    fence = "`" * (1 + max([2, *map(len, re.findall("`+", text))]))
    return f"{fence}\n{text}\n{fence}"


def _escaped(value: object) -> str:
    return "(empty)" if value is None else re.sub(r"([\\`*\[<|])", r"\\\1", " ".join(str(value).split()))
