"""The one terminology: the built-in words, and a user's own on top of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from ehr_pipeline.terminology import data, drugs, groups, labs
from ehr_pipeline.terminology.drug_names import SALTS
from ehr_pipeline.terminology.groups import KINDS, Group, Kind
from ehr_pipeline.terminology.hierarchy import Ancestor, as_heading, editions
from ehr_pipeline.terminology.meaning import Meaning
from ehr_pipeline.terminology.own_terms import OwnTerm, read_own_terms
from ehr_pipeline.terminology.recorded import RecordedName, pieces, without_denials
from ehr_pipeline.terminology.words import Key, key, phrases, word_set, words
from ehr_pipeline.workspace.content import digest

_ARTICLES = ("a", "an", "any")
_DRUG_KINDS = ("medication", "allergy")
_FILLERS: dict[Kind, frozenset[str]] = {
    "medication": word_set("drug medication medicine med pill tablet agent therapy treatment class for"),
    "allergy": word_set("drug allergy allergic to"),
}
"""Words that add nothing to the name of a class, as in "statin therapy"."""


@dataclass(frozen=True)
class Terminology:
    own: tuple[OwnTerm, ...] = ()

    @cached_property
    def fingerprint(self) -> str:
        """A digest that changes with any word that is built in or the user's own."""
        built_in = [groups.written(kind) for kind in KINDS], drugs.table(), data.table("words"), editions()
        return digest(built_in, [(test.names, test.loinc) for test in labs.every()], [vars(each) for each in self.own])

    def own_meanings(self, term: str, kind: Kind) -> tuple[str, ...]:
        """What the user says that a term means, with their other terms in it spelt out. Empty if it is not theirs."""

        def spelt_out(text: str, within: frozenset[Key]) -> Iterator[str]:
            if key(text) in within or key(text) not in self._own[kind]:
                yield text
                return
            for meaning in self._own[kind][key(text)].means:
                yield from spelt_out(meaning, within | {key(text)})

        return tuple(dict.fromkeys(spelt_out(term, frozenset()))) if key(term) in self._own[kind] else ()

    def read(self, term: str, kind: Kind) -> Meaning:
        """A term as the groups that it names and the other words that a name must have."""
        said = key(term)
        if whole := groups.by_word_set(kind).get(word_set(term)) or _class_in_plural(term, kind):
            return Meaning(kind, (whole,), said=frozenset(said))
        if said and said[0] in _ARTICLES:
            said = said[1:]
        parts = list(self._parts(said, kind))
        named = tuple(dict.fromkeys(part for part in parts if isinstance(part, Group)))
        needless = {"of", *(_FILLERS.get(kind, ()) if named or kind == "allergy" else ())}
        rest = tuple(part for part in parts if isinstance(part, str) and part not in needless)
        brands = [each for each in phrases(said, drugs.brands()) if each in drugs.brands() and kind in _DRUG_KINDS]
        ingredients = drugs.ingredients_in(said) if kind in _DRUG_KINDS else frozenset()
        spellings = self._spellings | _spellings_in([term])
        spelt = " ".join(spellings.get(word, word) for word in rest)
        has_idle_salts = bool(ingredients) and all(map(drugs.is_the_same_in_any_salt, ingredients))
        return Meaning(
            kind,
            named,
            rest,
            said=frozenset(said),
            spelt=spelt,
            ingredients=ingredients,
            is_brand=bool(brands),
            is_one_product=any(drugs.brands()[each] for each in brands),
            salts=SALTS.intersection(rest if has_idle_salts else ()),
            headings=frozenset(map(as_heading, (term, " ".join([*(group.name for group in named), spelt])))),
        )

    def recorded(
        self, name: str, kind: Kind, system: str = "", code: str = "", ancestors: tuple[Ancestor, ...] = ()
    ) -> RecordedName:
        """A name in the records, with the words that its brands and abbreviations stand for."""
        name = without_denials(name)
        ingredients = drugs.ingredients_in(key(name)) if kind in _DRUG_KINDS else frozenset()
        whole, subject = self._expanded(name, kind), self._expanded(pieces(name, kind)[0], kind)
        return RecordedName(whole, subject, ingredients, system, code, ancestors)

    def other_words(self, text: str) -> list[str]:
        """What else a note may call the diseases and drugs in a text: their other names, kinds and brands."""
        found: list[str] = []
        kinds: tuple[Kind, ...] = ("condition", "medication")
        for kind in kinds:
            own = [each for phrase in phrases(key(text), self._own[kind]) if (each := self._own[kind].get(phrase))]
            meanings = [meaning for each in own for meaning in self.own_meanings(each.term, kind)]
            found += meanings
            for group in (group for said in (text, *meanings) for group in self.read(said, kind).groups):
                found += [group.name, *group.same, *sorted(group.members)]
        wanted = frozenset().union(*(drugs.ingredients_in(key(each)) for each in (text, *found)))
        found += sorted(wanted)
        found += [name for name, meaning in drugs.other_names().items() if drugs.ingredients_in(key(meaning)) & wanted]
        keys = set(map(key, found))
        found += [term for term, meaning in self.synonyms_of_user if key(meaning) in keys]
        return [each for each in dict.fromkeys(found) if len(each) > 2 and not word_set(each) <= word_set(text)]

    @cached_property
    def synonyms_of_user(self) -> list[tuple[str, str]]:
        """The user's terms that have one meaning, each with that meaning."""
        return sorted({(term, means[0]) for kind in KINDS for term, means in self._own_of(kind) if len(means) == 1})

    def drug_names(self) -> dict[str, tuple[str, ...]]:
        """Each ingredient, brand, abbreviation and user's name for a drug, with its ingredients."""
        names = drugs.ingredients_by_name()
        known = {key(name): parts for name, parts in names.items()}
        for term, means in self._own_of("medication"):
            parts = [known.get(key(part)) for part in means[0].replace("+", "/").split("/")]
            if len(means) == 1 and all(parts):
                names[term] = tuple(drug for part in parts for drug in part or ())
        return names

    def drug_classes(self) -> dict[str, frozenset[str]]:
        """Each name of a class, lay words and the user's own included, with its ingredients."""
        found = {
            name: frozenset(drug for member in group.members for drug in drugs.ingredients_in(key(member)))
            for group in groups.built_in("medication").values()
            for name in group.names
        }
        own_drugs = self.drug_names()
        known = {key(name): frozenset(parts) for name, parts in (*found.items(), *own_drugs.items())}
        for term, means in self._own_of("medication"):
            is_one_drug = len(means) == 1 and term in own_drugs
            if not is_one_drug and all(key(meaning) in known for meaning in means):
                found[term] = frozenset().union(*(known[key(meaning)] for meaning in means))
        return {name: members for name, members in found.items() if members}

    def condition_names(self) -> dict[str, str]:
        """Each name of a condition, the user's own included, with its usual name."""
        found = {name: group.name for group in groups.built_in("condition").values() for name in group.names}
        for term, means in self._own_of("condition"):
            if len(means) == 1 and (group := groups.by_word_set("condition").get(word_set(means[0]))):
                found[term] = group.name
        return found

    def _expanded(self, text: str, kind: Kind) -> frozenset[str]:
        synonyms, said = self._synonyms[kind], key(text)
        return frozenset(said).union(*(synonyms.get(phrase, ()) for phrase in phrases(said, synonyms)))

    def _parts(self, said: Key, kind: Kind, is_rewritten: bool = False) -> Iterator[Group | str]:
        """The groups and the other words of a term, with each synonym rewritten once."""
        own = {} if is_rewritten else self._own[kind]
        synonyms = {} if is_rewritten else self._synonyms[kind]
        named = groups.by_key(kind)
        if is_rewritten and kind in _DRUG_KINDS:  # the "potassium" of penicillin V potassium is no supplement
            named = {}
        for phrase in phrases(said, named, synonyms, drugs.by_key() if kind in _DRUG_KINDS else {}):
            if phrase in named and phrase not in own:
                yield named[phrase]
            elif phrase in synonyms:
                yield from self._parts(synonyms[phrase], kind, is_rewritten=True)
            else:
                yield from phrase

    @cached_property
    def _own(self) -> dict[Kind, dict[Key, OwnTerm]]:
        return {kind: {key(each.term): each for each in self.own if each.kind == kind} for kind in KINDS}

    def _own_of(self, kind: Kind) -> list[tuple[str, tuple[str, ...]]]:
        return [(each.term, self.own_meanings(each.term, kind)) for each in self._own[kind].values()]

    @cached_property
    def _spellings(self) -> dict[str, str]:
        own = [meaning for each in self.own for meaning in each.means]
        return _spellings_in([*exact_synonyms().values(), *own])

    @cached_property
    def _synonyms(self) -> dict[Kind, dict[Key, Key]]:
        """The phrases that stand for other words wherever they occur."""
        found = {}
        for kind in KINDS:
            names = exact_synonyms(with_drugs=kind in _DRUG_KINDS) | data.table("words")["asked_as"]
            found[kind] = table = {key(name): key(meaning) for name, meaning in names.items()}
            for term, means in self._own_of(kind):
                if len(means) == 1:
                    table[key(term)] = table.get(key(means[0]), key(means[0]))
        return found


def load(paths: Sequence[Path] = ()) -> Terminology:
    """The built-in terminology, with the terms of these files."""
    return _shared(read_own_terms(paths))


def exact_synonyms(with_drugs: bool = True) -> dict[str, str]:
    """Return the built-in words that stand for others wherever they occur, each with its meaning."""
    return (drugs.other_names() if with_drugs else {}) | data.table("words")["same"]


def same_names(name: str) -> list[str]:
    """The built-in names for exactly this condition, procedure or allergen. A class is no name for its members."""
    kinds: tuple[Kind, ...] = ("condition", "procedure", "allergy")
    found = [group for kind in kinds if (group := groups.by_word_set(kind).get(word_set(name)))]
    exact = [(group.name, *group.same) for group in found]
    return [each for names in exact if word_set(name) in map(word_set, names) for each in names]


def names_in(text: str) -> list[str]:
    """The built-in names of conditions and classes that a text has, as the terminology spells them."""
    tables = (groups.by_key("condition"), groups.by_key("medication"))
    found = [(phrase, table[phrase]) for phrase in phrases(key(text), *tables) for table in tables if phrase in table]
    return [name for phrase, group in found for name in group.names if key(name) == phrase]


_shared = lru_cache(maxsize=8)(Terminology)


def _spellings_in(texts: list[str]) -> dict[str, str]:
    """How each word of a key is spelt in these texts."""
    return {"".join(key(word)): word for text in texts for word in words(text)}


def _class_in_plural(term: str, kind: Kind) -> Group | None:
    """The class that the term names, where that is named after one of its drugs, as "penicillins" is."""
    classes = groups.built_in("medication").values() if kind in _DRUG_KINDS else ()
    said = words(term)
    return next((group for group in classes if " ".join(said) in group.asked_by), None)
