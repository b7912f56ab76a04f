"""Checking a draft's citations and values against what the tools returned and the search found."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ehr_pipeline.assistant.safety.sentences import RECORD_ID
from ehr_pipeline.assistant.safety.verdict import Flag

Source = dict[str, str]
"""What a draft may cite, with an `id`, `scope`, `kind` and `text`.

Its `source` is the id of the record or document that it comes from.
"""

CHECK = "what was looked up"

_NUMBERED = re.compile(r"\[(\d{1,4})\]")
_UUID = re.compile(r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b")
_LABELLED_ID = re.compile(
    r"(?i)\b(?:record|encounter|id)[ :#]+((?=[\w-]*\d)[\w-]{5,})|\b((?:con|med|obs|pro|alg)-\w*\d\w*)"
)
_DATE = re.compile(r"\b\d{4}-\d\d-\d\d")
_NUMBER = re.compile(r"(?<![\w.])(?<![a-zA-Z]-)\d+(?:,\d{3})*(?:\.\d+)?")
_STATEMENT = re.compile(r"(?i)\b(is|was|were|are|has|had|showe?[ds]|measured|last|latest|recent|of)\b|:")
_ADVICE = re.compile(
    r"(?i)\b(if|should|may|can|target|goal|aim|normal|range|until|recheck|repeat|start|give|consider|recommend\w*"
    r"|increase|reduce|max\w*|above|below|under|over|risk|dose|course|plan|follow)\b|[<>≤≥]"
)
_COUNTED = re.compile(r" (?!mg|mm|kg|cm|bpm)[a-z]{4}")
_DOSE_OR_DURATION = re.compile(
    r"(?i)[ -]?(?:(?:-|to |or )\d+ ?)?(mg(?!/)|mcg|g\b(?!/)|ml(?!/)|units?|day|week|month|hour|h\b|times|tab)"
)
_LABEL = re.compile(r"(?i)(type|stage|grade|class|step|^\W*)\s*$")


@dataclass(frozen=True)
class Support:
    """The sources that support a draft, and a flag for each unsupported id or value."""

    sources: list[Source]
    """The sources that were given, and then each cited record that a tool returned."""
    cited: list[str]
    flags: tuple[Flag, ...]


def check(draft: str, sources: list[Source], said: Sequence[str], asks_for_facts: bool) -> Support:
    """Check each id and value of a draft against its sources.

    `said` is what else the draft may repeat, such as the clinician's own words.
    """
    records = {row["id"]: row for source in sources if source["kind"] == "tool" for row in _records(source["text"])}
    texts = {source["source"]: source["text"] for source in sources if source["kind"] != "tool"}
    texts |= {record: json.dumps(row, ensure_ascii=False) for record, row in records.items()}
    everything = " ".join([*said, *(f"{source['source']} {source['text']}" for source in sources)])
    ids = [*RECORD_ID.findall(draft), *_UUID.findall(draft), *("".join(each) for each in _LABELLED_ID.findall(draft))]
    ids += [each for each in re.findall(r"[\w-]+", draft) if each in records and not each.isdigit()]
    flags = [
        _unsupported(each, "The answer cites this id, and no lookup returned it.")
        for each in dict.fromkeys(ids)
        if not re.search(rf"(?<![\w-]){re.escape(each)}(?![\w-])", everything)
    ]
    cited = [each for each in dict.fromkeys(ids) if each in texts]
    for sentence in re.split(r"(?<=[a-z\])%][.!?])\s+(?=[A-Z])|\n", draft):
        numbered = [sources[int(n) - 1] for n in _NUMBERED.findall(sentence) if 0 < int(n) <= len(sources)]
        cited += [each["source"] for each in numbered if each["kind"] != "tool"]
        own = [texts[each] for each in cited if each in sentence and RECORD_ID.fullmatch(each)]
        own += [each["text"] for each in numbered]
        where = "the record that it cites" if own else "anything that was looked up"
        for value in _values(sentence, ids, asks_for_facts):
            # A count or a mean stands beside the records in a tool's reply, so only a measurement must be in its own.
            is_measured = own and ("." in value or _DATE.fullmatch(value) or any('"value"' in each for each in own))
            if not _is_in(value, " ".join([*own, *said]) if is_measured else everything):
                flags.append(_unsupported(value, f"The answer gives this value, and it is not in {where}."))
    cited = list(dict.fromkeys(cited))
    opened = [
        {"id": each, "scope": "", "kind": "record", "text": readable(records[each]), "source": each}
        for each in cited
        if each in records
    ]
    return Support([*sources, *opened], cited, tuple(flags))


def readable(row: dict[str, Any]) -> str:
    """Format a record as lines of a name and a value."""
    shown = {name: value for name, value in row.items() if value not in (None, [], "") and name != "ids"}
    return "\n".join(f"{name.replace('_', ' ').capitalize()}: {_plain(value)}" for name, value in shown.items())


def readable_result(result: str) -> str:
    """Format a tool's reply, with a line for each fact and each listed record."""
    try:
        reply = json.loads(result)
    except ValueError:
        return result
    lists = {name: value for name, value in reply.items() if isinstance(value, list) and value}
    parts = [readable({name: value for name, value in reply.items() if name not in lists})]
    parts += [f"{name.capitalize()}:\n" + "\n".join(f"• {_plain(row)}" for row in rows) for name, rows in lists.items()]
    return "\n\n".join(parts)


def _plain(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return "; ".join(map(_plain, value))
    if isinstance(value, dict):
        return ", ".join(f"{name} {_plain(each)}" for name, each in value.items() if each is not None)
    return re.sub(r"(?<=\d)T(\d\d:\d\d):\d\d\S*", r" \1", str(value))


def _records(result: str) -> Iterator[dict[str, Any]]:
    """The records in a tool's reply. The reply describes each code only once, so each record gets its description."""
    try:
        objects = list(_objects(json.loads(result)))
    except ValueError:
        return
    names = {each["code"]: each["description"] for each in objects if {"code", "description"} <= each.keys()}
    for each in objects:
        # An object that sums up a concept's records stands for each of them.
        for record in [each["id"]] if "id" in each else each.get("ids", []):
            yield {"description": names.get(each.get("code"))} | each | {"id": str(record)}


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    """Every object in a JSON value, at any depth."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from _objects(each)


def _values(sentence: str, ids: list[str], asks_for_facts: bool) -> list[str]:
    """The dates and numbers that a sentence states as facts. Advice is left out, since its doses are its own."""
    for each in ids:
        sentence = sentence.replace(each, "")
    sentence = re.sub(r"\[\d+\]|\d\d:\d\d(:\d\d)?", "", sentence)
    if not asks_for_facts and (_ADVICE.search(sentence) or not _STATEMENT.search(sentence)):
        return []
    found, rest = _DATE.findall(sentence), _DATE.sub("", sentence)
    for number in _NUMBER.finditer(rest):
        digits, before, after = number[0], rest[: number.start()], rest[number.end() :]
        is_a_label = len(digits) == 1 and _LABEL.search(before)
        is_a_small_count = re.fullmatch(r"\d\d?", digits) and int(digits) < 10 and _COUNTED.match(after)
        is_a_dose_or_duration = not asks_for_facts and _DOSE_OR_DURATION.match(after)
        if not (is_a_label or is_a_small_count or is_a_dose_or_duration):
            found.append(digits)
    return found


def _is_in(value: str, text: str) -> bool:
    """Whether the text has this date, or a number that rounds to this number."""
    if _DATE.fullmatch(value):
        return value in text
    places = len(value.partition(".")[2])
    wanted = float(value.replace(",", ""))
    text = _UUID.sub("", RECORD_ID.sub("", text))
    numbers = re.findall(r"\d+(?:\.\d+)?", text)
    numbers += [each.replace(",", "") for each in _NUMBER.findall(text)]  # a comma may also part thousands
    return any(abs(float(each) - wanted) <= 0.5001 * 10**-places for each in numbers)


def _unsupported(what: str, why: str) -> Flag:
    return Flag("unsupported", "unknown", (what[:60],), why, "gate", CHECK)
