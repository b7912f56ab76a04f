"""Reading tool calls that a model wrote almost right, or wrote into its text."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any

import json_repair

from ehr_pipeline.models.reply import Tool

MAX_TRIES = 200
"""Openings of a JSON value that are tried in one text, so that hostile text costs linear time."""
LONGEST_NEAR_JSON = 5_000
"""Characters of near-JSON that are mended. The time that it takes grows faster than the text."""

_DECODER = json.JSONDecoder(strict=False)  # queries often hold raw line breaks
_THINKING_TAG = r"(?:seed:)?(?:think|thinking|thought|reasoning)"
_THINKING_STARTS = re.compile(rf"<{_THINKING_TAG}>|\[THINK\]|◁think▷|<\|channel\|>analysis|<\|channel>thought", re.I)
_THINKING_ENDS = re.compile(
    rf"</{_THINKING_TAG}>|\[/THINK\]|◁/think▷|<\|channel\|>final<\|message\|>|<channel\|>", re.I
)
_NAMES = ("name", "tool", "tool_name", "function")
_ARGUMENTS = ("arguments", "parameters", "args", "input", "tool_input")
_TAGGED = re.compile(r"<function=([\w.-]+)>|\[TOOL_CALLS\]([\w.-]+)\[ARGS\]")
_PARAMETER = re.compile(r"<parameter=([\w.-]+)>")
_FENCE = re.compile(r"```(\w*)[ \t]*\n(.*?)```", re.DOTALL)
_FENCE_LANGUAGES = {"sql": "sql", "postgresql": "sql", "postgres": "sql", "pgsql": "sql", "cypher": "cypher"}
_FIRST_WORDS = {"select": "sql", "with": "sql", "match": "cypher", "call": "cypher"}
_BARE_QUERY = re.compile(r"(?:SELECT|MATCH|CALL)\s|WITH\s+\w+\s+AS\b")
_OPENING_OF_CALL = re.compile(r"""\{\s*["'](?:name|tool|tool_name|function)["']\s*:\s*["']([\w.-]+)["']""")


def without_thinking(text: str) -> str:
    """Many chat templates write the opening tag into the prompt, so all before a lone closing tag is thinking too."""
    if isinstance(strict_json(text), dict):  # a tag in one of its strings is quoted, as by a judge
        return text.strip()
    *closed, rest = _THINKING_ENDS.split(text)
    said = [_THINKING_STARTS.split(part)[0] for part in closed if _THINKING_STARTS.search(part)]
    return "".join([*said, _THINKING_STARTS.split(rest)[0]]).strip()


def leading_thinking(text: str) -> str:
    """Return the thinking with which a text begins, with its tags and the space after them."""
    end = _THINKING_ENDS.search(text)
    if not end or without_thinking(text[: end.end()]) or isinstance(strict_json(text), dict):
        return ""
    return text[: len(text) - len(text[end.end() :].lstrip())]


def ends_with_answer(text: str) -> bool:
    """Whether the text's last line is its answer."""
    return bool(re.match(r"\W*(final )?answer\W*:", text.rstrip("` \n").rpartition("\n")[2], re.IGNORECASE))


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
    mended = _first_object(text)
    return mended, mended is not None


def named_arguments(written: object, schema: dict[str, Any]) -> dict[str, Any] | None:
    """A list of one value, where the tool requires one argument, as that argument."""
    values = strict_json(written) if isinstance(written, str) else written
    required = schema.get("required", [])
    if isinstance(values, list) and len(values) == len(required) == 1 and isinstance(values[0], str | int | float):
        return {required[0]: values[0]}
    return None


def calls_in_text(text: str, tools: Collection[str]) -> list[tuple[str, object]]:
    """The name and the arguments of each call written into a reply's text."""
    if tagged := list(_TAGGED.finditer(text))[:MAX_TRIES]:
        return [(tag[1] or tag[2], _tagged_arguments(text[tag.end() :])) for tag in tagged]
    values = list(json_values(text))
    return [call for value in values for call in as_calls(value, tools)] or as_calls(_near_json(text), tools)


def fenced_query(text: str, tools: list[Tool], is_cut: bool = False) -> list[tuple[str, object]]:
    """The last query in a closed code fence, as a call of the one tool that is named for its language.

    A reply that is a query and nothing else counts as fenced, unless it was cut off.
    """
    is_bare = not is_cut and _BARE_QUERY.match(text) and "answer" not in text.lower()
    for label, query in reversed(_FENCE.findall(text) or ([("", text)] if is_bare else [])):
        first_word = next(iter(query.lower().split()), "")
        language = _FENCE_LANGUAGES.get(label.lower()) if label else _FIRST_WORDS.get(first_word)
        runners = [tool for tool in tools if language and language in tool.name.lower()]
        if first_word and len(runners) == 1:
            arguments = named_arguments([query.strip()], runners[0].schema)
            return [(runners[0].name, arguments)] if arguments else []
    return []


def begins_a_call(text: str, tools: Collection[str]) -> bool:
    """Whether the text opens a JSON call of one of these tools, however that goes on."""
    return any(name in tools for name in _OPENING_OF_CALL.findall(text))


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


def _tagged_arguments(after_tag: str) -> object:
    inside, closing, _ = after_tag.partition("</function>")
    if inside.lstrip().startswith("<parameter="):  # Qwen writes a tag for each argument
        _, *parts = _PARAMETER.split(inside)
        values = [value.partition("</parameter>")[0].strip() for value in parts[1::2]]
        return dict(zip(parts[::2], values, strict=True)) if closing else "?"
    arguments = _first_object(inside)
    return "?" if arguments is None else arguments


def _first_object(text: str) -> dict[str, Any] | None:
    """The object that starts at the text's first brace, as JSON or else as near-JSON."""
    try:
        value: dict[str, Any] = _DECODER.raw_decode(text, text.index("{"))[0]
    except (ValueError, RecursionError):
        return _near_json(text)
    return value


def _near_json(text: str) -> dict[str, Any] | None:
    """An object with the wrong quotes, commas or escapes. json-repair also completes one that is cut off, or drops what
    it cannot read, and the query that is left might run. So its result is taken only if it is all that was written.
    """
    text = text[text.find("{") : text.rfind("}") + 1]
    if len(text) > LONGEST_NEAR_JSON:
        return None
    try:
        value = json_repair.loads(text)
        is_whole = isinstance(value, dict) and _substance(json.dumps(value, ensure_ascii=False)) == _substance(text)
    except (ValueError, RecursionError):
        return None
    if not is_whole or not isinstance(value, dict):
        return None
    written = _without_escapes(text)
    for string in map(_without_escapes, _strings(value)):
        if f'"{string}"' not in written and f"'{string}'" not in written:
            return None
    return value


def _without_escapes(text: str) -> str:
    return re.sub(r"\\+[nrt]?|\s", "", text)


def _substance(text: str) -> str:
    """Near-JSON without all that a repair may change."""
    return re.sub(r"""["',]""", "", _without_escapes(text)).lower().replace("none", "null")


def _strings(value: object) -> list[str]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [string for item in value for string in _strings(item)]
    return [value] if isinstance(value, str) else []
