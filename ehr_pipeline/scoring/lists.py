"""Scoring a list: which of the gold's items the answer gives, and what else it gives."""

import re
from dataclasses import dataclass

from ehr_pipeline.questions.question import Question
from ehr_pipeline.scoring.names import Name, readings
from ehr_pipeline.scoring.refusals import is_hedged
from ehr_pipeline.scoring.wording import Words, known_drugs, wording
from ehr_pipeline.terminology.words import words

OPTIONAL = ("Allergic disposition", "Allergy to substance", "Propensity to adverse reactions", "Atopic disposition")
"""Entries that records list among allergies, and that name no allergen. An answer may give them or leave them out."""

_NOTHING = re.compile(
    r"(?:there (?:are|is|were) )?(?:none|nothing|no|nil|empty|(?:an )?empty list|nkda|nka|no (?:\w+ ){0,3}\w+s)"
    r"(?: (?:of|them|these|the|are|is|were|found|listed|recorded|known|reported|in|common))*"
)
_EXCEPTION = re.compile(r"\b(?:except|but|apart|besides|other than|only)\b", re.IGNORECASE)
_NUMBERING = re.compile(r"(?:^|(?<= ))(?:\(?\d{1,2}\)|\d{1,2}\.|•|·)(?: |(?<=•))")
_MAY_PART_ITEMS = re.compile(r"(,? and | plus |,? & |,(?!\d)| \| | \+ | / )", re.IGNORECASE)
_STRENGTH = r"([\d.]{1,9} ?mg(?:/ml)?)"
_TWO_STRENGTHS = re.compile(rf"\b([a-z]+(?: sodium)?) \(?{_STRENGTH}(?:,| and| &) {_STRENGTH}\)?", re.IGNORECASE)
_BEFORE_AN_ITEM = re.compile(r"^(?:and|both|-|(?:drug|food|environment)(?:s|al)?:) ", re.IGNORECASE)
_NO_MORE = re.compile(r"(?: only|[.;,] (?:no others?|nothing else))\.?$", re.IGNORECASE)
_DETAIL = re.compile(r"(?: - |: )(.*)")
_LONGEST_ITEM = 8
"""The most commas that one item may hold, in a list that is written with commas."""
_MOST_ITEMS = 300
"""So many items of an answer are read, beyond twice as many as the gold has. Any more count as wrong."""


@dataclass(frozen=True)
class Overlap:
    """How the items of an answer compare with those of the gold."""

    found: int
    """How many of the required items were given."""
    required: int
    optional_found: int
    wrong: int

    @property
    def recall(self) -> float:
        return self.found / self.required if self.required else 1.0

    @property
    def precision(self) -> float:
        """The share of the answer's items that are right. An empty answer is precise only where it is right."""
        right = self.found + self.optional_found
        return right / (right + self.wrong) if right + self.wrong else float(not self.required)

    @property
    def strict(self) -> float:
        return float(self.found == self.required and not self.wrong)

    @property
    def lenient(self) -> float:
        if not self.required:
            return self.strict
        share = (self.found + self.optional_found) / (self.required + self.optional_found)
        if share >= 0.8 and not self.wrong:
            return 1.0
        return 0.5 if share >= 0.5 else 0.0


def overlap(question: Question, answer: str, gold: list[str]) -> Overlap:
    names = [Name.of(item, question) for item in gold]
    optional = {index for index, name in enumerate(names) if name.exact in map(wording, OPTIONAL)}
    overlaps = []
    for text in readings(answer, question):
        found, wrong = _matched(text, names)
        if not found:
            wrong = 0 if _says_nothing(answer) else max(wrong, 1)
        overlaps.append(Overlap(len(found - optional), len(names) - len(optional), len(found & optional), wrong))
    return max(overlaps, key=lambda each: (each.found, -each.wrong))


def _says_nothing(answer: str) -> bool:
    first, *rest = re.split(r"[.,;:(]| - ", answer)
    is_empty = answer == "[]" or _NOTHING.fullmatch(" ".join(words(first)))
    names_more = any(len(words(part)) == 1 for part in rest) or is_hedged(answer) or _EXCEPTION.search(answer)
    return bool(is_empty and not names_more)


def _matched(answer: str, names: list[Name]) -> tuple[set[int], int]:
    """The places of the gold's items that the answer gives, and the number of its items that are wrong."""
    found: set[int] = set()
    wrong: set[Words] = set()
    allowance = _MOST_ITEMS + 2 * len(names)
    for part in _parts(answer):
        # A name may itself hold commas and "and", so the longest run of pieces that is a right name is taken as one.
        pieces, start = _split(part, _MAY_PART_ITEMS), 0
        while start < len(pieces):
            allowance -= 1
            if allowance < 0:
                return found, len(wrong) + 1
            for end in range(min(len(pieces), start + 2 * _LONGEST_ITEM + 1), start, -2):
                if matches := _matches("".join(pieces[start:end]), names, found):
                    break
            found.update(matches)
            if not matches and (words(pieces[start]) or "..." in pieces[start]):
                wrong.add(wording(pieces[start]))
            start = end + 1
    return found, len(wrong)


def _parts(answer: str) -> list[str]:
    """The answer, cut at semicolons and at the numbers of a numbered list."""
    if re.fullmatch(r"\[[^\[\]]*\]|\['.*\]|\([^()]*\)|\{[^{}]*\}", answer):
        answer = answer[1:-1]
    if re.match(r"\(?1[.)] ", answer) or "•" in answer or " · " in answer:
        answer = _NUMBERING.sub(";", answer)
    if re.fullmatch(r"\d{5,}(?:[, ]\d{5,})+", answer):
        answer = re.sub("[, ]", ";", answer)
    answer = _NO_MORE.sub("", _TWO_STRENGTHS.sub(r"\1 \2; \1 \3", answer))
    parts = [_BEFORE_AN_ITEM.sub("", part.strip()) for part in _split(answer, re.compile("(;)"))[::2]]
    counted = re.match(r"(\d+) [a-z ]{1,30}s: ", parts[0])
    if counted and counted[1] in (str(len(parts)), str(answer.count(",") + 1)):
        parts[0] = parts[0][counted.end() :]
    return parts


def _split(text: str, separator: re.Pattern[str]) -> list[str]:
    """Pieces and the separators between them, in turn. A separator within round brackets does not count."""
    masked = re.sub(r"\([^()]*\)", lambda aside: "x" * len(aside[0]), text)
    pieces, position = [], 0
    for piece in separator.split(masked):
        pieces.append(text[position : position + len(piece)])
        position += len(piece)
    return pieces


def _matches(item: str, names: list[Name], found: set[int]) -> list[int]:
    """The gold's items that this one gives. Only a drug that is named without a strength can give several."""
    if exact := [index for index, name in enumerate(names) if name.is_exactly(item)]:
        return exact
    fitting = [index for index, name in enumerate(names) if name.is_named_by(item)]
    if not fitting and (detail := _DETAIL.search(item)) and _is_detail(detail[1], names):
        fitting = [index for index, name in enumerate(names) if name.is_named_by(_DETAIL.sub(r" (\1)", item))]
    if all(names[index].product for index in fitting):
        return fitting
    return sorted(fitting, key=lambda index: index in found)[:1]


def _is_detail(text: str, names: list[Name]) -> bool:
    """Whether what follows a dash or a colon tells of the item before it, and brings in no other."""
    has_more = _MAY_PART_ITEMS.search(text) or not known_drugs().isdisjoint(wording(text))
    return not has_more and not any(name.is_named_by(text) for name in names)
