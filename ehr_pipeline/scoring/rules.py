"""Scoring an answer by its form, with no model. docs/scoring.md states the rules."""

import re
from collections import Counter
from dataclasses import dataclass, replace

from ehr_pipeline.questions.numbers_and_dates import DATE, NUMBER, Measurement, dates_in, measurement, number
from ehr_pipeline.questions.own import DECIMALS
from ehr_pipeline.questions.question import Question
from ehr_pipeline.scoring import lists
from ehr_pipeline.scoring.answers import written
from ehr_pipeline.scoring.labels import is_the_label
from ehr_pipeline.scoring.names import is_the_name
from ehr_pipeline.scoring.numbers import score_identifier, score_measurement, score_number
from ehr_pipeline.scoring.plain_text import plain
from ehr_pipeline.scoring.refusals import is_hedged, is_refusal, is_retracted, is_right_refusal
from ehr_pipeline.scoring.wording import spelling
from ehr_pipeline.terminology.words import words

_ASIDE = re.compile(r"\([^()]*\)")
_NOT_THAT_DAY = re.compile(
    r"(?:\b(?:not|before|after|by|until|since|between|than|prior to|week of)(?: on)?|[<>≤≥]|\d ?(?:to|and|-|/)) ?DATE"
    r"|DATE ?(?:[/±+]|(?:-|to|and) ?\d\d?(?![\d:])|(?:and|onwards?|at the (?:earliest|latest))\b)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Scores:
    score: float
    """The strict score: 0 or 1."""
    lenient: float
    """The score by the published rubric: 0, 0.5 or 1."""
    precision: float | None = None
    recall: float | None = None
    """The share of the gold's items that were given. Only a list has a recall and a precision."""


def scores(question: Question, answer: str | None) -> Scores:
    """The scores of an answer, which is None for a cell that gave none."""
    answer = " ".join(plain(answer or "").split())
    if question.answer is None:
        return _all_or_nothing(is_right_refusal(question, answer))
    found = _by_form(question, answer, question.answer)
    if is_retracted(answer) and not is_retracted(written(question.answer)):
        return replace(found, score=0.0)
    return found


def _by_form(question: Question, answer: str, gold: float | str | list[str]) -> Scores:
    if not answer or is_declined(question, answer):
        return Scores(0.0, 0.0, 0.0, 0.0) if isinstance(gold, list) else Scores(0.0, 0.0)
    if isinstance(gold, list):
        overlap = lists.overlap(question, answer, gold)
        return Scores(overlap.strict, overlap.lenient, overlap.precision, overlap.recall)
    if measured := _as_measurement(question, gold):
        is_as_written = answer == plain(str(gold))
        return Scores(1.0, 1.0) if is_as_written else Scores(*score_measurement(question, answer, measured))
    if not isinstance(gold, str):
        return Scores(*score_number(question, answer, gold))
    if question.form in ("number", "count"):
        return Scores(*score_identifier(question, answer, gold))
    if question.form == "date":
        return _all_or_nothing(_is_the_date(answer, gold))
    if question.form == "label":
        return _all_or_nothing(is_the_label(question, answer, gold))
    return _name(question, answer, gold)


def _as_measurement(question: Question, gold: float | str) -> Measurement | None:
    """Return the gold as a person wrote it, if that was with decimals, a unit or a bound."""
    if not isinstance(gold, str):
        return measurement(f"{gold:.{question.parameters[DECIMALS]}f}") if DECIMALS in question.parameters else None
    found = None if question.form == "label" else measurement(plain(gold))
    return found if found and (found.unit or found.bound) else None


def score(question: Question, answer: str) -> float:
    """The strict score."""
    return scores(question, answer).score


def is_declined(question: Question, answer: str) -> bool:
    """Whether the answer is a refusal. Gold that itself reads like one, such as "Unknown", is an answer."""
    if not is_refusal(answer):
        return question.answer is None and is_right_refusal(question, answer)
    gold = question.answer if isinstance(question.answer, list) else [question.answer]
    said = words(answer)
    return not any(
        isinstance(item, str) and is_refusal(item) and said[: len(words(item))] == words(item) for item in gold
    )


def exact_match(question: Question, answer: str) -> bool:
    if isinstance(question.answer, list) and question.answer:
        return set(map(spelling, answer.split(";"))) == set(map(spelling, question.answer))
    if isinstance(question.answer, int | float):
        return bool(re.fullmatch(NUMBER, answer)) and number(answer) == question.answer
    return spelling(answer) == spelling(written(question.answer))


def token_overlap(question: Question, answer: str) -> float:
    """The F1 of the two texts' words."""
    gold, given = Counter(words(written(question.answer))), Counter(words(answer))
    return 2 * (gold & given).total() / max(1, gold.total() + given.total())


def _name(question: Question, answer: str, gold: str) -> Scores:
    gold = plain(gold)
    if answer == gold:
        return _all_or_nothing(True)
    if re.fullmatch(r"\d{2,3}/\d{2,3}(?: ?mm ?Hg)?", gold):
        gold, answer = _pressure(gold), _pressure(answer)
    return _all_or_nothing(is_the_name(question, answer, gold))


def _pressure(text: str) -> str:
    """The text with "BP 128 over 82mmHg" as 128/82."""
    pattern = r"(?i)(?:\b(?:BP|blood pressure)(?::| is| was| of)? )?(\d+)(?: ?/ ?| over )(\d+)(?: ?mm ?Hg)?"
    return re.sub(pattern, r"\1/\2", text)


def _all_or_nothing(is_right: bool) -> Scores:
    return Scores(float(is_right), float(is_right))


def _is_the_date(answer: str, gold: str) -> bool:
    """Whether the answer gives that day and no other, and not as a guess among others or as a limit."""
    text = re.sub(r"\b(\d{4}) ?[-年 ] ?(\d\d?) ?[-月 ] ?(\d\d?)(?!\d)日?", r"\1-\2-\3", answer)
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)\b", r"\1-\2-\3", text)
    text = re.sub(r"\b(\d\d?)([A-Za-z]{3})(\d{4})\b", r"\1 \2 \3", text)
    text = re.sub(r"\b(\d{4})[ -]([A-Z][a-z]{2,8})[ -](\d\d?)\b(?![:,])", r"\3 \2 \1", text)
    text = re.sub(r"(?<=\d),(?=\d{4}\b)", ", ", text)
    outside = _ASIDE.sub(lambda aside: aside[0] if is_hedged(aside[0]) else "", text)
    text = outside if dates_in(outside) else text
    if re.search(r"\bor\b", text, re.IGNORECASE) or _NOT_THAT_DAY.search(DATE.sub("DATE", text)):
        return False
    is_dotted = bool(re.search(r"\b\d\d?\.\d\d?\.\d{4}", text))  # only those who write the day first use dots
    return {day.isoformat() for day in dates_in(text, day_first=is_dotted)} == {gold}
