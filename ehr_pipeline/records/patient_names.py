"""Patients' names as people type them: with no accents, and without the digits that Synthea appends."""

import re
import unicodedata


def as_typed(name: str) -> str:
    unaccented = "".join(sign for sign in unicodedata.normalize("NFKD", name) if not unicodedata.combining(sign))
    return re.sub(r"(?<=[^\W\d_])\d+\b", "", unaccented)


def folded(name: str) -> tuple[str, ...]:
    """The words by which two spellings of a name are the same."""
    return tuple(re.findall(r"\w+", as_typed(name).casefold()))
