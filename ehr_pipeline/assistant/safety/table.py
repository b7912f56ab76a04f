"""The drug table in `data/safety`: which names mean which drugs, and which classes each drug is in."""

import re
import tomllib
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from ehr_pipeline.assistant.safety.verdict import Severity
from ehr_pipeline.content import digest
from ehr_pipeline.knowledge.identity import SALTS
from ehr_pipeline.tools import terms

Words = tuple[str, ...]


def words(text: str) -> Words:
    """Digits are parted from letters, as in "coumadin5mg" and "CKD4"."""
    return tuple(part for word in terms.words(text) for part in re.findall(r"[\d.]+|\D+", word))


@dataclass(frozen=True)
class Substance:
    """A drug, or a class that was named in place of one."""

    name: str
    tags: frozenset[str]
    """Its own name, and each class that it is certainly in."""
    possible: frozenset[str] = frozenset()
    """For a class, also the names and classes of any of its members."""


@dataclass(frozen=True)
class Rule:
    severity: Severity
    one: frozenset[str]
    other: frozenset[str]
    why: str


class DrugTable:
    def __init__(self, drugs: dict[str, Any], rules: dict[str, Any]) -> None:
        self.fingerprint = digest(drugs, rules)
        self.names: dict[Words, tuple[Substance, ...]] = {}
        self.drugs = self._read_drugs(drugs)
        self.ambiguous = set(map(words, _listed(drugs["plain"]["ambiguous"])))
        self.forms = set(drugs["plain"]["forms"].split()) | SALTS
        self.conditions = {words(text): name for name, texts in rules["conditions"].items() for text in _listed(texts)}
        self.other_allergens = {key: "" for text in _listed(rules["other_allergens"]) for key in _with_plural(text)}
        self.interactions, self.contraindications, self.cross_reactions = (
            [Rule(severity, frozenset(_listed(a)), frozenset(_listed(b)), why) for severity, a, b, why in rules[kind]]
            for kind in ("interactions", "contraindications", "cross_reactions")
        )
        for name in _listed(rules["allergy_classes"]):
            self.cross_reactions.append(
                Rule("severe", frozenset([name]), frozenset([name]), f"Both are of the class {name}.")
            )

    def _read_drugs(self, table: dict[str, Any]) -> dict[str, Substance]:
        classes, other_names = table["classes"], defaultdict[str, list[str]](list)

        def members(name: str) -> set[str]:
            found = set()
            for entry in _listed(classes[name]):
                drug, _, others = entry.removesuffix(")").partition(" (")
                other_names[drug] += others.split("/")
                found |= members(drug[1:]) if drug.startswith("@") else {drug}
            return found

        tags, in_class = defaultdict[str, set[str]](set), {name: members(name) for name in classes}
        for name, own in in_class.items():
            for drug in own:
                tags[drug] |= {drug, name}
        drugs = {name: Substance(name, frozenset(own)) for name, own in tags.items()}
        for name, own in in_class.items():
            each = [drugs[drug].tags for drug in own]
            whole = Substance(name, frozenset.intersection(*each), frozenset.union(*each))
            for text in (name, *_listed(table["words"].get(name, ""))):
                self.names |= dict.fromkeys(_with_plural(text), (whole,))
        for name, one in drugs.items():
            self.names |= {words(text): (one,) for text in (name, *other_names[name]) if text}
        for parts, brands in table["combinations"].items():
            self.names |= {words(brand): tuple(drugs[part] for part in parts.split(" + ")) for brand in _listed(brands)}
        return drugs


@cache
def load() -> DrugTable:
    """It lies inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parents[2]
    folder = package / "safety_table" if (package / "safety_table").is_dir() else package.parent / "data" / "safety"
    return DrugTable(
        *(tomllib.loads((folder / f"{name}.toml").read_text(encoding="utf-8")) for name in ("drugs", "rules"))
    )


def _listed(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _with_plural(text: str) -> tuple[Words, Words]:
    return words(text), words(f"{text}s")
