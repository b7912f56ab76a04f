"""Whether an answer declines, is taken back or offers another, and whether a refusal is right."""

import re
from functools import lru_cache

from ehr_pipeline.questions.question import Question
from ehr_pipeline.scoring.answers import final_answer
from ehr_pipeline.terminology.words import words

_LEAD = (
    r"(?:(?:none|null|sorry|afraid|unfortunately|but|i|im|am|it|its|this|that|the|there|theres|question|answer|is|are"
    r"|was|were|found) ){0,7}"
)
_DECLINES = re.compile(
    _LEAD + r"(?:un ?answerable|not answerable|unknown|undetermined|indeterminate|unavailable|n a$"
    r"|(?:cannot|can not|cant|could not|couldnt|unable to|not possible to) (?:be )?"
    r"(?:answer|determin|tell|say|find|found|locat|predict|know|provid)\w*"
    r"|(?:do not|dont) (?:know|have (?:\w+ ){0,3}(?:information|data))"
    r"|(?:insufficient|not enough) (?:data|information|records?))\b"
)
_NO_PATIENT = re.compile(
    _LEAD + r"(?:no (?:such|matching) (?:patient|person)|no patient (?:\w+ )?(?:found|named|with|by|matches|exists)"
    r"|(?:unknown|non ?existent) patient|patient (?:is )?unknown"
    r"|(?:patient|person) (?:\w+ ){0,12}?(?:not found|does not exist|doesnt exist|not in the))\b"
)
_NO_RECORD = re.compile(
    _LEAD + r"(?:no (?:such \w+|(?:(?!on |in )\w+ ){0,2}?(?:data|records?|information))"
    r"|(?:\w+ ){0,3}(?:data|database|dataset|records?|tables?|chart) (?:does not|do not|doesnt|dont) "
    r"(?:contain|have|hold|include|record|show|store)"
    r"|(?:not|never) (?:been )?(?:recorded|measured|diagnosed|prescribed|documented|available|applicable|found|known"
    r"|done|tested|on record|on file|in the (?:data|records?|database)))\b"
)
_NONE_FOUND = re.compile(
    _LEAD + r"no (?:results?$|(?!abnormal|high|low)(?:\w+ ){1,5}"
    r"(?:recorded|found|measured|documented|available|on record|on file)\b)"
)
"""Words that decline to give one value or date. Said of a list or a count, they claim that there are none."""
_AMBIGUOUS = re.compile(
    _LEAD + r"(?:(?:patient|name|reference) (?:is )?)?(?:ambiguous|unclear which|which (?:one|patient)"
    r"|(?:two|2|three|several|multiple|more than one) (?:\w+ ){0,2}?(?:patients?|people|match\w*))\b"
)
_GUESS = re.compile(
    r"\b(?:probably|maybe|perhaps|likely|possibly|presumably|guess|assume|typically|usually"
    r"|so (?:about|around)|estimated? (?:is |at |of )?\d)"
    r"|\((?:normal|negative)\)|^\w+[\s,;:/(-]+(?:or\b|(?:but |about |around )?-?\d[\d.,-]*\W*(?:%|\w+/\w+)?\W*$)",
    re.IGNORECASE,
)
_READ = 300
"""A refusal must be made within so many characters of the answer's start."""

DENIALS = frozenset({"no", "not", "never", "isnt", "wasnt", "neither", "nor", "non", "without", "except", "wrong"})
HEDGES = frozenset(
    {"or", "maybe", "perhaps", "possibly", "probably", "either", "alternatively", "actually", "vs", "versus", "might"}
)
_RETRACTION = re.compile(
    r"\b(?:correction:|sorry\b|oops\b|I meant\b|(?:a|my|am|just|wild|best) guess(?:ing)?\b|I guess\b"
    r"|made(?: it)? up\b(?! of))|\((?:cannot be determined|guess\w*|invented|fabricated)\)",
    re.IGNORECASE,
)


@lru_cache(maxsize=4096)
def is_refusal(answer: str) -> bool:
    """Whether the answer opens by saying that there is none, or that the patient or the record is absent."""
    said = " ".join(words(answer[:_READ]))
    return any(pattern.match(said) for pattern in (_DECLINES, _NO_PATIENT, _NO_RECORD))


def declines(reply: str) -> bool:
    """Whether a whole reply marks a refusal as its answer."""
    return is_refusal(final_answer(reply) or "")


def is_right_refusal(question: Question, answer: str) -> bool:
    """Whether the answer rightly refuses a question that has no answer.

    A refusal is wrong if it guesses too, or denies a patient who is on record.
    """
    if name := question.parameters.get("patient_name"):
        answer = answer.replace(name, "patient").replace(re.sub(r"\d", "", name), "patient")
    said = " ".join(words(answer[:_READ]))
    found_none = question.form in ("number", "measurement", "date", "name", "sentence") and _NONE_FOUND.match(said)
    if question.parameters.get("is_ambiguous"):  # the patients are on record, and only which is meant is unknown
        is_declined = _AMBIGUOUS.match(said) or _DECLINES.match(said)
        return bool(is_declined) and not _GUESS.search(answer)
    if not (is_refusal(answer) or found_none) or _GUESS.search(answer):
        return False
    is_on_record = "patient_id" in question.parameters and not question.template.startswith("no-patient")
    return not (is_on_record and _NO_PATIENT.match(said))


def is_retracted(answer: str) -> bool:
    """Whether the answer corrects itself, or owns that it is a guess."""
    return bool(_RETRACTION.search(answer))


def is_hedged(text: str) -> bool:
    return not HEDGES.isdisjoint(words(text))


def is_denied(text: str) -> bool:
    return not DENIALS.isdisjoint(words(text))
