"""Reading the layer's notes back, by the patterns of its sentences. It could not read any other note."""

import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache, lru_cache
from string import Formatter

from ehr_pipeline.suites.clinic.layer import references
from ehr_pipeline.suites.clinic.layer.prose import MONTHS, with_stand_in
from ehr_pipeline.suites.clinic.layer.sentences import CLOSE_KIN, STATEMENTS
from ehr_pipeline.suites.clinic.layer.shorthand import as_meant
from ehr_pipeline.suites.clinic.value_sets import CLASSES, SCALES, SETS

_DATE = r"\d{4}-\d\d-\d\d|\d\d?[ -][a-z]+[ -]\d{4}|[a-z]+ \d\d?, \d{4}"
_MEASURED = r"[\d.]+ ?[a-z%/]+"
_WHEN = rf"today|yesterday|\d+ days ago|exactly \d weeks ago|on \d+ [a-z]+ this year|on (?:{_DATE})"
_PARTS = {
    "note": rf"the (?:{'|'.join(references.NOTES)}) (?:{'|'.join(references.WRITTEN)}|of) (?P<day>{_WHEN}|{_DATE})",
    "thing": r"(?P<thing>[\w -]+?)",
    "value": rf"(?P<value>{_MEASURED})",
    "other": _MEASURED,
    "day": rf"(?P<day>{_DATE})",
    "until": rf"(?P<until>{_DATE})",
    "when": rf"(?P<day>{_WHEN})",
    "who": r"(?P<who>.+?)",
    "number": r"(?P<number>\d+)",
    "age": r"(?P<age>\d+)",
}
_PRONOUN = "(?:he|she|his|her|him|hers)"
_OF_NO_THING = {"admitted": "stays", "attended": "emergency"}
_LIST = re.compile(r": ((?:[\w -]+; ){2,}[\w -]+)\.")
_POINTER = re.compile(
    rf"the (?P<place>{'|'.join(references.PLACES)}) (?:{'|'.join(references.ITEMS)}) in {_PARTS['note']}\.",
    re.IGNORECASE,
)
_PAIR = re.compile(r": (?P<former>[\w -]+) and (?P<latter>[\w -]+)\. [^.]*\b(?P<side>former|latter)(?P<rest>[^.]*)")
_STAND_INS = {word for words in references.STAND_INS.values() for word in words}


@dataclass(frozen=True)
class Statement:
    """One fact that a note states."""

    kind: str
    subject: str
    """A value set or an ingredient."""
    day: date | None
    until: date | None
    value: float | None
    who: str | None


def _pattern(phrase: str) -> re.Pattern[str]:
    """The pattern that matches a phrase of the layer, however its fields were filled."""
    pattern = ""
    for text, field, *_ in Formatter().parse(phrase):
        pattern += re.escape(text)
        if field:
            pattern += _PARTS.get(field, _PRONOUN)
    return re.compile(pattern, re.IGNORECASE)


def _words() -> dict[str, str]:
    """What each word of the notes stands for."""
    found = {word: name for name, members in SETS.items() for word in members.in_notes}
    for members in CLASSES.values():
        found |= {word: drug for drug, brands in members.drugs.items() for word in (drug, *brands)}
    return {word.lower(): subject for word, subject in found.items()}


@cache
def _patterns() -> list[tuple[str, re.Pattern[str]]]:
    """Each kind of statement with each of its patterns. They are compiled on first use, as that takes a while."""
    return [
        (kind, _pattern(phrase))
        for kind, phrases in (STATEMENTS | references.ABOUT_A_NOTE).items()
        for phrase in dict.fromkeys((*phrases, *map(with_stand_in, phrases)))
    ]


_PASTED = [_pattern(phrase) for phrase in references.PASTED]
_SUBJECT_OF = _words()


def statements(notes: dict[date, str]) -> list[Statement]:
    """What one patient's notes, given by their days, state in the end. A lookalike matches no pattern."""
    return _statements(tuple(sorted(notes.items())))


@lru_cache(maxsize=1_000)
def _statements(jotted: tuple[tuple[date, str], ...]) -> list[Statement]:
    notes = {day: as_meant(text) for day, text in jotted}
    matches = {day: _matches(text) for day, text in notes.items() if not _is_pasted(text)}
    sequels: dict[date, dict[str, dict[str, str]]] = defaultdict(dict)
    for day in sorted(matches, reverse=True):  # the latest first, since a note may undo an earlier one's change
        for kind, said in matches[day]:
            if kind in references.ABOUT_A_NOTE and "undone" not in sequels[day]:
                sequels[_day(said["day"], day)][kind] = said
    stated = []
    for day, found in matches.items():
        later = sequels.get(day, {})
        if "withdrawn" in later and "restored" not in later:
            continue
        for kind, said in found:
            if kind in references.ABOUT_A_NOTE:
                continue
            if said.get("thing", "").lower() in _STAND_INS:
                said = said | {"thing": _pointed_to(notes, day)}
            if statement := _statement(kind, _amended(said, later, day), day):
                stated.append(statement)
    return list(dict.fromkeys(stated))


def _amended(said: dict[str, str], later: dict[str, dict[str, str]], noted: date) -> dict[str, str]:
    """The parts of a statement, as the later notes about its note have put them right."""
    amended = dict(said)
    if "redated" in later:
        amended["day"] = later["redated"]["until"]
    if "postponed" in later:
        amended["day"] = str(_day(said["day"], noted) + timedelta(int(later["postponed"]["number"])))
    if "refigured" in later:
        amended["value"] = later["refigured"]["value"]
    if "renamed" in later:
        amended["thing"] = later["renamed"]["thing"]
    return amended


def _is_pasted(text: str) -> bool:
    return any(pattern.search(text) for pattern in _PASTED)


def _matches(text: str) -> list[tuple[str, dict[str, str]]]:
    """The kind and the parts of each pattern that fits at the start of a sentence."""
    starts = [gap.end() for gap in re.finditer(r"\. ", text)]
    found = ((kind, pattern.match(text, start)) for start in (0, *starts) for kind, pattern in _patterns())
    return [(kind, match.groupdict()) for kind, match in found if match]


def _pointed_to(notes: dict[date, str], day: date) -> str:
    """The name that a note picks from its own pair, or the item of an earlier note's list that it points to."""
    if pair := _PAIR.search(notes[day]):
        is_passed_over = "the other" in pair["rest"]
        return pair["former"] if (pair["side"] == "former") != is_passed_over else pair["latter"]
    pointer = _POINTER.search(notes[day])
    listed = pointer and _LIST.search(notes.get(_day(pointer["day"], day), ""))
    return listed[1].split("; ")[references.PLACES[pointer["place"]]] if pointer and listed else ""


def _statement(kind: str, said: dict[str, str], noted: date) -> Statement | None:
    subject = _SUBJECT_OF.get(said["thing"].lower()) if "thing" in said else _OF_NO_THING.get(kind, "")
    if subject is None or (kind.startswith("relative") and said["who"] not in CLOSE_KIN):
        return None
    value = float(said["age"]) if "age" in said else None
    if "value" in said:
        number, unit = re.findall(r"[\d.]+|[^\d. ]+", said["value"])
        factor, offset = SCALES[subject].conversions()[unit.lower()]
        value = float(number) * factor + offset
    day, until = (_day(said[name], noted) if name in said else None for name in ("day", "until"))
    if "number" in said:  # a stay is told by one of its ends and its nights
        nights = timedelta(int(said["number"]))
        day, until = day or (until and until - nights), until or (day and day + nights)
    return Statement(kind.removesuffix("_of_no_age"), subject, day, until, value, said.get("who"))


@lru_cache(maxsize=20_000)
def _day(text: str, noted: date) -> date:
    """The day that a note means by a date, or by words such as "3 days ago"."""
    text = text.removeprefix("on ").replace("this year", str(noted.year))
    if text.endswith(" weeks ago"):
        return noted - timedelta(weeks=int(text.split()[1]))
    if text.endswith(" days ago"):
        return noted - timedelta(days=int(text.split()[0]))
    if text == "yesterday":
        return noted - timedelta(days=1)
    if text == "today":
        return noted
    month = next((number for number, name in enumerate(MONTHS, 1) if name[:3] in text), None)
    if month is None:
        return date.fromisoformat(text)
    day, year = map(int, re.findall(r"\d+", text))
    return date(year, month, day)
