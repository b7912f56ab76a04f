"""A group is all that one word covers: a disease with its kinds, or a class with its drugs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Literal

from ehr_pipeline.terminology import data, drugs
from ehr_pipeline.terminology.hierarchy import FAMILIES, as_heading
from ehr_pipeline.terminology.recorded import RecordedName, pieces
from ehr_pipeline.terminology.words import Key, key, listed, word_set

Kind = Literal["condition", "medication", "procedure", "observation", "allergy"]
KINDS: tuple[Kind, ...] = ("condition", "medication", "procedure", "observation", "allergy")

_DRUG_NOUNS = ("medication", "medicine", "med", "drug", "pill", "tablet")
_LONGEST_AMBIGUOUS = 2
"""An abbreviation of so few letters, such as MS or PE, counts in a recorded name only where it is all of the name."""


@dataclass(frozen=True, eq=False)
class Group:
    """A condition, class, procedure or allergen, with its names and what it covers."""

    name: str
    same: tuple[str, ...] = ()
    """Other names for exactly this group."""
    asked_by: tuple[str, ...] = ()
    """Looser words that ask for the group. They are no right answer for its name."""
    phrases: tuple[str, ...] = ()
    """A recorded name with all the words of one of these is in the group."""
    parts: tuple["Group", ...] = ()
    excluded: tuple[str, ...] = ()
    codes: Mapping[str, list[str]] | None = None
    near: "Group | None" = None
    any_route: bool = False

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name, *self.same, *self.asked_by)

    @cached_property
    def members(self) -> frozenset[str]:
        """The group's phrases and those of its parts. For a class, these are its drugs."""
        return frozenset(self.phrases).union(*(part.members for part in self.parts))

    def has_code(self, system: str, code: str) -> bool:
        """Whether the group lists this code. ICD codes are matched by how they start."""
        codes = self.codes or {}
        family = FAMILIES.get(system, "")
        if family.startswith("ICD"):
            return any(_starts_as(code.replace(".", "").upper(), pattern) for pattern in codes.get(family, ()))
        return code in codes.get(family, ())

    def covers(self, name: RecordedName) -> bool:
        """Whether a recorded name is in the group.

        Where the group lists ICD codes, they alone decide for that system. Otherwise its words or its ancestors do.
        """
        if self.has_code(name.system, name.code):
            return True
        family = FAMILIES.get(name.system, "")
        if family.startswith("ICD") and family in (self.codes or {}):
            return any(part.covers_by_code(name) for part in self.parts)
        if any(word_set(phrase) <= name.words for phrase in self.excluded):
            return False
        return (
            any(_is_in_name(phrase, name) or as_heading(phrase) in name.headings for phrase in self.phrases)
            or any(self.has_code(each.system, each.code) for each in name.ancestors)
            or any(part.covers(name) for part in self.parts)
        )

    def covers_by_code(self, name: RecordedName) -> bool:
        return self.has_code(name.system, name.code) or any(part.covers_by_code(name) for part in self.parts)

    def is_near(self, name: RecordedName) -> bool:
        """Whether a recorded name is related to the group, or only mentions it."""
        if self.near and self.near.covers(name):
            return True
        return any(word_set(phrase) <= name.words for phrase in self.members if len(phrase) > _LONGEST_AMBIGUOUS)


def written(kind: Kind) -> dict[str, dict[str, Any]]:
    """The entries of a kind in `data`. A test is never a group: `labs.py` has those."""
    return {} if kind == "observation" else data.table(kind)


@cache
def built_in(kind: Kind) -> dict[str, Group]:
    """The groups of a kind, by name. Where two go by one word, the later one counts."""
    entries = written(kind)
    classes = _drug_classes() if kind == "medication" else {}

    def read(name: str, entry: dict[str, Any]) -> Group:
        items = listed(entry.get("kinds", ""))
        _, *same = _with_synonyms([name, *listed(entry.get("same", ""))])
        inherited = [word for word in classes[name].asked_by if word not in entries] if name in classes else []
        asked_by = [*inherited, *_with_synonyms(listed(entry.get("words", "")))]
        for use in listed(entry.get("for", "")):
            asked_by += [text for noun in _DRUG_NOUNS for text in (f"{use} {noun}", f"{noun} for {use}")]
        phrases = [item for item in items if not item.startswith("@")]
        if kind != "medication" and name:  # no product is called "statin", but a condition may be called "stroke"
            phrases += [name, *same, *(() if entry.get("only_words") else asked_by)]
        parts = [part(item[1:], name) for item in items if item.startswith("@")]
        codes = {system: rest for system, *rest in map(str.split, listed(entry.get("codes", ""), ";"))}
        near = read("", {"kinds": entry["near"]}) if "near" in entry else None
        excluded, any_route = tuple(listed(entry.get("not", ""))), entry.get("any_route", False)
        return Group(name, tuple(same), tuple(asked_by), tuple(phrases), tuple(parts), excluded, codes, near, any_route)

    def part(name: str, within: str) -> Group:
        if name not in entries or name == within:
            return classes[name]
        return read(name, {field: value for field, value in entries[name].items() if field != "near"})

    kept = {name: group for name, group in classes.items() if name not in entries and not name.startswith("other ")}
    return kept | {name: read(name, entry) for name, entry in entries.items()}


@cache
def by_key(kind: Kind) -> dict[Key, Group]:
    """The groups that a term of this kind can name. An allergen may be a class."""
    found = dict(by_key("medication")) if kind == "allergy" else {}
    for group in built_in(kind).values():
        for name in group.names:
            is_a_drug_too = kind == "medication" and key(name) in drugs.by_key() and group.name not in written(kind)
            if not is_a_drug_too:  # "penicillins" has the key of "penicillin"
                found[key(name)] = group
    return found


@cache
def by_word_set(kind: Kind) -> dict[frozenset[str], Group]:
    return {frozenset(name) - {"of"}: group for name, group in by_key(kind).items()}


def _with_synonyms(names: list[str]) -> list[str]:
    """The names, and the words that stand for one of them anywhere."""
    synonyms = [word for word, meaning in data.table("words")["same"].items() if meaning in names]
    return list(dict.fromkeys([*names, *synonyms]))


def _drug_classes() -> dict[str, Group]:
    words = drugs.table()["words"]
    return {
        name: Group(name, asked_by=tuple(listed(words.get(name, ""))), phrases=tuple(sorted(members)))
        for name, members in drugs.classes().items()
    }


def _is_in_name(phrase: str, name: RecordedName) -> bool:
    """Whether a recorded name has the phrase's subject in its own subject, and the phrase's other words anywhere."""
    if len(phrase) <= _LONGEST_AMBIGUOUS:
        return word_set(phrase) == name.words
    subject, rest = _subject_and_rest(phrase)
    return subject <= name.subject and rest <= name.words


@cache
def _subject_and_rest(phrase: str) -> tuple[frozenset[str], frozenset[str]]:
    subject, *rest = pieces(phrase, "condition")
    return word_set(subject), word_set(" ".join(rest))


def _starts_as(code: str, pattern: str) -> bool:
    """Whether a code fits a pattern: a code's start, with ? for any digit, or a range of starts such as I20-I25."""
    first, _, last = pattern.partition("-")
    if last:
        return first <= code[: len(first)] <= last
    return re.match(first.replace("?", "."), code) is not None
