"""From a term, which is a code or words, to the concepts that it means."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from enum import IntEnum
from functools import cached_property
from typing import Literal

from ehr_pipeline.errors import RefusalError
from ehr_pipeline.tools import everyday_names
from ehr_pipeline.tools.codes import WrittenCode, concept_key, is_extended
from ehr_pipeline.tools.replies import Row
from ehr_pipeline.tools.stores import Store, once_per_graph

Kind = Literal["condition", "medication", "procedure", "observation", "allergy"]
KINDS: tuple[Kind, ...] = ("condition", "medication", "procedure", "observation", "allergy")

_SUGGESTIONS = 5
_TAG = re.compile(r"\s*\((disorder|finding|situation|person|procedure|regime/therapy|substance|organism)\)\s*$", re.I)
_STRENGTH = re.compile(r"(\d)(mg|mcg|ml)\b", re.I)
_TAILS = {
    "condition": re.compile(r" (?:due to|associated with|caused by|secondary to|with|from) ", re.I),
    "observation": re.compile(r"\[| in | by "),
}
"""Where a name's subject ends and its cause or its specimen begins."""
_WIDER_TAILS = {
    "condition": re.compile(r" (?:due to|associated with|caused by|secondary to|with|without|from) ", re.I),
    "observation": re.compile(r"\[| in | by | \("),
}
"""The same for names such as ICD's and a hospital's own, which Synthea does not use."""
_NOT_THE_ILLNESS = frozenset({"history", "suspected", "risk", "awaiting"})


def words(text: str) -> list[str]:
    """Whole words, without case, accents, invisible characters, apostrophes or a possessive."""
    letters = (c for c in unicodedata.normalize("NFKD", text) if unicodedata.category(c) not in ("Mn", "Cf"))
    plain = re.sub(r"['’]s\b|['’]", "", "".join(letters).casefold())
    return re.findall(r"\d+\.\d+|[^\W_]+", plain)


def _key(text: str) -> tuple[str, ...]:
    """The words of a name or term, without its SNOMED tag or plurals."""
    spaced = _STRENGTH.sub(r"\1 \2", _TAG.sub("", text))
    return tuple(word.removesuffix("s") if len(word) > 3 else word for word in words(spaced))


_SYNONYMS = [{_key(name) for name in names} for names in everyday_names.OBSERVATIONS.values()]
"""An observation with a local code that is called one of a set is called the others too."""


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
    system: str | None = None
    """None in Synthea's tables, where the code alone tells concepts apart."""

    @property
    def label(self) -> Row:
        system = {"code_system": self.system} if self.system else {}
        return {"code": self.code, **system, "description": self.description}

    @cached_property
    def key(self) -> str:
        return concept_key(self.label)

    @cached_property
    def is_finding(self) -> bool:
        """Tagged by SNOMED CT as something other than a disease, such as employment or a past event."""
        return self.description.endswith(("(finding)", "(situation)", "(person)"))

    @cached_property
    def names(self) -> dict[tuple[str, ...], tuple[str, ...]]:
        """The words of each name, and of its subject: "Neuropathy due to diabetes" is a neuropathy."""
        texts = [self.description, *self.aliases, *everyday_names.of_code(self.system, self.code)]
        tail = (_WIDER_TAILS if self.system else _TAILS).get(self.kind)
        names = {_key(text): _key(tail.split(text)[0] if tail else text) for text in texts}
        if self.kind == "observation" and self.system not in (None, "LOINC"):
            for synonyms in _SYNONYMS:
                if not synonyms.isdisjoint(names.values()):
                    names |= {synonym: synonym for synonym in synonyms}
        return names

    def has_code(self, written: WrittenCode) -> bool:
        """A name that serves as a code needs its system, or "insulin" would not find "Insulin Glargine"."""
        if self.system is None:
            return written.whole == self.code.casefold()
        if written.is_qualified(self.system, self.code):
            return True
        is_a_word = self.code.isalpha() and self.code.casefold() == self.description.casefold()
        return self.system != "text" and not is_a_word and written.is_bare(self.system, self.code)

    def fit(self, term: str, key: tuple[str, ...]) -> Fit:
        """How well the term's words fit. `key` is those words."""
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
    def keys(self) -> list[str]:
        return [concept.key for concept in self.concepts]

    def choices(self) -> str:
        """The first concepts, as a refusal offers them."""
        return "; ".join(f"{concept.key} ({concept.description})" for concept in self.concepts[:10])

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
    """The concepts of one kind."""

    def __init__(self, kind: Kind, concepts: Iterable[Concept]) -> None:
        self.kind = kind
        self.by_key = {concept.key: concept for concept in concepts}

    def ranked(self, term: str) -> list[tuple[Fit, Concept]]:
        """Every concept that has the code or all the words of the term, the best first."""
        if "|" in term and term in self.by_key:
            return [(Fit.CODE, self.by_key[term])]
        key, written = _key(term), WrittenCode.read(term)
        fits = []
        for concept in self.by_key.values():
            is_quoted = concept.system and written.whole == f'"{concept.description.casefold()}"'
            fit = Fit.CODE if is_quoted or concept.has_code(written) else concept.fit(term, key)
            if fit < Fit.NONE:
                fits.append((fit, concept))
        return sorted(fits, key=lambda each: (each[0], len(each[1].description), each[1].code, each[1].key))

    def match(self, term: str) -> Match:
        """The concepts that fit best. One that only mentions the term is suggested, never used."""
        ranked = self.ranked(term)
        if not ranked:
            return Match(term, self.kind, Fit.NONE, (), tuple(self._spelt_like(term)[:_SUGGESTIONS]))
        best = ranked[0][0]
        # Each system has its own best, or ICD-9's "Atrial fibrillation" would hide "Unspecified atrial fibrillation".
        by_system = {concept.system: fit for fit, concept in reversed(ranked)}
        if best == Fit.CODE or self.kind == "observation":
            by_system = dict.fromkeys(by_system, best)
        used, near = [], []
        for fit, concept in ranked:
            if fit == by_system[concept.system] and fit < Fit.MENTION:
                used.append(concept)
            else:
                near.append(concept)
        return Match(term, self.kind, best, tuple(used), tuple(near[:_SUGGESTIONS]))

    def _spelt_like(self, term: str) -> list[Concept]:
        known = {concept: set().union(*concept.names) for concept in self.by_key.values()}
        every = set().union(*known.values())
        guesses = [set(get_close_matches(word, every, cutoff=0.75)) for word in _key(term)[:8] if len(word) > 2]
        shared = {concept: sum(bool(guess & has) for guess in guesses) for concept, has in known.items()}
        return sorted((c for c in known if shared[c]), key=lambda c: (-shared[c], len(c.description), c.key))


@once_per_graph
def vocabularies(graph: Store) -> dict[Kind, Vocabulary]:
    system = "c.code_system" if is_extended(graph) else "NULL"
    found = {}
    for kind in KINDS:
        rows = graph.query(
            f"""MATCH (c:Concept{kind.title()})
                RETURN c.code AS code, c.description AS text, c.aliases AS aliases, {system} AS system"""
        )
        concepts = (Concept(kind, row["code"], row["text"], tuple(row["aliases"] or ()), row["system"]) for row in rows)
        found[kind] = Vocabulary(kind, concepts)
    return found


def match(graph: Store, kind: Kind, term: str) -> Match:
    """What a term means. A code that means one thing in one system and another in another is refused."""
    found = vocabularies(graph)[kind].match(term)
    is_a_code = found.fit == Fit.CODE and not term.startswith('"')
    if is_a_code and len({concept.system for concept in found.concepts}) > 1:
        raise RefusalError(f"{term!r} is a code of several systems. Give one of: {found.choices()}.")
    return found
