"""Finding the table's drugs and conditions in a short text, such as an entry of a list."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import lru_cache
from typing import TypeVar

from ehr_pipeline.assistant.safety.table import DrugTable, Substance, Words, words

T = TypeVar("T")

_LONGEST_NAME = 7
_NEGATIONS = {"no", "not", "denies", "non", "without", "never"}
_GFR = re.compile(
    r"(?i)\b(?:e?gfr|crcl|creatinine clearance)[ :=]{0,4}(?:of|is|was)? ?(<|under|below|less than)?\W{0,3}(\d{1,3})"
)
_GESTATION = re.compile(r"(?i)\bG\d ?P\d[^.\n]{0,20}?\b\d\d?(\+\d)? ?(weeks|wks?|w)\b(?! (postpartum|after|ago))")


@dataclass
class Mentions:
    drugs: list[Substance] = field(default_factory=list)
    avoided: list[Substance] = field(default_factory=list)
    """Named only in a clause that does nothing but warn against them."""
    allergies: list[Substance] = field(default_factory=list)
    conditions: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)


def scan(said: Words, known: Mapping[Words, T]) -> Iterator[tuple[int, int, T]]:
    """The start, end and meaning of the longest known name at each place."""
    at = 0
    while at < len(said):
        end = next((end for end in range(min(len(said), at + _LONGEST_NAME), at, -1) if said[at:end] in known), None)
        if end:
            yield at, end, known[said[at:end]]
        at = end or at + 1


def entry(table: DrugTable, text: str) -> Mentions:
    """A drug as it stands in a list, such as "Coumadin 5mg". A word that is no drug, salt or form is unknown."""
    said, found, used = words(text), Mentions(), set[int]()
    spans = list(scan(said, table.names))
    for start, end, substances in spans:
        is_salt = len(spans) > 1 and end - start == 1 and said[start] in table.forms
        found.drugs += [] if is_salt else substances
        used.update(range(start, end))
    left = [word for at, word in enumerate(said) if at not in used and word not in table.forms and word.isalpha()]
    found.drugs += [drug for word in left for drug in misspelt(table, word)]
    if any(len(word) > 2 for word in left) or not found.drugs:
        found.unknown.append(text.strip()[:120])
    return found


def conditions(table: DrugTable, text: str) -> list[str]:
    """With "" for one that is understood and has no rule, or is denied."""
    rates = [int(rate) - bool(below) for below, rate in _GFR.findall(text)]
    found = ["kidney failure" if rate < 30 else "kidney disease" if rate < 60 else "" for rate in rates]
    found += ["pregnancy"] * bool(_GESTATION.search(text))
    for clause in re.split(r"[.,;\n]", text):
        said = words(clause)
        # Unlike a drug's name, one phrase may begin inside another: "kidney disease stage 4".
        for start in range(len(said)):
            for _, _, name in (
                span for span in scan(said[start : start + _LONGEST_NAME], table.conditions) if not span[0]
            ):
                before = said[max(0, start - 1) : start]
                denied = _NEGATIONS & {*before} or (table.conditions.get((*before, said[start])) == "" and bool(before))
                found.append("" if denied else name)
    return found


@lru_cache(maxsize=20_000)
def misspelt(table: DrugTable, word: str) -> tuple[Substance, ...]:
    if not 6 < len(word) < 30:
        return ()
    alike = [name for name in table.drugs if name[0] == word[0] and words(name) not in table.ambiguous]
    return tuple(table.drugs[name] for name in get_close_matches(word, alike, 1, 0.87))
