"""From a term, which is a code or words, to the concepts in the records that it means."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import lru_cache, partial

from ehr_pipeline.terminology import groups
from ehr_pipeline.terminology.groups import KINDS, Kind
from ehr_pipeline.terminology.hierarchy import Ancestor, icd_ancestors
from ehr_pipeline.terminology.lexicon import Terminology, load
from ehr_pipeline.terminology.meaning import Meaning
from ehr_pipeline.terminology.recorded import RecordedName
from ehr_pipeline.terminology.words import TAG, key
from ehr_pipeline.tools.codes import WrittenCode
from ehr_pipeline.tools.concepts import Concept, Fit
from ehr_pipeline.tools.replies import Row
from ehr_pipeline.tools.stores import Similarity, Store, ToolStores, once_per_graph
from ehr_pipeline.workspace.errors import EhrError, RefusalError

_SUGGESTIONS = 5
_KEPT_MATCHES = 512
_OFFERED, _LEAST_COSINE = 3, 0.5
"""How many names that are near in meaning are offered, and how near they must be."""
_A_CODE = re.compile(r"(?:\S+ )?[A-Z]?\d[\w.-]*|.*\|.*", re.I)

Ranking = list[tuple[Fit, Concept]]


@dataclass(frozen=True)
class Offer:
    """The concepts and the known terms that are near in meaning to an unknown term."""

    concepts: list[Concept] = field(default_factory=list)
    terms: list[str] = field(default_factory=list)
    problem: str = ""
    """Why none could be looked for."""


@dataclass(frozen=True)
class Match:
    """The concepts of one kind that a term was taken to mean."""

    term: str
    kind: Kind
    fit: Fit
    concepts: tuple[Concept, ...]
    near: tuple[Concept, ...]
    """Concepts that the caller may have meant, and that were not used."""
    means: str = ""
    """What the terminology took the term for, where that found other concepts than the term's own words."""
    is_known: bool = False
    """Whether the term is a disease, a class or a drug in the terminology, so that finding nothing says something."""
    offer: Callable[[], Offer] | None = None
    """For an unknown term, a slow function that finds what is near in meaning."""

    @property
    def keys(self) -> list[str]:
        return [concept.key for concept in self.concepts]

    def choices(self) -> str:
        """The first concepts, as a refusal offers them."""
        return "; ".join(f"{concept.key} ({concept.description})" for concept in self.concepts[:10])

    def told(self, most: int = 25) -> Row:
        """What a reply says of the match."""
        told: Row = {"term": self.term} | ({"means": self.means} if self.means else {})
        told["concepts"] = [concept.label for concept in self.concepts[:most]]
        if len(self.concepts) > most:
            told["concepts_total"] = len(self.concepts)
        if not self.concepts:
            told["note"] = f"No {self.kind} in the records matches this term."
        offer = self.offer() if self.offer else Offer()
        if self.offer:
            told["note"] += " The terminology does not know it, so the records may have it under another name."
        if offer.problem:
            told["note"] += f" Near matches go by spelling alone. {offer.problem}"
        if offer.concepts or self.near:
            told["near"] = [concept.label for concept in dict.fromkeys([*offer.concepts, *self.near])]
        if offer.terms:
            told["near_terms"] = offer.terms
        return told


class Vocabulary:
    """The concepts of one kind in the records, and the matching of terms to them."""

    def __init__(self, kind: Kind, concepts: Iterable[Concept]) -> None:
        self.kind = kind
        self.by_key = {concept.key: concept for concept in concepts}
        self._kept_match = lru_cache(_KEPT_MATCHES)(self._match)
        self._recorded: dict[Terminology, dict[Concept, list[RecordedName]]] = {}

    def ranked(self, term: str) -> Ranking:
        """Every concept that has the code or all the words of the term, the best first."""
        if "|" in term and term in self.by_key:
            return [(Fit.CODE, self.by_key[term])]
        written, fits = WrittenCode.read(term), {}
        for concept in self.by_key.values():
            is_quoted = written.whole == f'"{concept.description.casefold()}"'
            fits[concept] = Fit.CODE if is_quoted or concept.has_code(written) else concept.fit(term)
        if not _is_words(term) and Fit.CODE not in fits.values():
            fits |= {concept: Fit.CODE for concept in fits if concept.is_in_category(written)}
        return _in_order(fits)

    def match(self, term: str, terms: Terminology | None = None) -> Match:
        """The concepts that fit a term best. One that only mentions the term is suggested, never used."""
        return self._kept_match(term, terms or load())

    def _match(self, term: str, terms: Terminology) -> Match:
        """Match a term. If the user gave it meanings of their own, match each of those, and the term as spelt."""
        meanings = () if _is_exact(term) else terms.own_meanings(term, self.kind)
        if not meanings:
            return self._by_meaning(term, terms)
        found = [self._by_meaning(meaning, terms) for meaning in meanings]
        used = [concept for each in found for concept in each.concepts]
        worst_fit_by_spelling = Fit.WORDS if self.kind == "medication" else Fit.NAME
        used += [concept for fit, concept in self.ranked(term) if fit <= worst_fit_by_spelling]
        near = dict.fromkeys(concept for each in found for concept in each.near if concept not in used)
        fit = Fit.NAME if used else Fit.NONE
        concepts, offered = tuple(dict.fromkeys(used)), tuple(near)[:_SUGGESTIONS]
        is_known = any(each.is_known for each in found)
        return Match(term, self.kind, fit, concepts, offered, "; ".join(meanings), is_known)

    def _by_meaning(self, term: str, terms: Terminology) -> Match:
        """Match a term by what the terminology says that it means, unless it is a code or one exact name."""
        ranked = self.ranked(term)
        plain = self._chosen(term, ranked)
        if plain.fit == Fit.CODE or _is_exact(term):
            return plain
        meant = terms.read(term, self.kind)
        fits = {concept: fit for fit, concept in ranked}
        is_a_product = self.kind == "medication" and plain.fit <= Fit.NAME
        for concept, names in self._names(terms).items():
            fits[concept] = self._refit(fits.get(concept, Fit.NONE), meant, names)
            if is_a_product and fits[concept] == Fit.WORDS and not names[0].ingredients <= meant.ingredients:
                fits[concept] = Fit.MENTION  # a combination is another product
        found = self._chosen(term, _in_order(fits))
        if found.concepts and set(found.concepts) == set(plain.concepts):
            return replace(plain, fit=found.fit)
        is_reworded = bool(meant.groups) or not set(key(term)).issuperset(meant.words)
        is_known = meant.is_whole or bool(meant.ingredients)
        if is_known and not found.concepts:  # so it is no misspelling of anything
            found = replace(found, fit=Fit.NAME, near=found.near if found.fit == Fit.MENTION else ())
        return replace(found, means=str(meant) if is_reworded else "", is_known=is_known)

    def _refit(self, fit: Fit, meant: Meaning, names: list[RecordedName]) -> Fit:
        """A concept's fit once the terminology has read the term.

        A group decides what is in it: "diabetes" has no diabetes insipidus, although that has the word.
        """
        if any(map(meant.covers, names)):
            if not meant.is_whole:
                return min(fit, Fit.WORDS)
            return Fit.WORDS if self.kind == "medication" else Fit.NAME
        if meant.is_whole and fit <= Fit.WORDS:
            return Fit.MENTION if fit == Fit.WORDS else Fit.NAME
        return min(fit, Fit.MENTION) if any(map(meant.is_near, names)) else fit

    def _names(self, terms: Terminology) -> dict[Concept, list[RecordedName]]:
        """Each concept's names as the terminology reads them, worked out once for each terminology."""
        if terms not in self._recorded:
            self._recorded[terms] = {each: _as_recorded(each, terms) for each in self.by_key.values()}
        return self._recorded[terms]

    def _chosen(self, term: str, ranked: Ranking) -> Match:
        """Use all that fit and suggest the next. A code, an exact name or a test uses only the best fit."""
        if not ranked:
            return Match(term, self.kind, Fit.NONE, (), tuple(self._spelt_like(term)[:_SUGGESTIONS]))
        best = ranked[0][0]
        wants_one = best == Fit.CODE or self.kind == "observation" or _is_exact(term)
        worst = min(best, Fit.WORDS) if wants_one else Fit.WORDS
        used = [concept for fit, concept in ranked if fit <= worst]
        near = [concept for fit, concept in ranked if fit > worst]
        return Match(term, self.kind, best, tuple(used), tuple(near[:_SUGGESTIONS]))

    def _spelt_like(self, term: str) -> list[Concept]:
        """The concepts with words that the term's words may be misspellings of, the likeliest first."""
        known = {concept: set().union(*map(key, concept.names)) for concept in self.by_key.values()}
        every = set().union(*known.values())
        guesses = [set(get_close_matches(word, every, cutoff=0.75)) for word in key(term)[:8] if len(word) > 2]
        shared = {concept: sum(bool(guess & has) for guess in guesses) for concept, has in known.items()}
        return sorted((c for c in known if shared[c]), key=lambda c: (-shared[c], len(c.description), c.key))


def _as_recorded(concept: Concept, terms: Terminology) -> list[RecordedName]:
    """Each of a concept's names as the terminology reads it, with the concept's ancestors."""
    kind, system, code, ancestors = concept.kind, concept.system, concept.code, concept.ancestors
    if kind == "condition":
        ancestors += icd_ancestors(system, code, concept.description)
    return [terms.recorded(name, kind, system, code, ancestors) for name in (concept.description, *concept.aliases)]


def _in_order(fits: dict[Concept, Fit]) -> Ranking:
    ranking = [(fit, concept) for concept, fit in fits.items() if fit < Fit.NONE]
    return sorted(ranking, key=lambda each: (each[0], len(each[1].description), each[1].code, each[1].key))


def _is_exact(term: str) -> bool:
    """Whether a term asks for one name alone, by double quotes or by its SNOMED CT tag."""
    return (term.startswith('"') and term.endswith('"')) or TAG.search(term) is not None


def _concept(kind: Kind, row: Row) -> Concept:
    ancestors = tuple(Ancestor(*each.split("|", 2)) for each in row["ancestors"] or ())
    return Concept(kind, row["system"], row["code"], row["text"], tuple(row["aliases"] or ()), ancestors)


@once_per_graph
def vocabularies(graph: Store) -> dict[Kind, Vocabulary]:
    """The graph's vocabulary of each kind of concept."""
    found = {}
    for kind in KINDS:
        rows = graph.query(
            f"""MATCH (c:Concept{kind.title()})
                RETURN c.code AS code, c.description AS text, c.aliases AS aliases, c.code_system AS system,
                       c.ancestors AS ancestors"""
        )
        found[kind] = Vocabulary(kind, (_concept(kind, row) for row in rows))
    return found


def look_up(stores: ToolStores, kind: Kind, term: str) -> Match:
    """What a term means. One that finds nothing, and that the terminology does not know, is offered what is near it."""
    vocabulary = vocabularies(stores.graph)[kind]
    found = vocabulary.match(term, stores.terminology)
    if found.concepts or found.is_known or not stores.similarity or not _is_words(term):
        return found
    return replace(found, offer=partial(_near_in_meaning, stores, vocabulary, term))


def _near_in_meaning(stores: ToolStores, vocabulary: Vocabulary, term: str) -> Offer:
    """The nearest concepts, and the nearest diseases or classes that the records have any of."""
    assert stores.similarity
    concepts = sorted(vocabulary.by_key.values(), key=lambda concept: concept.key)
    every = dict.fromkeys(groups.by_key(vocabulary.kind).values())
    names = [(name, group.name) for group in every for name in group.names]
    try:
        alike = _nearest(stores.similarity, term, [TAG.sub("", concept.description) for concept in concepts])
        known = _nearest(stores.similarity, term, [name for name, _ in names])
    except EhrError as error:
        if not stores.may_skip_embeddings:
            raise
        return Offer(problem=str(error))
    usual_names = dict.fromkeys(names[place][1] for place in known)
    in_records = [name for name in usual_names if vocabulary.match(name, stores.terminology).concepts]
    return Offer([concepts[place] for place in alike], in_records)


def _is_words(term: str) -> bool:
    """Whether a term is words and not a code, which has no meaning to be near to."""
    return not _A_CODE.fullmatch(term)


def _nearest(similarity: Similarity, term: str, names: Sequence[str]) -> list[int]:
    """Return the indexes of the few names nearest to the term, or raise EhrError if the model cannot be loaded."""
    cosines = [round(cosine, 4) for cosine in similarity(term, names)] if names else []
    places = sorted(range(len(names)), key=lambda place: (-cosines[place], names[place]))
    return [place for place in places[:_OFFERED] if cosines[place] >= _LEAST_COSINE]


def match(stores: ToolStores, kind: Kind, term: str) -> Match:
    """What a term means, as `look_up` finds it, except that a code of several systems is refused."""
    found = look_up(stores, kind, term)
    is_a_code = found.fit == Fit.CODE and not term.startswith('"')
    if is_a_code and len({concept.system for concept in found.concepts}) > 1:
        raise RefusalError(f"{term!r} is a code of several systems. Give one of: {found.choices()}.")
    return found
