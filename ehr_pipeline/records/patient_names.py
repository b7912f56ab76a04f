"""Patients' names as people type them: with no accents, and without the digits that Synthea appends."""

import re

from ehr_pipeline.terminology.words import unaccented


def as_typed(name: str) -> str:
    """A name without its accents and without the digits at the end of its words."""
    return re.sub(r"(?<=[^\W\d_])\d+\b", "", unaccented(name))


def folded(name: str) -> tuple[str, ...]:
    """A name's words in lower case, in which two spellings of the name are equal."""
    return tuple(re.findall(r"\w+", as_typed(name).casefold()))
