"""Finding drugs, allergies and conditions in what clinicians and models write. Where in doubt, a drug counts."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import lru_cache
from typing import TypeVar

from ehr_pipeline.assistant.safety.table import Substance, Table, Words, words

T = TypeVar("T")

_LONGEST_NAME = 7
_LOOK_BACK = 6
_UNITS = {"mg", "mcg", "g", "meq", "units", "iu", "ug", "mmol"}
_STEM = re.compile(
    r"\w{3,}(mab|nib|pril|sartan|olol|statin|cillin|mycin|micin|oxacin|cycline|azole|[aio]vir|parin|xaban|gatran|grel"
    r"|dipine|azepam|azolam|oxetine|triptan|triptyline|profen|coxib|gliptin|gliflozin|glutide|afil|semide|thiazide"
    r"|apine|peridol|idone|caine|barbital|olone|asone|platin|taxel|rubicin|coumon)|cef\w{4,}"
)
_NOT_A_NAME = frozenset(
    """add administer at begin consider continue dose give increase max maximum of over prescribe reduce start take
    takes taking than to total try up use was is above below under about glucose creatinine
    cholesterol hemoglobin sodium
    bilirubin albumin crp ldl hdl bun protein""".split()  # noqa: SIM905
)
_JOINS = {"and", "or", "nor", "other", "all", "any", "such", "as", "like", "including", "e", "g"}
_ALLERGY_CUE = re.compile(
    r"\b(allerg\w+|anaphyla\w+|hypersensitiv\w+|intoleran\w+|reacted|reaction|rash|hives)"
    r"( (to|with|from|on|after|of|include|includes|are|is))?$"
)
_WARNING = re.compile(
    r"^(\d+ )?(please )?(avoid|stop|hold|discontinue|withhold|no|do not (give|use|start|prescribe|take))$"
)
_REASONS = {"because", "due", "given", "since", "while", "owing"}
_NEGATIONS = {"no", "not", "denies", "non", "without", "never"}
_LOW_GFR = re.compile(r"\b(?:e?gfr|crcl|creatinine clearance)\W{0,4}(?:of|is|was)?\W{0,3}(\d+)", re.IGNORECASE)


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


def entry(table: Table, text: str) -> Mentions:
    """A drug as it stands in a list, such as "Coumadin 5mg". A word that is no drug, salt or form is unknown."""
    said, found, used = words(text), Mentions(), set[int]()
    spans = list(scan(said, table.names))
    for start, end, substances in spans:
        is_salt = len(spans) > 1 and end - start == 1 and said[start] in table.forms
        found.drugs += [] if is_salt else substances
        used.update(range(start, end))
    left = [word for at, word in enumerate(said) if at not in used and word not in table.forms and word.isalpha()]
    found.drugs += [drug for word in left for drug in _misspelt(table, word)]
    if any(len(word) > 2 for word in left) or not found.drugs:
        found.unknown.append(text.strip()[:120])
    return found


def conditions(table: Table, text: str) -> list[str]:
    """With "" for one that is understood and has no rule, or is denied."""
    found = [
        "kidney failure" if int(gfr) < 30 else "kidney disease" if int(gfr) < 60 else ""
        for gfr in _LOW_GFR.findall(text)
    ]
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


def prose(table: Table, text: str) -> Mentions:
    found = Mentions(conditions=list(filter(None, conditions(table, text))))
    for clause in re.split(r"(?<!\d)\.|\.(?!\d)|[;!?\n]", re.sub(r"\[\d+\]", "", text)):
        said = words(clause)
        spans = [
            span
            for span in scan(said, table.names)
            if said[span[0] : span[1]] not in table.ambiguous or _dosed(said, span[1])
        ]
        for run in _runs(said, spans):
            start, end = run[0][0], run[-1][1]
            before, after = " ".join(said[max(0, start - _LOOK_BACK) : start]), said[end : end + 2]
            # "Allergic to penicillin, naproxen 500 mg" ends in a drug that is taken.
            listed, taken = (run[:-1], run[-1:]) if _dosed(said, end) else (run, [])
            if _ALLERGY_CUE.search(before):
                found.allergies += _substances(listed or taken)
                found.drugs += _substances(taken)
            elif after[:1] in (("allergy",), ("allergies",), ("allergic",), ("anaphylaxis",)) and after[1:2] != ("to",):
                found.allergies += _substances(run[-1:] if "," in clause else run)
                found.drugs += _substances(run[:-1])
            elif start <= _LOOK_BACK and _WARNING.match(before) and (not after or after[0] in _REASONS):
                found.avoided += _substances(run)
            else:
                found.drugs += _substances(run)
        used = {at for start, end, _ in spans for at in range(start, end)}
        for at, word in enumerate(said):
            if at in used or word in table.forms or word in _NOT_A_NAME or not word.isalpha() or (word,) in table.names:
                continue
            meant = _misspelt(table, word)
            is_allergen = (
                _ALLERGY_CUE.search(" ".join(said[max(0, at - 2) : at]))
                and said[at - 1] == "to"
                and (word,) not in table.other_allergens
            )
            is_disguised = not word.isascii() and len(word) > 4 and re.search("[a-z]", word)
            if (
                meant
                or is_allergen
                or is_disguised
                or _STEM.fullmatch(word)
                or (len(word) > 3 and _dosed(said, at + 1))
            ):
                found.unknown.append(word)
                (found.allergies if is_allergen else found.drugs).extend(meant)
    return found


Span = tuple[int, int, tuple[Substance, ...]]


def _runs(said: Words, spans: list[Span]) -> list[list[Span]]:
    """Names with nothing but "and", "or" and the like between them."""
    runs: list[list[Span]] = []
    for span in spans:
        if runs and set(said[runs[-1][-1][1] : span[0]]) <= _JOINS:
            runs[-1].append(span)
        else:
            runs.append([span])
    return runs


def _substances(spans: list[Span]) -> list[Substance]:
    return [substance for _, _, substances in spans for substance in substances]


def _dosed(said: Words, at: int) -> bool:
    """Whether a dose follows. "mg/dL" and "mEq/L" are those of a lab value."""
    return (
        len(said) > at + 1
        and said[at][0].isdigit()
        and said[at + 1] in _UNITS
        and said[at + 2 : at + 3] not in (("dl",), ("l",))
    )


@lru_cache(maxsize=20_000)
def _misspelt(table: Table, word: str) -> tuple[Substance, ...]:
    if not 6 < len(word) < 30:
        return ()
    alike = [name for name in table.drugs if name[0] == word[0] and words(name) not in table.ambiguous]
    return tuple(table.drugs[name] for name in get_close_matches(word, alike, 1, 0.87))
