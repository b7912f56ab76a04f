"""Checking a draft's citations, values and diagnoses against what the tools returned and the search found."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from itertools import combinations, permutations
from statistics import fmean
from typing import Any

from ehr_pipeline.assistant.safety.sentences import RECORD_ID
from ehr_pipeline.assistant.safety.table import DrugTable, prose_words, scan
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
    r"(?i)\b(if|provided|least|should|may|can|target|goal|aim|normal|range|until|recheck|repeat|start|give"
    r"|consider|recommend\w*|increase|reduce|max\w*|above|below|under|over|risk|dose"
    r"|course|plan|follow)\b|[<>≤≥]"
)
_COUNTED = re.compile(r" (?!mg|mm|kg|cm|bpm)[a-z]{4}")
_DOSE_OR_DURATION = re.compile(
    r"(?i)[ -]?(?:(?:-|to |or )\d+ ?)?(mg(?!/)|mcg|g\b(?!/)|ml(?!/)|units?|day|week|month|hour|h\b|times|tab)"
)
_LABEL = re.compile(r"(?i)(type|stage|grade|class|step|^\W*)\s*$")
_HAS = re.compile(
    r"(?i)\b(?:(?:s?he|patient|who|and|also) (?:has|had)|history of|diagnosed with|known|suffers from"
    r"|given (?:her|his)) "
)
_NOT_A_CLAIM = re.compile(
    r"(?i)\b(no|not|without|never|if|whether|unless|risk|possibl\w+|probabl\w+|likely|suspect\w*|may|might|can|could"
    r"|rules?|exclude\w*|screen\w*|suggest\w*|consider|prevent\w*|causes?|avoid)\b"
)
_LIKE_A_DIAGNOSIS = re.compile(r"\w{3,}(itis|(?<!diagn)(?<!progn)osis|a?emia|oma|pathy)")
_MOST_OPERANDS = 40


@dataclass(frozen=True)
class Support:
    """The sources that support a draft, and a flag for each unsupported id or value."""

    sources: list[Source] = field(default_factory=list)
    """The sources that were given, and then each record that is cited by its id."""
    cited: list[str] = field(default_factory=list)
    flags: tuple[Flag, ...] = ()


@dataclass(frozen=True)
class Evidence:
    """All that a draft may rest on."""

    table: DrugTable
    sources: list[Source]
    said: Sequence[str] = ()
    """What the draft may repeat anywhere, such as the clinician's own words."""
    header: str = ""
    rows: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The chart's records by id. A citation opens its own record, even where a tool's reply sums up several."""

    def check(self, draft: str, is_of_facts: bool) -> Support:
        """Check each id, value and diagnosis of a draft. In a plan, the numbers of advice are not checked."""
        sources = self.sources
        records = {row["id"]: row for each in sources if each["kind"] == "tool" for row in _records(each["text"])}
        ids = [*RECORD_ID.findall(draft), *_UUID.findall(draft), *map("".join, _LABELLED_ID.findall(draft))]
        ids += [each for each in re.findall(r"[\w-]+", draft) if each in records and not each.isdigit()]
        everything = " ".join([*self.said, self.header, *(f"{each['source']} {each['text']}" for each in sources)])
        found = [each for each in dict.fromkeys(ids) if re.search(rf"(?<![\w-]){re.escape(each)}(?![\w-])", everything)]
        flags = [
            _unsupported(each, "The answer cites this id, and no lookup returned it.")
            for each in ids
            if each not in found
        ]
        texts = {each["source"]: each["text"] for each in sources if each["kind"] != "tool"}
        opened = []
        for each in found:
            if row := self.rows.get(each) or records.get(each):
                texts[each] = f"{texts.get(each, '')} {records.get(each, '')} {readable(self.rows.get(each, {}))}"
                opened.append({"id": each, "scope": "", "kind": "record", "text": readable(row), "source": each})
        cited, stated, missing = [each for each in found if each in texts], list[str](), dict[str, str]()
        for sentence in re.split(r"(?<=[a-z\])%][.!?])\s+(?=[A-Z])|\n", draft):
            numbered = [sources[int(n) - 1] for n in _NUMBERED.findall(sentence) if 0 < int(n) <= len(sources)]
            cited += [each["source"] for each in numbered if each["kind"] != "tool"]
            own = [texts[each] for each in cited if each in sentence and RECORD_ID.fullmatch(each)]
            own += [each["text"] for each in numbered]
            for value in _values(sentence, ids, is_of_facts):
                # A count stands beside the records in a tool's reply, so only a measurement must be in its own.
                is_measured = own and ("." in value or _DATE.fullmatch(value) or any("Value:" in each for each in own))
                if _is_in(value, " ".join([*own, *self.said]) if is_measured else everything):
                    stated.append(value)
                else:
                    missing[value] = "the record that it cites" if is_measured else "anything that was looked up"
            flags += self._invented(sentence, everything, bool(own) or is_of_facts)
        worked_out = " ".join(f"{each:.4f}" for each in _worked_out([*stated, *_DATE.findall(self.header)[:1]]))
        flags += [
            _unsupported(value, f"The answer gives this value, and it is not in {where}.")
            for value, where in missing.items()
            if not _is_in(value, worked_out)
        ]
        return Support([*sources, *opened], list(dict.fromkeys(cited)), tuple(flags))

    def _invented(self, sentence: str, everything: str, is_a_report: bool) -> Iterator[Flag]:
        """A flag for each diagnosis that a sentence says the patient has, and that no source names."""
        start = 0 if is_a_report else next((each.end() for each in _HAS.finditer(sentence)), len(sentence))
        if _NOT_A_CLAIM.search(sentence[:start]):
            return
        claim = _NOT_A_CLAIM.split(sentence[start:], maxsplit=1)[0]
        said, diagnoses = prose_words(claim), self.table.diagnoses
        named = {
            said[first:end]: meant
            for first, end, meant in scan(said, diagnoses)
            if end - first > 1 or len(said[first]) > 3
        }
        named |= {
            (word,): frozenset([word])
            for word in said
            if _LIKE_A_DIAGNOSIS.fullmatch(word) and (word,) not in diagnoses
        }
        known = prose_words(everything) if named else ()
        meanings = {name for _, _, meant in scan(known, diagnoses) for name in meant}
        for words, meant in named.items():
            if not meant & meanings and not set(words) <= set(known):
                yield _unsupported(" ".join(words), "The answer gives this diagnosis, and no record or message has it.")


def _worked_out(values: list[str]) -> Iterator[float]:
    """What simple arithmetic gives on the values that an answer states and its sources have."""
    values = list(dict.fromkeys(values))[-_MOST_OPERANDS:]
    numbers, days = [float(each.replace(",", "")) for each in values if not _DATE.fullmatch(each)], []
    for each in filter(_DATE.fullmatch, values):
        with suppress(ValueError):
            days.append(date.fromisoformat(each))
    for a, b in permutations(numbers, 2):
        yield from (abs(a - b), a + b, *((a / b, 100 * a / b, 100 * abs(a - b) / b) if b else ()))
    yield from [fmean(numbers)] if numbers else []
    for first, last in combinations(days, 2):
        for length in (1, 7, 30.44, 365.25):
            yield from (abs((first - last).days) / length, abs((first - last).days) // length)


def readable(row: dict[str, Any]) -> str:
    """Format a record as lines of a name and a value."""
    named_first = {"description": None} | row
    shown = {name: value for name, value in named_first.items() if value not in (None, [], "") and name != "ids"}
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
    return re.sub(r"(?<=\d)[T ](\d\d:\d\d):\d\d\S*", r" \1", str(value))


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


def _values(sentence: str, ids: list[str], is_of_facts: bool) -> list[str]:
    """The dates and numbers that a sentence states as facts. Advice is left out, since its doses are its own."""
    for each in ids:
        sentence = sentence.replace(each, "")
    sentence = re.sub(r"\[\d+\]|\d\d:\d\d(:\d\d)?", "", sentence)
    if not is_of_facts and (_ADVICE.search(sentence) or not _STATEMENT.search(sentence)):
        return []
    found, rest = _DATE.findall(sentence), _DATE.sub("", sentence)
    for number in _NUMBER.finditer(rest):
        digits, before, after = number[0], rest[: number.start()], rest[number.end() :]
        is_a_label = len(digits) == 1 and _LABEL.search(before)
        is_a_small_count = re.fullmatch(r"\d\d?", digits) and int(digits) < 10 and _COUNTED.match(after)
        is_a_dose_or_duration = not is_of_facts and _DOSE_OR_DURATION.match(after)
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
