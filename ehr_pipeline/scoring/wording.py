"""A name as words that can be compared: without case, accents, tags or titles, and with synonyms made alike."""

import re
from functools import cache, lru_cache

from ehr_pipeline.scoring.plain_text import plain
from ehr_pipeline.terminology import data, drugs
from ehr_pipeline.terminology.lexicon import exact_synonyms
from ehr_pipeline.terminology.words import american, phrases, singular, untagged, words

Words = tuple[str, ...]

_SILENT = frozenset({"dr", "doctor", "md", "mr", "mrs", "ms", "inc", "llc", "ltd", "the", "of", "for", "and"})
_AMOUNT = re.compile(r"(?<![\w.])(\d{1,9}(?:\.\d+)?|\.\d+) ?(mg|mcg|[μu]g|g|ml|unt|units?|iu|hr|actuat|meq)\b", re.I)
_MILLIGRAMS = {"g": 1000, "mg": 1, "mcg": 0.001, "ug": 0.001, "μg": 0.001}
_SAME_UNIT = {"unit": "unt", "units": "unt", "iu": "unt"}


@lru_cache(maxsize=4096)
def spelling(name: str) -> Words:
    """The name's own words in order. An amount and its unit are one word, and a sign such as that of A+ is one."""
    text = untagged(plain(name).strip(" .\"'"))
    text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", text)
    text = re.sub(r"(?<=\w)\+(?!\w)| \+$", " positive ", text)
    text = re.sub(r"(?<=\w) ?-$", " negative", text)
    text = text.replace("<", " below ").replace(">", " above ")
    found: list[str] = []
    position = 0
    for match in _AMOUNT.finditer(text):
        value, unit = float(match[1]), match[2].lower()
        word = amount(value * _MILLIGRAMS[unit]) if unit in _MILLIGRAMS else f"{value:g}{_SAME_UNIT.get(unit, unit)}"
        found += [*words(text[position : match.start()]), word]
        position = match.end()
    return (*found, *words(text[position:]))


@lru_cache(maxsize=4096)
def wording(name: str) -> Words:
    """The name's words less its titles. A brand gives way to its ingredients, and a synonym to the usual words."""
    found = _american(name)
    said: list[str] = []
    position = 0
    for phrase in phrases(tuple(map(singular, found)), _synonyms()):
        said += _synonyms().get(phrase) or found[position : position + len(phrase)]
        position += len(phrase)
    return tuple(word for word in said if word not in _SILENT) or tuple(said)


def amount(milligrams: float) -> str:
    """The word for a mass, whichever unit it was written in."""
    return f"{milligrams:.10g}mg"


@cache
def known_drugs() -> frozenset[str]:
    """The drugs whose name is one word."""
    return frozenset(name.lower() for name in drugs.ingredients() if name.isalpha())


@cache
def _synonyms() -> dict[Words, Words]:
    same = exact_synonyms() | data.table("words")["in_answers"]
    return {tuple(map(singular, _american(name))): _american(meaning) for name, meaning in same.items()}


def _american(name: str) -> Words:
    return tuple(map(american, spelling(name)))
