"""From a term, which is a code or words, to the concepts that it means."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from enum import IntEnum
from functools import cached_property
from typing import Literal

from ehr_pipeline.tools.replies import Row
from ehr_pipeline.tools.stores import Store, once_per_graph

Kind = Literal["condition", "medication", "procedure", "observation", "allergy"]
KINDS: tuple[Kind, ...] = ("condition", "medication", "procedure", "observation", "allergy")

_SUGGESTIONS = 5
_TAG = re.compile(r"\s*\((disorder|finding|situation|person|procedure|regime/therapy|substance|organism)\)\s*$", re.I)
_STRENGTH = re.compile(r"(\d)(mg|mcg|ml)\b", re.I)
_CAUSE = re.compile(r" (?:due to|associated with|caused by|secondary to|with|from) ", re.I)
_SPECIMEN = re.compile(r"\[| in | by ")
_NOT_THE_ILLNESS = frozenset({"history", "suspected", "risk", "awaiting"})

# What clinicians say, where Synthea's versions word it otherwise or disagree with each other.
_EVERYDAY_NAMES = {
    "44054006": ("diabetes", "diabetes mellitus", "type 2 diabetes", "type II diabetes", "T2DM"),
    "59621000": ("hypertension", "essential hypertension", "high blood pressure"),
    "38341003": ("hypertension", "essential hypertension", "high blood pressure"),
    "22298006": ("heart attack",),
    "185086009": ("COPD",),
    "87433001": ("COPD",),
    "4548-4": ("HbA1c", "A1c", "hemoglobin A1c"),
    "33914-3": ("eGFR", "GFR", "estimated glomerular filtration rate"),
    "39156-5": ("BMI", "body mass index"),
    "29463-7": ("weight",),
    "8302-2": ("height",),
    "2093-3": ("cholesterol", "total cholesterol"),
    "18262-6": ("LDL", "LDL cholesterol", "low density lipoprotein cholesterol"),
    "2085-9": ("HDL", "HDL cholesterol", "high density lipoprotein cholesterol"),
    "2339-0": ("blood glucose",),
    "8480-6": ("systolic BP", "SBP"),
    "8462-4": ("diastolic BP", "DBP"),
}


def words(text: str) -> list[str]:
    """Whole words, without case, accents, invisible characters, apostrophes or a possessive."""
    letters = (c for c in unicodedata.normalize("NFKD", text) if unicodedata.category(c) not in ("Mn", "Cf"))
    plain = re.sub(r"['’]s\b|['’]", "", "".join(letters).casefold())
    return re.findall(r"\d+\.\d+|[^\W_]+", plain)


def _key(text: str) -> tuple[str, ...]:
    """The words of a name or term, without its SNOMED tag or plurals."""
    spaced = _STRENGTH.sub(r"\1 \2", _TAG.sub("", text))
    return tuple(word.removesuffix("s") if len(word) > 3 else word for word in words(spaced))


class Fit(IntEnum):
    """How well a concept fits a term, the best first."""

    CODE = 0
    DESCRIPTION = 1
    NAME = 2
    WORDS = 3
    MENTION = 4
    NONE = 5


@dataclass(frozen=True)
class Concept:
    kind: Kind
    code: str
    description: str
    aliases: tuple[str, ...] = ()

    @property
    def label(self) -> Row:
        return {"code": self.code, "description": self.description}

    @cached_property
    def is_finding(self) -> bool:
        """Tagged by SNOMED CT as something other than a disease, such as employment or a past event."""
        return self.description.endswith(("(finding)", "(situation)", "(person)"))

    @cached_property
    def names(self) -> dict[tuple[str, ...], tuple[str, ...]]:
        """The words of each name, and of its subject: "Neuropathy due to diabetes" is a neuropathy."""
        texts = (self.description, *self.aliases, *_EVERYDAY_NAMES.get(self.code, ()))
        tail = {"condition": _CAUSE, "observation": _SPECIMEN}.get(self.kind)
        return {_key(text): _key(tail.split(text)[0] if tail else text) for text in texts}

    def fit(self, term: str, key: tuple[str, ...]) -> Fit:
        if term.casefold() == self.code.casefold():
            return Fit.CODE
        if not key:
            return Fit.NONE
        # A drug's name without a strength means all of its products, even where one is called just that.
        may_be_one = self.kind != "medication" or any(word[0].isdigit() for word in key)
        # Likewise "prediabetes" means both "Prediabetes" and "Prediabetes (finding)", which have different codes.
        if (
            may_be_one
            and term.casefold() == self.description.casefold()
            and (self.kind != "condition" or _TAG.search(term))
        ):
            return Fit.DESCRIPTION
        wanted = set(key)
        best = Fit.NONE
        for name, subject in self.names.items():
            if not wanted.issubset(name):
                continue
            if may_be_one and (key == name or (self.kind == "observation" and key == subject)):
                return Fit.NAME
            aside = wanted.isdisjoint(subject) or (_NOT_THE_ILLNESS.intersection(name) - wanted)
            best = min(best, Fit.MENTION if self.kind == "condition" and aside else Fit.WORDS)
        return best


@dataclass(frozen=True)
class Match:
    term: str
    kind: Kind
    fit: Fit
    concepts: tuple[Concept, ...]
    near: tuple[Concept, ...]
    """Concepts that the caller may have meant, and that were not used."""

    @property
    def codes(self) -> list[str]:
        return [concept.code for concept in self.concepts]

    def told(self, most: int = 25) -> Row:
        """What a reply says of the match."""
        told: Row = {"term": self.term, "concepts": [concept.label for concept in self.concepts[:most]]}
        if len(self.concepts) > most:
            told["concepts_total"] = len(self.concepts)
        if not self.concepts:
            told["note"] = f"No {self.kind} in the records matches this term."
        if self.near:
            told["near"] = [concept.label for concept in self.near]
        return told


class Vocabulary:
    """The concepts of one kind. There are a few hundred at any number of patients."""

    def __init__(self, kind: Kind, concepts: Iterable[Concept]) -> None:
        self.kind = kind
        self.by_code = {concept.code: concept for concept in concepts}

    def ranked(self, term: str) -> list[tuple[Fit, Concept]]:
        """Every concept that has the code or all the words of the term, the best first."""
        key = _key(term)
        fits = [(concept.fit(term, key), concept) for concept in self.by_code.values()]
        return sorted((f for f in fits if f[0] < Fit.NONE), key=lambda f: (f[0], len(f[1].description), f[1].code))

    def match(self, term: str) -> Match:
        """The concepts that fit best. One that only mentions the term is suggested, never used."""
        ranked = self.ranked(term)
        best = ranked[0][0] if ranked else Fit.NONE
        used = [concept for fit, concept in ranked if fit == best and fit < Fit.MENTION]
        near = [concept for _, concept in ranked[len(used) :]] if ranked else self._spelt_like(term)
        return Match(term, self.kind, best, tuple(used), tuple(near[:_SUGGESTIONS]))

    def _spelt_like(self, term: str) -> list[Concept]:
        known = {concept: set().union(*concept.names) for concept in self.by_code.values()}
        every = set().union(*known.values())
        guesses = [set(get_close_matches(word, every, cutoff=0.75)) for word in _key(term)[:8] if len(word) > 2]
        shared = {concept: sum(bool(guess & has) for guess in guesses) for concept, has in known.items()}
        return sorted((c for c in known if shared[c]), key=lambda c: (-shared[c], len(c.description), c.code))


@once_per_graph
def vocabularies(graph: Store) -> dict[Kind, Vocabulary]:
    found = {}
    for kind in KINDS:
        rows = graph.query(
            f"MATCH (c:Concept{kind.title()}) RETURN c.code AS code, c.description AS text, c.aliases AS a"
        )
        found[kind] = Vocabulary(kind, (Concept(kind, row["code"], row["text"], tuple(row["a"] or ())) for row in rows))
    return found


def match(graph: Store, kind: Kind, term: str) -> Match:
    return vocabularies(graph)[kind].match(term)
