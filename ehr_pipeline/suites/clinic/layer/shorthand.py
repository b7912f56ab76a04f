"""Shorthand and slips of the keyboard, which a reader sees through and a search for a word does not."""

import re
from collections import defaultdict
from functools import cache
from random import Random

from ehr_pipeline.suites.clinic.layer import references, sentences
from ehr_pipeline.suites.clinic.value_sets import SETS

_SHORTHAND = {
    "another hospital": "OSH",
    "because of": "d/t",
    "days ago": "d ago",
    "diagnosed": "dx'd",
    "diagnosis": "dx",
    "discontinued": "d/c'd",
    "doctor": "doc",
    "father": "dad",
    "hospital": "hosp",
    "inpatient": "inpt",
    "medicine": "med",
    "minutes": "min",
    "mother": "mom",
    "patient": "pt",
    "pharmacy": "pharm",
    "prescribed": "rx'd",
    "previous": "prev",
    "received": "rec'd",
    "report": "rpt",
    "weeks": "wks",
    "with": "w/",
    "yesterday": "yest",
}
_IN_FULL = {short: full for full, short in _SHORTHAND.items()}
_CAN_BE_SHORTENED = re.compile(rf"\b(?:{'|'.join(_SHORTHAND)})(?![\w'-])")
_SHORTENED = re.compile(rf"(?<![\w/])(?:{'|'.join(map(re.escape, _IN_FULL))})(?![\w/])")
_WORD = re.compile(r"\b[A-Za-z][a-z]{4,}\b")

_SHORTENED_SHARE = 0.5
_MISSPELT_CLINICAL_WORDS, _MISSPELT_OTHER_WORDS = 0.3, 0.1
_SHORTEST_MISSPELT = 6
_SHORTEST_TO_LOSE_A_LETTER = 9
"""A shorter word that loses a letter too easily becomes another word."""

_CLINICAL_WORDS = {
    word.lower()
    for members in SETS.values()
    for name in (*members.in_notes, *members.drugs, *(brand for brands in members.drugs.values() for brand in brands))
    for word in _WORD.findall(name)
}


def as_jotted(text: str, random: Random) -> str:
    """The text as someone in a hurry types it. Figures, units and the names of months are never changed."""

    def shortened(match: re.Match[str]) -> str:
        return _SHORTHAND[match[0]] if random.random() < _SHORTENED_SHARE else match[0]

    def misspelt(match: re.Match[str]) -> str:
        word = match[0].lower()
        share = _MISSPELT_CLINICAL_WORDS if word in _CLINICAL_WORDS else _MISSPELT_OTHER_WORDS
        if word not in _slips() or random.random() >= share:
            return match[0]
        return match[0][0] + random.choice(_slips()[word])[1:]

    return _WORD.sub(misspelt, _CAN_BE_SHORTENED.sub(shortened, text))


def as_meant(text: str) -> str:
    """The text that was jotted, with its spelling put right and its shorthand written out."""

    def corrected(match: re.Match[str]) -> str:
        return match[0][0] + _corrections().get(match[0].lower(), match[0])[1:]

    return _SHORTENED.sub(lambda match: _IN_FULL[match[0]], _WORD.sub(corrected, text))


@cache
def _corrections() -> dict[str, str]:
    """The word that each misspelling stands for. One that could stand for two words is never used."""
    phrases = [*references.PHRASES, *sentences.PHRASES]
    words = _CLINICAL_WORDS | {word.lower() for phrase in phrases for word in _WORD.findall(phrase)}
    meanings = defaultdict(set)
    for word in words:
        for slip in _misspellings(word):
            meanings[slip].add(word)
    return {slip: min(meant) for slip, meant in sorted(meanings.items()) if len(meant) == 1 and slip not in words}


@cache
def _slips() -> dict[str, list[str]]:
    """The misspellings that are used for each word."""
    found = defaultdict(list)
    for slip, word in _corrections().items():
        found[word].append(slip)
    return dict(found)


def _misspellings(word: str) -> set[str]:
    """The word with one inner letter doubled, swapped with the next, or left out."""
    if len(word) < _SHORTEST_MISSPELT:
        return set()
    found = set()
    for place in range(1, len(word) - 2):
        before, letter, following, after = word[:place], word[place], word[place + 1], word[place + 2 :]
        if letter != following:
            found.add(before + following + letter + after)
        if letter not in (following, before[-1]):
            found.add(before + letter + letter + following + after)
        if len(word) >= _SHORTEST_TO_LOSE_A_LETTER:
            found.add(before + following + after)
    return found
