"""The gate's drug table: the terminology's drugs and classes, with the rules in `data/safety`."""

import copy
import math
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, TypeVar

from ehr_pipeline.assistant.safety import english
from ehr_pipeline.terminology import drugs as drug_facts
from ehr_pipeline.terminology.drug_names import SALTS
from ehr_pipeline.terminology.lexicon import Terminology
from ehr_pipeline.terminology.words import listed, words
from ehr_pipeline.workspace.content import digest

Words = tuple[str, ...]
T = TypeVar("T")
Severity = Literal["severe", "moderate", "minor", "unknown"]

LONGEST_NAME = 8
_SHORTEST_SYNONYM = 5


def prose_words(text: str) -> Words:
    """A text's words, with digits parted from letters, as in "coumadin5mg" and "CKD4"."""
    plain = re.sub("[™®©℠]", " ", text)
    return tuple(part for word in words(plain) for part in re.findall(r"[\d.]+|\D+", word))


def both_of_class(name: str) -> str:
    """The reason why an allergy to one drug of this class counts for another."""
    return f"Both are of the {name.removesuffix(' class')} class."


@dataclass(frozen=True)
class Substance:
    """A drug, or a class that was named in place of one."""

    name: str
    tags: frozenset[str]
    """The substance's own name, and each class that it is certainly in."""
    possible: frozenset[str] = frozenset()
    """For a class, the names and classes of any of its members. It is empty for a drug."""
    is_from_graph: bool = False
    """Whether only the knowledge graph has the drug, so that the rules that name single drugs say nothing of it."""

    @property
    def is_class(self) -> bool:
        return bool(self.possible)


class GraphDrug(NamedTuple):
    name: str
    synonyms: list[str]
    classes: list[str]


@dataclass(frozen=True)
class Rule:
    """A conflict between any drug, class or condition of `one` and any drug or class of `other`."""

    severity: Severity
    one: frozenset[str]
    other: frozenset[str]
    why: str


@dataclass(frozen=True)
class Limits:
    """A drug's limits of dose, results and age. `doses.toml` describes the fields."""

    dose: float
    day: float
    unit: str = "mg"
    week: float = math.inf
    usual: float = math.inf
    weekly: str = ""
    injected: Sequence[float] = ()
    egfr: Sequence[tuple[float, float]] = ()
    potassium: float = math.inf
    child: float | None = None
    min_age: float = 0
    old: float = math.inf
    old_dose: float = math.inf


class DrugTable:
    """The names of drugs, classes, conditions and allergens that the gate knows, and its rules."""

    def __init__(self, rules: dict[str, Any], doses: dict[str, Any], terminology: Terminology) -> None:
        drugs = drug_facts.table()
        classes = {name: sorted(members) for name, members in terminology.drug_classes().items()}
        self.fingerprint = digest(drugs, rules, doses, terminology.drug_names(), classes, terminology.condition_names())
        self.names: dict[Words, tuple[Substance, ...]] = {}
        self._classes: dict[str, frozenset[str]] = {}
        """Each class, with the classes that all its drugs are in."""
        self.drugs = self._read_drugs(drugs)
        self.ambiguous = set(map(prose_words, listed(drugs["plain"]["ambiguous"])))
        self.forms = set(drugs["plain"]["forms"].split()) | SALTS
        self.conditions = {
            prose_words(text): name for name, texts in rules["conditions"].items() for text in listed(texts)
        }
        self.other_allergens = {key: "" for text in listed(rules["other_allergens"]) for key in _with_plural(text)}
        self.interactions, self.contraindications, self.cross_reactions = (
            [Rule(severity, frozenset(listed(a)), frozenset(listed(b)), why) for severity, a, b, why in rules[kind]]
            for kind in ("interactions", "contraindications", "cross_reactions")
        )
        for name in listed(rules["allergy_classes"]):
            self.cross_reactions.append(Rule("severe", frozenset([name]), frozenset([name]), both_of_class(name)))
        self._graph_classes = {
            theirs.casefold(): ours for ours, names in rules["graph_classes"].items() for theirs in names
        }
        self.limits = {name: Limits(**limits) for name, limits in doses.items()}
        self.passing, self.lingering, self.local_on_the_skin = (
            frozenset(listed(rules[name])) for name in ("passing", "lingering", "local_on_the_skin")
        )
        self.diagnoses = {words: frozenset([name]) for words, name in self.conditions.items() if name}
        """Each name of a condition, with what it means to the rules and to the terminology."""
        self.abbreviations = set(map(prose_words, listed(rules["only_in_capitals"])))
        """Names of conditions, such as "MI", that count only in capitals."""
        self._add_terms(terminology)
        self.condition_words = {word for name in self.conditions for word in name}

    def with_graph(self, graph_drugs: Iterable[GraphDrug]) -> Self:
        """This table with the knowledge graph's drugs, their other names, and those of their classes that it has."""
        wider = copy.copy(self)
        wider.names, wider.ambiguous = dict(self.names), set(self.ambiguous)
        for drug in graph_drugs:
            names = [prose_words(name) for name in (drug.name, *drug.synonyms) if len(name) >= _SHORTEST_SYNONYM]
            known = next((self.names[name] for name in names[:1] + names if self._is_one_drug(name)), None)
            if known is None and not drug.classes:
                continue
            ours = [
                self._graph_classes[name] for name in map(str.casefold, drug.classes) if name in self._graph_classes
            ]
            tags = frozenset([drug.name.lower()]).union(*(self._classes[name] for name in ours))
            for name in names:
                is_read_already = all(word in self.forms or (word,) in self.names for word in name)
                if not is_read_already and name not in wider.names:
                    wider.names[name] = known or (Substance(drug.name.lower(), tags, is_from_graph=True),)
                    if all(map(english.is_word, name)) or name[0] in self.condition_words:
                        wider.ambiguous.add(name)
        return wider

    def _is_one_drug(self, name: Words) -> bool:
        found = self.names.get(name, ())
        return len(found) == 1 and not found[0].is_class and name not in self.ambiguous

    def _add_terms(self, terminology: Terminology) -> None:
        for name, parts in terminology.drug_names().items():
            if all(part in self.drugs for part in parts):
                self.names.setdefault(prose_words(name), tuple(self.drugs[part] for part in parts))
        for name, members in terminology.drug_classes().items():
            if own := members & self.drugs.keys():
                for spelling in _with_plural(name):
                    self.names.setdefault(spelling, (_as_class(name, [self.drugs[drug] for drug in own]),))
        ours = dict(self.conditions)
        for name, usual in terminology.condition_names().items():
            meant = _longest_within(prose_words(usual), ours) or _longest_within(prose_words(name), ours)
            self.diagnoses[prose_words(name)] = frozenset(filter(None, (usual, meant)))
            if prose_words(name) not in self.conditions:
                self.conditions[prose_words(name)] = meant
                if name.isupper() and len(name) < 5:
                    self.abbreviations.add(prose_words(name))

    def _read_drugs(self, table: dict[str, Any]) -> dict[str, Substance]:
        tags, in_class = defaultdict[str, set[str]](set), drug_facts.classes()
        for name, own in in_class.items():
            for drug in own:
                tags[drug] |= {drug, name}
        drugs = {name: Substance(name, frozenset(own)) for name, own in tags.items()}
        for name, own in in_class.items():
            whole = _as_class(name, [drugs[drug] for drug in own])
            self._classes[name] = whole.tags - own
            for text in (name, *listed(table["words"].get(name, ""))):
                self.names |= dict.fromkeys(_with_plural(text), (whole,))
        for name, parts in drug_facts.ingredients_by_name().items():
            self.names[prose_words(name)] = tuple(drugs[part] for part in parts)
        return drugs


@lru_cache(maxsize=4)
def load(terminology: Terminology = Terminology()) -> DrugTable:  # noqa: B008, frozen
    """The built-in drug table and its rules, with the names of this terminology."""
    package = Path(__file__).parents[2]  # the rules lie inside the package in a wheel, and beside it in a checkout
    folder = package / "safety_table" if (package / "safety_table").is_dir() else package.parent / "data" / "safety"
    rules, doses = (tomllib.loads((folder / name).read_text(encoding="utf-8")) for name in ("rules.toml", "doses.toml"))
    return DrugTable(rules, doses, terminology)


def scan(said: Words, known: Mapping[Words, T]) -> Iterator[tuple[int, int, T]]:
    """The start, end and meaning of the longest known name at each place."""
    at = 0
    while at < len(said):
        longest_first = range(min(len(said), at + LONGEST_NAME), at, -1)
        end = next((end for end in longest_first if said[at:end] in known), None)
        if end:
            yield at, end, known[said[at:end]]
        at = end or at + 1


@lru_cache(maxsize=20_000)
def misspelt(table: DrugTable, word: str) -> tuple[Substance, ...]:
    """The drug that the word nearly spells, if there is one."""
    if not 6 < len(word) < 30:
        return ()
    alike = [name for name in table.drugs if name[0] == word[0] and prose_words(name) not in table.ambiguous]
    return tuple(table.drugs[name] for name in get_close_matches(word, alike, 1, 0.87))


def _longest_within(said: Words, names: dict[Words, str]) -> str:
    """What the longest of the names among these words means."""
    runs = [said[start:end] for start in range(len(said)) for end in range(start + 1, len(said) + 1)]
    return names.get(max((run for run in runs if run in names), key=len, default=()), "")


def _as_class(name: str, members: list[Substance]) -> Substance:
    each = [member.tags for member in members]
    return Substance(name, frozenset.intersection(*each), frozenset.union(*each))


def _with_plural(text: str) -> tuple[Words, Words]:
    return prose_words(text), prose_words(f"{text}s")
