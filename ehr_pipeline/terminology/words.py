"""Text as words that can be compared."""

import re
import unicodedata
from collections.abc import Container, Iterator
from functools import lru_cache

Key = tuple[str, ...]

TAG = re.compile(
    r"\s*\((disorder|finding|situation|person|procedure|regime/therapy|morphologic abnormality|event|substance"
    r"|organism|record artifact|physical object|observable entity|environment|qualifier value)\)\s*$",
    re.I,
)
"""What SNOMED CT puts after a name."""
_BRITISH_LETTER = re.compile(
    r"(?<=[a-z])a(?=em[aioy]|esth|ediatr|edic|ecol)|\bo(?=edem|esoph|estr)|(?<=\bf)o(?=et[au])|(?<=[hn])o(?=ea\b)"
    r"|(?:(?<=tumo)|(?<=labo)|(?<=havio))u(?=r)"
)
"""The letter that the American spelling leaves out, as in anaemia, oedema, apnoea and tumour."""
_STRENGTH = re.compile(r"(\d)(mg|mcg|ml)\b", re.I)
_PLURAL = re.compile(r"(?:(?<=sh|ss)|(?<=x)|(?<=\w{3}o))es$|(?<![su])s$")
_APOSTROPHE = re.compile(r"['’]s\b|['’]")
_WORD = re.compile(r"\d+\.\d+|[^\W_]+")
_LONGEST_PHRASE = 10
_PREFIX = re.compile(r"\b(non|pre)[-‐‑ ](?=[a-z])", re.I)


def untagged(description: str) -> str:
    """Return a description without its SNOMED CT tag, such as "(disorder)"."""
    return " ".join(TAG.sub("", description).split())


def unaccented(text: str) -> str:
    """Return the text without accents and invisible characters."""
    if text.isascii():
        return text
    return "".join(c for c in unicodedata.normalize("NFKD", text) if unicodedata.category(c) not in ("Mn", "Cf"))


def words(text: str) -> list[str]:
    """Whole words, without case, accents, invisible characters, apostrophes or a possessive."""
    return _WORD.findall(_APOSTROPHE.sub("", unaccented(text).casefold()))


@lru_cache(maxsize=16_384)
def key(text: str) -> Key:
    """The words of a name or term, without its tag, plurals or British spelling.

    "Non" and "pre" are joined to the next word, so that "non-small cell" does not hold "small cell".
    """
    spaced = _PREFIX.sub(r"\1", _STRENGTH.sub(r"\1 \2", TAG.sub("", text)))
    return tuple(singular(american(word)) for word in words(spaced))


@lru_cache(maxsize=16_384)
def word_set(text: str) -> frozenset[str]:
    """The words of a phrase whose order does not matter: "cancer of breast" is "breast cancer"."""
    return frozenset(key(text)) - {"of"}


def phrases(said: Key, *tables: Container[Key]) -> Iterator[Key]:
    """The words in order, with each longest run that one of the tables knows as one phrase."""
    start = 0
    while start < len(said):
        runs = (said[start : start + length] for length in range(min(_LONGEST_PHRASE, len(said) - start), 1, -1))
        phrase = next((run for run in runs if any(run in table for table in tables)), said[start : start + 1])
        yield phrase
        start += len(phrase)


def listed(text: str, separator: str = ",") -> list[str]:
    return [item.strip() for item in text.split(separator) if item.strip()]


def american(word: str) -> str:
    """Return a word in its American spelling."""
    return _BRITISH_LETTER.sub("", word)


def singular(word: str) -> str:
    """One form for a word and its plural. It need not be English."""
    if len(word) <= 3 or not word.isalpha():
        return word
    return word.removesuffix("ies") + "y" if word.endswith("ies") else _PLURAL.sub("", word)
