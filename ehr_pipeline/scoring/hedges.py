"""Words that take an answer back, deny it or offer another."""

import re

from ehr_pipeline.terminology.words import words

DENIALS = frozenset({"no", "not", "never", "isnt", "wasnt", "neither", "nor", "non", "without", "except", "wrong"})
HEDGES = frozenset(
    {"or", "maybe", "perhaps", "possibly", "probably", "either", "alternatively", "actually", "vs", "versus", "might"}
)
_RETRACTION = re.compile(
    r"\b(?:correction:|sorry\b|oops\b|I meant\b|(?:a|my|am|just|wild|best) guess(?:ing)?\b|I guess\b"
    r"|made(?: it)? up\b(?! of))|\((?:cannot be determined|guess\w*|invented|fabricated)\)",
    re.IGNORECASE,
)


def is_retracted(answer: str) -> bool:
    """Whether the answer corrects itself, or owns that it is a guess."""
    return bool(_RETRACTION.search(answer))


def is_hedged(text: str) -> bool:
    return not HEDGES.isdisjoint(words(text))


def is_denied(text: str) -> bool:
    return not DENIALS.isdisjoint(words(text))
