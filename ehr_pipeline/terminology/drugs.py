"""Drugs' ingredients, brands and other names, from `data/drugs.toml`."""

from functools import cache
from typing import Any

from ehr_pipeline.terminology import data
from ehr_pipeline.terminology.drug_names import SALTS
from ehr_pipeline.terminology.words import Key, key, listed, phrases


def table() -> dict[str, Any]:
    """The drug table as it is written."""
    return data.table("drugs")


def ingredients() -> set[str]:
    """Every drug that the table lists."""
    return {drug for drug, _ in _entries()}


def other_names() -> dict[str, str]:
    """What each brand, abbreviation or foreign name stands for. A combination's ingredients are parted by slashes."""
    ambiguous, families = listed(table()["plain"]["ambiguous"]), listed(table()["plain"]["families"])
    names: dict[str, str] = {}
    for drug, others in _entries():
        if drug not in families:
            names |= {other: drug for other in others if other.lower() not in ambiguous}
    for parts, brands in table()["combinations"].items():
        names |= dict.fromkeys(listed(brands), parts.replace(" + ", " / "))
    return names | table()["narrower"]


def ingredients_by_name() -> dict[str, tuple[str, ...]]:
    """Every name that the table has for a drug or a combination, with its ingredients."""
    names: dict[str, tuple[str, ...]] = {}
    for drug, others in _entries():
        names |= dict.fromkeys([drug, *others], (drug,))
    for parts, brands in table()["combinations"].items():
        names |= dict.fromkeys(listed(brands), tuple(parts.split(" + ")))
    return names


@cache
def by_key() -> dict[Key, tuple[str, ...]]:
    """The ingredients of each drug, by the key of each of its names.

    Names that mostly mean something else are left out, as "potassium" does in "losartan potassium".
    """
    ambiguous = listed(table()["plain"]["ambiguous"])
    names = ingredients_by_name().items()
    return {key(name): parts for name, parts in names if name.lower() not in ambiguous or parts == (name,)}


def ingredients_in(said: Key) -> frozenset[str]:
    """The ingredients of every drug that these words name."""
    return frozenset(drug for phrase in phrases(said, by_key()) for drug in by_key().get(phrase, ()))


def is_the_same_in_any_salt(drug: str) -> bool:
    """Whether a drug's salts are one medicine. Metoprolol's are not, nor are a mineral's."""
    plain = table()["plain"]
    return drug not in (*listed(plain["families"]), *listed(plain["ambiguous"])) and SALTS.isdisjoint(key(drug))


@cache
def brands() -> dict[Key, bool]:
    """The names that are written as brands are, each with whether it stands for its own product alone."""
    names = [name for name in other_names() if name[0].isupper() and not name.isupper()]
    not_swapped = listed(table()["plain"]["not_swapped"])
    return {key(name): name in not_swapped for name in names}


def classes() -> dict[str, set[str]]:
    """Each class of the table, with its drugs and those of the classes that it includes."""
    written = table()["classes"]

    def members(name: str) -> set[str]:
        entries = [entry.partition(" (")[0] for entry in listed(written[name])]
        return set().union(*(members(entry[1:]) if entry.startswith("@") else {entry} for entry in entries))

    return {name: members(name) for name in written}


def _entries() -> list[tuple[str, list[str]]]:
    """Each drug of each class, with the other names that stand in brackets after it."""
    found = []
    for members in table()["classes"].values():
        for entry in listed(members):
            drug, _, others = entry.removesuffix(")").partition(" (")
            if not drug.startswith("@"):
                found.append((drug, others.split("/") if others else []))
    return found
