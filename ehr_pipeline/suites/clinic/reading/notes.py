"""Reading the layer's notes back, by the patterns of its sentences. It could not read any other note."""

import re
from dataclasses import dataclass
from datetime import date, timedelta
from functools import lru_cache
from string import Formatter

from ehr_pipeline.suites.clinic.layer.prose import MONTHS
from ehr_pipeline.suites.clinic.layer.sentences import CLOSE_KIN, STATEMENTS
from ehr_pipeline.suites.clinic.value_sets import CLASSES, SCALES, SETS

_DATE = r"\d{4}-\d\d-\d\d|\d\d?[ -][a-z]+[ -]\d{4}|[a-z]+ \d\d?, \d{4}"
_MEASURED = r"[\d.]+ ?[a-z%/]+"
_PARTS = {
    "thing": r"(?P<thing>[\w -]+?)",
    "value": rf"(?P<value>{_MEASURED})",
    "other": _MEASURED,
    "day": rf"(?P<day>{_DATE})",
    "until": rf"(?P<until>{_DATE})",
    "when": rf"(?P<day>today|yesterday|\d+ days ago|on \d+ [a-z]+ this year|on (?:{_DATE}))",
    "who": r"(?P<who>.+?)",
    "age": r"(?P<age>\d+)",
}
_PRONOUN = "(?:he|she|his|her|him|hers)"
_OF_NO_THING = {"admitted": "stays", "attended": "emergency"}
_ABOUT_THE_CHART = ("withdrawn", "also_filed", "belongs_to")


@dataclass(frozen=True)
class Statement:
    kind: str
    subject: str
    """A value set or an ingredient."""
    day: date | None
    until: date | None
    value: float | None
    who: str | None


def _pattern(phrase: str) -> re.Pattern[str]:
    pieces = (
        re.escape(text) + (_PARTS.get(name, _PRONOUN) if name else "") for text, name, *_ in Formatter().parse(phrase)
    )
    return re.compile("".join(pieces), re.IGNORECASE)


def _words() -> dict[str, str]:
    """What each word of the notes stands for."""
    found = {word: name for name, members in SETS.items() for word in members.in_notes}
    for members in CLASSES.values():
        found |= {word: drug for drug, brands in members.drugs.items() for word in (drug, *brands)}
    return {word.lower(): subject for word, subject in found.items()}


_PATTERNS = [(kind, _pattern(phrase)) for kind, phrases in STATEMENTS.items() for phrase in phrases]
_SUBJECT_OF = _words()


def cues(subjects: list[str]) -> list[str]:
    """Words in lower case, of which a note has one if it bears on these subjects."""
    drugs = {drug for name in subjects if name in CLASSES for drug in CLASSES[name].drugs}
    words = [word for word, subject in _SUBJECT_OF.items() if subject in subjects or subject in drugs]
    kinds = [*_ABOUT_THE_CHART, *(kind for kind, subject in _OF_NO_THING.items() if subject in subjects)]
    for phrase in (phrase for kind in kinds for phrase in STATEMENTS[kind]):
        words.append(max(re.split(r"\{\w+\}|[^\w {}]", phrase), key=len).strip().lower())
    return sorted(set(words))


@lru_cache(maxsize=20_000)
def statements(text: str, noted: date) -> tuple[Statement, ...]:
    """What a note states of its patient. What only looks like a statement matches no pattern."""
    found = []
    for start in (0, *(gap.end() for gap in re.finditer(r"\. ", text))):
        for kind, pattern in _PATTERNS:
            if (match := pattern.match(text, start)) and (statement := _statement(kind, match.groupdict(), noted)):
                found.append(statement)
    return tuple(found)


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
    return Statement(kind.removesuffix("_of_no_age"), subject, day, until, value, said.get("who"))


def _day(text: str, noted: date) -> date:
    text = text.removeprefix("on ").replace("this year", str(noted.year))
    if text in ("today", "yesterday") or text.endswith(" ago"):
        return noted - timedelta(int({"today": "0", "yesterday": "1"}.get(text, text.split()[0])))
    month = next((number for number, name in enumerate(MONTHS, 1) if name[:3] in text), None)
    if month is None:
        return date.fromisoformat(text)
    day, year = map(int, re.findall(r"\d+", text))
    return date(year, month, day)
