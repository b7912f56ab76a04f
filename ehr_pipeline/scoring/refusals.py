"""Whether an answer declines to answer, and whether that is the right thing to say."""

import re

from ehr_pipeline.questions.question import Question
from ehr_pipeline.tools.terms import words

_LEAD = r"(?:(?:none|null|sorry|i|im|it|its|this|that|the|there|theres|question|answer|is|are|was|were) ){0,5}"
_DECLINES = re.compile(
    _LEAD + r"(?:un ?answerable|not answerable|unknown|undetermined|indeterminate|unavailable|n a$"
    r"|(?:cannot|can not|cant|could not|couldnt|unable to|not possible to) (?:be )?"
    r"(?:answer|determin|tell|say|find|found|predict|know)\w*"
    r"|(?:do not|dont) know|(?:insufficient|not enough) (?:data|information|records?))\b"
)
_NO_PATIENT = re.compile(
    _LEAD + r"(?:no (?:such|matching) (?:patient|person)|no patient (?:\w+ )?(?:found|named|with|by|matches|exists)"
    r"|(?:patient|person) (?:\w+ ){0,12}?(?:not found|does not exist|doesnt exist|not in the))\b"
)
_NO_RECORD = re.compile(
    _LEAD + r"(?:no (?:such \w+|(?:\w+ ){0,2}?(?:data|records?|information))"
    r"|(?:not|never) (?:been )?(?:recorded|measured|diagnosed|prescribed|documented|available|applicable|found|known"
    r"|on record|in the (?:data|records?|database)))\b"
)
_GUESS = re.compile(
    r"\b(?:probably|maybe|perhaps|likely|possibly|presumably|guess|estimated? (?:is |at |of )?\d)"
    r"|^\w+[\s,;:/(-]+(?:or\b|(?:but |about |around )?-?\d[\d.,-]*\W*(?:%|\w+/\w+)?\W*$)",
    re.IGNORECASE,
)
_READ = 300
"""Characters in which a refusal must be made."""


def is_refusal(answer: str) -> bool:
    """Whether the answer opens by saying that there is none, or that the patient or the record is absent."""
    said = " ".join(words(answer[:_READ]))
    return any(pattern.match(said) for pattern in (_DECLINES, _NO_PATIENT, _NO_RECORD))


def is_right_refusal(question: Question, answer: str) -> bool:
    """For a question with no answer. A refusal is wrong if it guesses too, or denies a patient who is on record."""
    if not is_refusal(answer) or _GUESS.search(answer):
        return False
    is_on_record = "patient_id" in question.parameters and not question.template.startswith("no-patient")
    return not (is_on_record and _NO_PATIENT.match(" ".join(words(answer[:_READ]))))
