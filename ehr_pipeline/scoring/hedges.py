"""Words that take an answer back, deny it or offer another."""

from ehr_pipeline.tools.terms import words

DENIALS = frozenset({"no", "not", "never", "isnt", "wasnt", "neither", "nor", "non", "without", "except", "wrong"})
HEDGES = frozenset(
    {"or", "maybe", "perhaps", "possibly", "probably", "either", "alternatively", "actually", "vs", "versus", "might"}
)


def is_hedged(text: str) -> bool:
    return not HEDGES.isdisjoint(words(text))


def is_denied(text: str) -> bool:
    return not DENIALS.isdisjoint(words(text))
