"""A name in the records, taken apart into its subject and its cause."""

import re
from dataclasses import dataclass

_CAUSES = "due to|associated with|caused by|secondary to|with|from"
_TAILS = {"condition": re.compile(rf" (?:{_CAUSES}) ", re.I), "observation": re.compile(r"\[| in | by ")}
"""Where a name's subject ends and its cause or its specimen begins."""
_WIDER_TAILS = {
    "condition": re.compile(rf" (?:{_CAUSES}|without) ", re.I),
    "observation": re.compile(r"\[| in | by | \("),
}
"""Where the subject ends in names such as ICD's and a hospital's own, which Synthea does not use."""
_DENIAL = re.compile(r" (?:without|with no) .*", re.I)


@dataclass(frozen=True)
class Recorded:
    """One name of a concept, with the words that its brands and abbreviations stand for."""

    words: frozenset[str]
    subject: frozenset[str]
    """The words before its cause: "Neuropathy due to diabetes" is a neuropathy."""
    ingredients: frozenset[str] = frozenset()
    system: str | None = None
    code: str = ""


def pieces(name: str, kind: str, has_system: bool = True) -> list[str]:
    """The name's subject, and then what follows it."""
    tail = (_WIDER_TAILS if has_system else _TAILS).get(kind)
    return tail.split(name) if tail else [name]


def without_denials(name: str) -> str:
    """The name without what it says is absent: "Migraine without aura" has no aura."""
    return _DENIAL.sub("", name)
