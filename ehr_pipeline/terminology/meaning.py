"""What a term asks for, and whether a name in the records is that."""

from dataclasses import dataclass

from ehr_pipeline.terminology.drug_names import SALTS
from ehr_pipeline.terminology.groups import Group, Kind
from ehr_pipeline.terminology.recorded import RecordedName, is_only_considered
from ehr_pipeline.terminology.words import word_set

_LOCAL = word_set(
    "ophthalmic ophth eye otic topical cream ointment oint gel jelly lotion shampoo rinse flush dwell lock priming "
    "clearance"
)
"""Words of a product that acts only where it is put. Someone on timolol eye drops is not "on a beta blocker"."""


@dataclass(frozen=True)
class Meaning:
    """What a term asks for: a recorded name must be in all of `groups`, and have all of `words`."""

    kind: Kind
    groups: tuple[Group, ...]
    words: tuple[str, ...] = ()
    said: frozenset[str] = frozenset()
    """The term's own words."""
    spelt: str = ""
    """`words` as a person writes them."""
    ingredients: frozenset[str] = frozenset()
    is_brand: bool = False
    """Whether the term has a brand, so that a product with further ingredients is another medicine."""
    is_one_product: bool = False
    """Whether the term has a brand that is not swapped for another with the same ingredients."""
    salts: frozenset[str] = frozenset()
    """Those of `words` that a product may leave out if it names no salt: "Docusate" is docusate sodium."""
    headings: frozenset[frozenset[str]] = frozenset()
    """The term as a heading of a code system's hierarchy, in its own words and with its synonyms rewritten."""

    @property
    def is_whole(self) -> bool:
        """Whether the term names one group and says nothing more."""
        return len(self.groups) == 1 and not self.words

    def covers(self, name: RecordedName) -> bool:
        """Whether a recorded name is what the term asks for."""
        if not self.is_whole and not self.headings.isdisjoint(name.headings):
            return True
        if self.is_one_product or not self._has(name):
            return False
        if self.kind == "condition":
            is_about_it = bool(self.groups) or not name.subject.isdisjoint(self.words)
            is_coded = any(group.covers_by_code(name) for group in self.groups)
            return is_about_it and (is_coded or not is_only_considered(name.words, self.said, self.kind))
        if self.kind == "procedure":
            return not is_only_considered(name.words, self.said, self.kind)
        if self.is_brand and not name.ingredients <= self.ingredients:
            return False
        if self.kind == "medication" and self.groups and not any(group.any_route for group in self.groups):
            return _LOCAL.isdisjoint(name.words) or not _LOCAL.isdisjoint(self.said)
        return True

    def is_near(self, name: RecordedName) -> bool:
        """Whether a name that is not covered is worth offering."""
        if self.ingredients and self.ingredients <= name.ingredients:
            return True
        if not self.groups:
            return self._has(name)
        return name.words.issuperset(self.words) and all(
            group.covers(name) or group.is_near(name) for group in self.groups
        )

    def __str__(self) -> str:
        """The meaning in words, such as "chronic kidney disease + stage 3"."""
        return " + ".join(filter(None, [*(group.name for group in self.groups), self.spelt]))

    def _has(self, name: RecordedName) -> bool:
        if not self.groups and not self.words:
            return False
        has = name.words | self.salts if SALTS.isdisjoint(name.words) else name.words
        return has.issuperset(self.words) and all(group.covers(name) for group in self.groups)
