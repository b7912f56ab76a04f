"""A name in the records, taken apart into its subject and its cause."""

import re
from collections.abc import Set
from dataclasses import dataclass
from functools import cached_property

from ehr_pipeline.terminology.hierarchy import Ancestor, heading
from ehr_pipeline.terminology.words import word_set

_TAILS = {
    "condition": re.compile(r" (?:due to|associated with|caused by|secondary to|from) ", re.I),
    "observation": re.compile(r"\[| in | by | \("),
}
"""Where a name's subject ends and its cause or its specimen begins. One who has "sepsis with shock" has both."""
_DENIAL = re.compile(
    r"[ (](?:with or without|without|with no|unspecified whether with)\b.*?(?= with (?!no\b|or\b)|\)|$)|, not [^,]*",
    re.I,
)
_DOUBTS = {
    "condition": word_set("history hx suspected possible risk awaiting family screening exposure ruled negative no"),
    "procedure": word_set("referral planned education evaluation"),
}
_NEGATIVE_KINDS = word_set("gram triple receptor")
"""Words with which "negative" names a kind of the illness, and does not deny it."""


@dataclass(frozen=True)
class RecordedName:
    """One name of a concept, with the words that its brands and abbreviations stand for."""

    words: frozenset[str]
    subject: frozenset[str]
    """The words before its cause: "Neuropathy due to diabetes" is a neuropathy."""
    ingredients: frozenset[str] = frozenset()
    system: str = ""
    code: str = ""
    ancestors: tuple[Ancestor, ...] = ()

    @cached_property
    def headings(self) -> frozenset[frozenset[str]]:
        return frozenset(heading(each.title) for each in self.ancestors) - {frozenset()}


def pieces(name: str, kind: str) -> list[str]:
    """The name's subject, and then what follows it."""
    tail = _TAILS.get(kind)
    return tail.split(name) if tail else [name]


def is_only_considered(name: Set[str], term: Set[str], kind: str) -> bool:
    """Whether a name has words, beyond the term's, for what is only suspected, planned, past or someone else's."""
    doubts = _DOUBTS.get(kind, frozenset()).intersection(name) - term
    return bool(doubts if _NEGATIVE_KINDS.isdisjoint(name) else doubts - {"negative"})


def without_denials(name: str) -> str:
    """The name without what it says is absent: "Migraine without aura" has no aura."""
    return _DENIAL.sub("", name)
