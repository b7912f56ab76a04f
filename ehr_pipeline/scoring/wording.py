"""A name as words that can be compared: without case, accents, tags or titles, and with synonyms made alike."""

import re
from functools import cache, lru_cache

from ehr_pipeline.questions.terms import untagged
from ehr_pipeline.scoring.plain_text import plain
from ehr_pipeline.terminology import drugs, everyday
from ehr_pipeline.terminology.words import BRITISH_LETTER, words

Words = tuple[str, ...]

_SILENT = frozenset({"dr", "doctor", "md", "mr", "mrs", "ms", "inc", "llc", "ltd", "the", "of", "for", "and"})
_AMOUNT = re.compile(r"(?<![\w.])(\d{1,9}(?:\.\d+)?|\.\d+) ?(mg|mcg|[μu]g|g|ml|unt|units?|iu|hr|actuat|meq)\b", re.I)
_MILLIGRAMS = {"g": 1000, "mg": 1, "mcg": 0.001, "ug": 0.001, "μg": 0.001}
_SAME_UNIT = {"unit": "unt", "units": "unt", "iu": "unt"}
_LONGEST_SYNONYM = 4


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
    while position < len(found):
        for length in range(_LONGEST_SYNONYM, 0, -1):
            phrase = found[position : position + length]
            meaning = _synonyms().get(phrase) or _synonyms().get((*phrase[:-1], singular(phrase[-1])))
            if meaning:
                break
        said += meaning or phrase
        position += len(phrase)
    return tuple(word for word in said if word not in _SILENT) or tuple(said)


def singular(word: str) -> str:
    """One form for a word and its plural. It need not be English."""
    if len(word) <= 3 or not word.isalpha() or word.endswith(("ss", "us", "is")):
        return word
    if word.endswith("ies"):
        return word.removesuffix("ies") + "y"
    return word.removesuffix("es") if word.endswith(("oes", "shes", "xes", "sses")) else word.removesuffix("s")


def amount(milligrams: float) -> str:
    """The word for a mass, whichever unit it was written in."""
    return f"{milligrams:.10g}mg"


@cache
def known_drugs() -> frozenset[str]:
    """The drugs whose name is one word."""
    return frozenset(name.lower() for name in drugs.ingredients() if name.isalpha())


@cache
def _synonyms() -> dict[Words, Words]:
    meanings = drugs.other_names() | everyday.SAME_WORDS
    return {_american(name): _american(meaning) for name, meaning in meanings.items()}


def _american(name: str) -> Words:
    return tuple(BRITISH_LETTER.sub("", word) for word in spelling(name))
