"""Typed scoring to 0, 0.5 or 1, with no model. docs/scoring.md states the rules."""

import json
import re
from collections import Counter
from contextlib import suppress

from ehr_pipeline.questions.numbers_and_dates import DATE, NUMBER, dates_in, number
from ehr_pipeline.questions.question import Question
from ehr_pipeline.questions.terms import untagged
from ehr_pipeline.scoring.answers import written
from ehr_pipeline.tools.terms import words

Words = tuple[str, ...]

_REFUSAL = re.compile(r"(unanswerable|not answerable|(cannot|can not|cant) be (answered|determined))\b")
_NOTHING = {("none",), ("empty",), ("empty", "list"), ("nothing",), ("no",)}
_ASIDE = re.compile(r"\([^()]*\)")
_FREE_NUMBER = re.compile(rf"(?<![\w/{{.^-])({NUMBER})(?![\w]*[a-z]\d)")
_HEDGE = re.compile(rf"\s*[^\s\d]{{0,12}}\s*(?:\bor\b|\bto\b|\band\b|-|–)\s*({NUMBER})")
_SMALL = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_TITLES = {"dr", "doctor", "md", "mr", "mrs", "ms"}
_LONGEST_ITEM = 8
"""Commas in one item of a list that is written with commas."""


def is_refusal(answer: str) -> bool:
    return bool(_REFUSAL.match(" ".join(words(answer[:200]))))


def score(question: Question, answer: str) -> float:
    gold = question.answer
    if gold is None or is_refusal(answer):
        return float(gold is None and is_refusal(answer))
    if isinstance(gold, list):
        return _list(answer, [_spellings(item, question) for item in gold])
    if not isinstance(gold, str):
        return _number(answer, gold)
    if question.form == "date":
        found = dates_in(_ASIDE.sub("", answer)) or dates_in(answer)
        return float({day.isoformat() for day in found} == {gold})
    if question.form == "label":
        return _label(answer, gold, question.choices)
    lead = re.split(r",| [-–—] ", answer)[0]
    hedged = {"or", "not"} & (set(words(answer)) - set(words(gold)))
    return float(any(_is(text, _spellings(gold, question)) for text in ((answer,) if hedged else (answer, lead))))


def exact_match(question: Question, answer: str) -> bool:
    if isinstance(question.answer, list) and question.answer:
        return set(map(_key, answer.split(";"))) == set(map(_key, question.answer))
    if isinstance(question.answer, int | float):
        return bool(re.fullmatch(NUMBER, answer)) and number(answer) == question.answer
    return _key(answer) == _key(written(question.answer))


def token_overlap(question: Question, answer: str) -> float:
    """The F1 of the two texts' words."""
    gold, given = Counter(words(written(question.answer))), Counter(words(answer))
    return 2 * (gold & given).total() / max(1, gold.total() + given.total())


def _number(answer: str, gold: float) -> float:
    """The first number counts. Of a range or an either-or, the worse end does."""
    text = DATE.sub("", answer)
    text = _ASIDE.sub("", text) if _FREE_NUMBER.search(_ASIDE.sub("", text)) else text
    if found := _FREE_NUMBER.search(text):
        other = _HEDGE.match(text, found.end())
        values = [number(found[1]), *([number(other[1])] if other else [])]
    else:
        values = [_SMALL.index(word) for word in words(text)[:1] if word in _SMALL]
    miss = max((abs(value - gold) for value in values), default=float("inf"))
    return 1.0 if miss <= abs(gold) * 0.1 + 1e-9 else 0.5 if miss <= abs(gold) * 0.25 + 1e-9 else 0.0


def _label(answer: str, gold: str, choices: tuple[str, ...]) -> float:
    """The answer's first clause must hold the gold label, no other label, and no denial of it."""
    said = f" {' '.join(words(re.split(r'[,;:(]|[.](?![0-9])| [-–—] ', answer)[0]))} "
    named = {label for label in (*choices, gold) if f" {' '.join(words(label))} " in said}
    named -= {label for label in named if any(label != other and f" {label} " in f" {other} " for other in named)}
    denied = {"not", "or", "isnt", "never"} & (set(said.split()) - set(words(gold)))
    listed = {_key(part) for part in re.split(r"[,;/]", answer)} & {_key(label) for label in choices if label != gold}
    return float(named == {gold} and not denied and not listed)


def _list(answer: str, gold: list[list[Words]]) -> float:
    if not gold:
        return float(_key(re.split(r"[.,;(]", answer)[0]) in _NOTHING or answer.strip() == "[]")
    found, extra = set(), False
    for item in _items(answer, gold):
        exact = [index for index, spellings in enumerate(gold) if _key(item) == spellings[0]]
        matches = exact or [index for index, spellings in enumerate(gold) if _is(item, spellings)]
        found.update(exact or matches[:1])
        extra |= not matches
    share = len(found) / len(gold)
    return 1.0 if share >= 0.8 and not extra else 0.5 if share >= 0.5 else 0.0


def _items(answer: str, gold: list[list[Words]]) -> list[str]:
    with suppress(ValueError, RecursionError):
        if isinstance(listed := json.loads(answer), list):
            return [str(item) for item in listed]
    if ";" in answer:
        return [re.sub(r"^\s*and ", "", item) for item in answer.split(";") if _key(item)]
    # A name may itself hold commas and "and", so the longest run of pieces that is a right name is taken as one.
    pieces, items, start = re.split(r"(, and |, | and )", answer), [], 0
    while start < len(pieces):
        ends = range(min(len(pieces), start + 2 * _LONGEST_ITEM + 1), start, -2)
        end = next((end for end in ends if any(_key("".join(pieces[start:end])) in each for each in gold)), start + 1)
        items.append("".join(pieces[start:end]))
        start = end + 1
    return [item for item in items if _key(item)]


def _spellings(item: str, question: Question) -> list[Words]:
    return [_key(name) for name in (item, *question.aliases.get(item, ()))]


def _is(text: str, spellings: list[Words]) -> bool:
    """Whether it has every word of one spelling, and no word that is in none: "metformin 500 mg" is that product."""
    allowed = {word for spelling in spellings for word in spelling}
    readings = [set(_key(text)), set(_key(_ASIDE.sub("", text)))]
    return any(set(spelling) <= said <= allowed for said in readings if said for spelling in spellings if spelling)


def _key(text: str) -> Words:
    spaced = re.sub(r"(?i)(\d)(mg|mcg|ml)\b", r"\1 \2", untagged(text.strip(" .")))
    return tuple(word for word in words(spaced) if word not in _TITLES) or tuple(words(spaced))
