"""The ANSWER line: finding it in a reply, and writing a value as one."""

import re

from ehr_pipeline.questions.question import Value

LONGEST = 20_000
"""Characters read after ANSWER:."""

_MARK = re.compile(
    r"(?:^[ \t>*_#`-]{0,12}(?i:(?:final )?answer)|\bANSWER|(?i:\bfinal answer))[*_` \t]{0,6}[:：]", re.MULTILINE
)
_BULLET = re.compile(r"\s*(?:[-*•]|\d{1,3}[.)])\s+")
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200c\u200d\u2060\ufeff"))
_DRESS = " \t\r*_`\"'“”‘’"


def final_answer(reply: str) -> str | None:
    """What follows the last ANSWER:, on its line or, as a list, on the lines below. None if there is nothing."""
    reply = reply.translate(_INVISIBLE)
    marks = list(_MARK.finditer(reply))
    if not marks:
        return None
    first, *below = reply[marks[-1].end() :][:LONGEST].split("\n")
    if first.strip(_DRESS):
        return first.strip(_DRESS)
    lines = [line for line in below if line.strip(_DRESS)]
    items = []
    for line in lines:
        if not (bullet := _BULLET.match(line)):
            break
        items.append(line[bullet.end() :].strip(_DRESS))
    return "; ".join(filter(None, items)) or (lines[0].strip(_DRESS) if lines else None)


def written(value: Value) -> str:
    if value is None:
        return "unanswerable"
    return ("; ".join(value) or "none") if isinstance(value, list) else str(value)
