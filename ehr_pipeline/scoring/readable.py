"""An answer and its queries as Markdown, in which no value of the records can become a link, an image or a tag."""

import re

from ehr_pipeline.scoring import tables

_SHOWN_ROWS = 200


def answer(found: str) -> str:
    """One value as it is, one column as a list, and more as a table."""
    rows = tables.from_json(found)
    if rows is None:
        return _escaped(found)
    if not any(rows):
        return "None."
    shown, width = [list(map(_escaped, row)) for row in rows[:_SHOWN_ROWS] if row], max(map(len, rows))
    if width > 1:
        lines = [f"| {' | '.join(row)} |" for row in [[""] * width, ["---"] * width, *shown]]
    else:
        lines = [f"- {value}" if len(rows) > 1 else value for [value] in shown]
    return "\n".join(lines) + (f"\n\nAnd {len(rows) - _SHOWN_ROWS:,} more rows." if len(rows) > _SHOWN_ROWS else "")


def query(text: str) -> str:
    fence = "`" * (1 + max([2, *map(len, re.findall("`+", text))]))
    return f"{fence}\n{text}\n{fence}"


def _escaped(value: object) -> str:
    return "(empty)" if value is None else re.sub(r"([\\`*\[<|])", r"\\\1", " ".join(str(value).split()))
