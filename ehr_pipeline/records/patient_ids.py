"""Which patient ids a text gives. An id may be a plain number, so "over 65" must not be read as patient 65."""

import re
from collections.abc import Container

_ORDINARY = re.compile(r"[\d.-]+|[^\W\d_]+|[A-Z]\d\w*\.\w+|[A-Z]\d{2,4}")
"""A number, a word or what looks like a diagnosis code. In a text, these seldom name a patient."""

_AFTER_A_LABEL = re.compile(
    r"""\b(?:patient|subject|person|pt|mrn|id)(?:[ _]?(?:id|number|no\.))?
        (?=(?:\s*[:=\#/]\s*|\s+)["']?(?P<id>[^\s,;()"'’?!]+))""",
    re.IGNORECASE | re.VERBOSE,
)
_IN_BRACKETS = re.compile(r"\(id (?P<id>[^()]+)\)")
_LONG_NUMBER = re.compile(r"(?<![\w.|-])(?P<id>-?\d{7,})(?![\w-]|\.\d)")

_OTHER_THING = re.compile(
    r"\b(?:encounter|stay|visit|admission|hadm|record|note|order|item|concept|code|provider|clinician)[\s(]*$", re.I
)
_CODE_SYSTEM = re.compile(r"(?:\(\S+|\b(?:id|snomed|ct|loinc|rxnorm|ndc|omop|icd\S*))[\s:]+$", re.I)
_QUANTITY = re.compile(r"\s*(?:%|(?:years?|yrs?|y/?o|months?|weeks?|days?|hours?|or older|or over|and over)\b)", re.I)
_NEARBY = 200
"""How many characters before an id are searched for a word that says what it identifies."""


def ids_in(text: str, known: Container[str]) -> set[str]:
    """The known ids that the text gives.

    An id that could be an ordinary number or word counts if it is the whole text or has a label, as in "patient 65".
    A number too long to be a quantity needs no label, unless another number has one.
    """
    if text.strip() in known:
        return {text.strip()}
    labelled = _labelled(text)
    tokens = re.findall(r"[\w-]+", text) + re.findall(r"(?<![\w-])[\w-]+(?:\.[\w-]+)+", text)
    given = labelled | {token for token in tokens if not _ORDINARY.fullmatch(token)}
    if not any(token.lstrip("-").isdigit() for token in labelled):
        given |= _long_numbers(text)
    return {token for token in given if token in known}


def _labelled(text: str) -> set[str]:
    """What follows "patient", "id" and the like, except as in "encounter id 7" and "a patient 65 years old"."""
    given = set()
    for found in (*_AFTER_A_LABEL.finditer(text), *_IN_BRACKETS.finditer(text)):
        has_a_bare_label = found[0].lower().lstrip("(").startswith("id")
        if has_a_bare_label and _OTHER_THING.search(_before(found)):
            continue
        if not _QUANTITY.match(text, found.end("id")):
            given.add(found["id"].rstrip(".:"))
    return given


def _long_numbers(text: str) -> set[str]:
    """The numbers of seven digits or more that are not given as a code or as another thing's id."""
    return {
        found["id"]
        for found in _LONG_NUMBER.finditer(text)
        if not _OTHER_THING.search(_before(found)) and not _CODE_SYSTEM.search(_before(found))
    }


def _before(found: re.Match[str]) -> str:
    return found.string[max(0, found.start() - _NEARBY) : found.start()]
