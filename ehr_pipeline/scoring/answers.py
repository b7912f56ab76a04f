"""The final answer: finding it in a reply, and writing a value as one."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import takewhile
from typing import Any

from ehr_pipeline.questions.question import Value
from ehr_pipeline.scoring.plain_text import BOX_CLOSES, BOX_OPENS, plain, with_boxes

LONGEST = 20_000
"""The most characters that are read after the marker."""
_END_OF_REPLY = 100_000
"""The marker is looked for in so many characters at the end of a reply."""

_THINK = r"(?:\w{1,10}:)?(?:think|thinking|thought|reasoning|scratchpad)"
_THINKING_TAG = re.compile(
    rf"[<\[◁](?P<closes>/?){_THINK}[>\]▷]|(?P<final><\|channel\|>final<\|message\|>|assistantfinal)"
    r"|<\|channel\|>analysis<\|message\|>",
    re.IGNORECASE,
)

_CLEAR_MARKER = re.compile(
    r"""(?:^[^\w\n"']{0,12}|[.!?]\ )answer(?:\ \([^()\n]{1,30}\))?\ ?[:=]
       | (?<!["'])\b(?-i:ANSWER)\ ?[:=]
       | \b(?:final|correct|corrected|revised)[ _]answer(?:\ ?[:=]|\ is\b:?)
       | \b(?:actually|wait|correction|reflection|second\ thoughts?|oops)\b[^\n]{0,20}\banswer(?:\ ?:|\ is\b:?)
       | <(?:final_)?answer> | ^\[(?:final[ _])?answer\]:?""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_LOOSE_MARKER = re.compile(
    r"""(?<!not\ )(?<!n't\ )(?<!\bto\ )\banswer\ ?:
      | (?:^|\b(?:the|my)\ )answer\ is\b:?
      | ^[^\w\n]{0,12}(?:final\ )?answer(?:$|\ (?:-\ |->|=>|→|⇒))""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_JSON_KEY = re.compile(r'"(?:final[_ ]?)?answer"\s{0,9}:\s{0,9}', re.IGNORECASE)
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str)  # numbers keep the digits that were written
_CLOSING_TAG = re.compile(r"</(?:final_)?answer>|\[/(?:final[ _])?answer\]", re.IGNORECASE)
_BOX = re.compile(f"{BOX_OPENS}[^{BOX_OPENS}{BOX_CLOSES}]*{BOX_CLOSES}")

_BULLET = re.compile(r"(?:[-+•·] |•|\(?\d{1,3}[.)] )")
_GOES_ON = re.compile(r"(?:[;,/]|\band|\bor)$", re.IGNORECASE)
_SECOND_THOUGHT = re.compile(r"\(?(?:or|and|maybe|possibly|alternatively)\b|;", re.IGNORECASE)
_CORRECTION = re.compile(r"correction:|(?:(?:sorry|oops|wait),? )?I meant\b", re.IGNORECASE)
_REMARK = re.compile(
    r"^[(\[#|-]|^(?:note|source|explanation|reason|confidence|total|based|thank|hope|let|please|done)"
    r"|\b(?:(?-i:I) (?:\w+ed|have|can|am|did|found|ran)|you|this|these|that|is|are|was|were|has|have)\b",
    re.IGNORECASE,
)
_QUOTES_AND_SPACES = " \"'"


def final_answer(reply: str, is_list: bool = False) -> str | None:
    """The plain text that the reply marks last as its answer, outside its thinking. None if it marks nothing.

    `is_list` lets the answer run on over more lines. It never decides whether there is an answer.
    """
    text = with_boxes(_json_as_marker(without_thinking(reply)[-_END_OF_REPLY:]))
    marked = _marked(text)
    if marked is None:
        return None
    marked = _CLOSING_TAG.split(marked[:LONGEST])[0].replace(BOX_OPENS, "").replace(BOX_CLOSES, "")
    on_own_line = marked.lstrip(" ").startswith("\n")
    marked = marked.strip()
    lines = marked.split("\n")
    as_json = _from_json(marked)
    if not re.search(r"\w", as_json or _from_lines(lines, is_list=False, on_own_line=on_own_line)):
        return None
    return as_json or _from_lines(lines, is_list, on_own_line)


def without_thinking(reply: str) -> str:
    """The reply less its thinking, which may lack its opening tag or have been cut off before its closing one."""
    kept: list[str] = []
    position, is_thinking, opening = 0, False, ""
    for tag in _THINKING_TAG.finditer(reply):
        if tag["closes"] or tag["final"]:
            if not is_thinking:
                kept.clear()
            position, is_thinking = tag.end(), False
        elif not is_thinking:
            kept.append(reply[position : tag.start()])
            position, is_thinking, opening = tag.end(), True, tag[0].lower()
    if "reasoning" in opening or "thought" in opening:  # never closed, such a tag is only a heading
        is_thinking = False
    return "".join(kept if is_thinking else [*kept, reply[position:]])


def written(value: Value) -> str:
    """A value as an answer would give it: a list with semicolons, and None as "unanswerable"."""
    if value is None:
        return "unanswerable"
    return ("; ".join(value) or "none") if isinstance(value, list) else str(value)


def _marked(text: str) -> str | None:
    """The text from the answer on. A clear marker or a box counts before a loose marker, and a later one first."""
    clear, box = _last(_CLEAR_MARKER, text), _last(_BOX, text)
    if box and (not clear or "\n" in text[clear.end() : box.start()].strip()):
        line_start = text.rfind("\n", 0, box.start()) + 1
        first_box = text.index(BOX_OPENS, line_start)
        return text[first_box:].split("\n")[0]
    if marker := clear or _last(_LOOSE_MARKER, text):
        return text[marker.end() :]
    if closing := _last(_CLOSING_TAG, text):
        return text[: closing.start()].strip().rpartition("\n")[2]
    return None


def _last(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    matches = list(pattern.finditer(text))
    return matches[-1] if matches else None


def _json_as_marker(reply: str) -> str:
    """The reply, with the last "answer" field of its JSON written as an ANSWER line."""
    if key := _last(_JSON_KEY, reply):
        with suppress(ValueError, RecursionError):
            value, end = _DECODER.raw_decode(reply, key.end())
            return f"{reply[: key.start()]}\nANSWER: {_flattened(value)}\n\n(end) {reply[end:]}"
    return reply


def _from_json(text: str) -> str | None:
    """The answer, where it is written as a JSON list or object."""
    if text.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            value, end = _DECODER.raw_decode(text)
            if not text[end:].partition("\n")[0].strip(" ."):
                return plain(_flattened(value))
    return None


def _flattened(value: Any) -> str:
    if isinstance(value, list):
        return "; ".join(map(_flattened, value)) or "none"
    if isinstance(value, dict):
        return " ".join(map(_flattened, value.values()))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else str(value)


def _from_lines(lines: list[str], is_list: bool, on_own_line: bool) -> str:
    """The answer, from the lines after the marker: one line and what continues it, a bulleted list, or a table."""
    if lines[0].endswith(":") and len(lines) > 1:
        lines, on_own_line = "\n".join(lines[1:]).strip().split("\n"), True
    if lines[0].startswith("|"):
        return _from_table(lines)
    if on_own_line and _BULLET.match(lines[0]) and not re.match(r"(?!1\.)\d+\.", lines[0]):
        return _from_bullets(lines)
    answer = lines[0]
    for index, line in enumerate(lines[1:], 1):
        is_open = bool(_GOES_ON.search(answer[-5:]))
        if not line and is_open:
            continue
        if is_list and _BULLET.match(line):
            return f"{answer.rstrip(';,')}; {_from_bullets(lines[index:])}"
        if is_open or _SECOND_THOUGHT.match(line):
            answer += f" {line}"
        elif line and (is_list or ";" in lines[0]) and (";" in line or not _REMARK.search(line)):
            answer += f", {line}"  # as after a comma, either the same name goes on or another begins
        else:
            break
    answer += "".join(f" {line}" for line in lines[1:] if _CORRECTION.match(line) and line not in answer)
    return re.sub(r"^<([^<>]*)>$", r"\1", answer.strip(_QUOTES_AND_SPACES))


def _from_bullets(lines: list[str]) -> str:
    items = []
    for line in filter(None, lines):
        if not (bullet := _BULLET.match(line)):
            break
        items.append(line[bullet.end() :].strip(_QUOTES_AND_SPACES + ";,"))
    return "; ".join(filter(None, items))


def _from_table(lines: list[str]) -> str:
    """An item for each row of a Markdown table: its first cell that is not a rank, and the rest as an aside."""
    items = []
    for rank, cells in enumerate(markdown_rows(lines), 1):
        first, *rest = cells[1:] if len(cells) > 1 and cells[0] == str(rank) else cells
        items.append(f"{first} ({', '.join(rest)})" if rest else first)
    return "; ".join(items)


def markdown_rows(lines: Iterable[str]) -> list[list[str]]:
    """The rows of the Markdown table that these lines begin with, without its header."""
    rows = []
    for line in takewhile(lambda line: line.startswith("|"), lines):
        if line.strip("|-: "):
            rows.append([cell.strip() for cell in line.strip("|").split("|")])
        else:
            rows.clear()  # that was the header
    return rows
