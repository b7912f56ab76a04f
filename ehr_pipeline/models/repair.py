"""Reading tool calls that a model wrote almost right, or wrote into its text."""

import ast
import json
import re
import warnings
from collections.abc import Collection, Iterator
from typing import Any

MAX_TRIES = 200
"""Openings of a JSON value that are tried in one text, so that hostile text costs linear time."""

_DECODER = json.JSONDecoder(strict=False)  # queries often hold raw line breaks
_THINKING = re.compile(r"\A\s*<(think|thinking|reasoning)>.*?(</\1>|\Z)", re.DOTALL)
_NAMES = ("name", "tool", "tool_name", "function")
_ARGUMENTS = ("arguments", "parameters", "args", "input", "tool_input")
_TAGGED = re.compile(r"<function=([\w.-]+)>")


def without_thinking(text: str) -> str:
    return _THINKING.sub("", text).strip()


def strict_json(text: str) -> Any:
    """The text's value if the whole of it is JSON, else None."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def json_values(text: str) -> Iterator[Any]:
    """Each JSON object or array in a text, whatever fences, tags or prose stand around it."""
    position, opening = 0, re.compile(r"[\[{]")
    for _ in range(MAX_TRIES):
        if not (match := opening.search(text, position)):
            return
        try:
            value, position = _DECODER.raw_decode(text, match.start())
        except (ValueError, RecursionError):
            position = match.end()
        else:
            yield value


def read_arguments(written: object, repair: bool) -> tuple[dict[str, Any] | None, bool]:
    """A call's arguments, or None if they cannot be read, and whether they needed repair."""
    value = (strict_json(written) if written.strip() else {}) if isinstance(written, str) else written
    if isinstance(value, dict) or written is None:
        return value if isinstance(value, dict) else {}, False
    if not repair or not isinstance(written, str):
        return None, False
    text = value if isinstance(value, str) else written  # JSON inside a JSON string
    mended = _python_literal(text) or next(json_values(text), None)
    return (mended, True) if isinstance(mended, dict) else (None, False)


def calls_in_text(text: str, tools: Collection[str]) -> list[tuple[str, object]]:
    """The name and the arguments of each call written into a reply's text."""
    if tagged := list(_TAGGED.finditer(text))[:MAX_TRIES]:
        return [(tag[1], next(json_values(text[tag.end() :]), "?")) for tag in tagged]
    values = list(json_values(text))
    return [call for value in values for call in as_calls(value, tools)] or as_calls(_python_literal(text), tools)


def as_calls(value: object, tools: Collection[str], depth: int = 0) -> list[tuple[str, object]]:
    """Something with a name counts as a call if the tool exists or it has arguments: a patient has a name too."""
    if depth > 4:
        return []
    if isinstance(value, list):
        return [call for item in value for call in as_calls(item, tools, depth + 1)]
    if not isinstance(value, dict):
        return []
    for wrapper in ("tool_calls", "tool_call", "function_call", "function"):
        if isinstance(value.get(wrapper), dict | list):
            return as_calls(value[wrapper], tools, depth + 1)
    name = next((value[key] for key in _NAMES if isinstance(value.get(key), str)), None)
    key = next((key for key in _ARGUMENTS if key in value), None)
    if name is None or (key is None and name not in tools):
        return []
    return [(name, value[key] if key else {k: v for k, v in value.items() if v != name and k != "type"})]


def _python_literal(text: str) -> Any:
    """Single quotes, True and trailing commas: the commonest near-JSON is a Python literal."""
    text = text[text.find("{") : text.rfind("}") + 1]
    if len(text) > 20_000:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return json.loads(json.dumps(ast.literal_eval(text)))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
