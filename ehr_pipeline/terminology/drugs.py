"""Drugs' ingredients, brands and other names, from the table in `data/safety/drugs.toml`."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from ehr_pipeline.terminology.words import Key, key, listed, phrases

# To find an interaction, the table files different drugs under one name: every insulin is "insulin". They are not
# interchangeable, so of these families only the names in `_NARROWER` count.
_FAMILIES = {
    "botulinum toxin",
    "calcium carbonate",
    "ferrous sulfate",
    "insulin",
    "iodinated contrast",
    "isosorbide",
    "lactobacillus",
    "metoprolol",
    "pancrelipase",
    "penicillin",
    "sodium lactate",
    "theophylline",
    "trastuzumab",
    "vitamin B",
    "vitamin D",
}
_NARROWER = {
    "Basaglar": "insulin glargine",
    "benzylpenicillin": "penicillin G",
    "Bicillin": "penicillin G",
    "cyanocobalamin": "vitamin B12",
    "Herceptin": "trastuzumab",
    "Humalog": "insulin lispro",
    "Imdur": "isosorbide mononitrate",
    "Isordil": "isosorbide dinitrate",
    "Lantus": "insulin glargine",
    "Levemir": "insulin detemir",
    "Lopressor": "metoprolol tartrate",
    "Novolog": "insulin aspart",
    "PCN": "penicillin",
    "pen VK": "penicillin V potassium",
    "penicillin VK": "penicillin V potassium",
    "phenoxymethylpenicillin": "penicillin V",
    "Toprol": "metoprolol succinate",
    "Tresiba": "insulin degludec",
    "Tums": "calcium carbonate",
}
_NOT_SWAPPED = listed(
    "Camila, Errin, Estrostep, Jolivette, Kyleena, Levora, Liletta, Loestrin, Mirena, Norinyl, Ortho Tri-Cyclen, "
    "Seasonique, Sprintec, Trinessa, Yasmin, Yaz"
)
"""Brands that find no other brand, since contraceptives with the same hormones differ in dose or schedule."""


def read_safety_file(name: str) -> dict[str, Any]:
    """A TOML file of `data/safety`, which lies inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    folder = package / "safety_table" if (package / "safety_table").is_dir() else package.parent / "data" / "safety"
    return tomllib.loads((folder / name).read_text(encoding="utf-8"))


@cache
def table() -> dict[str, Any]:
    """The drug table as it is written."""
    return read_safety_file("drugs.toml")


def ingredients() -> set[str]:
    """Every drug that the table lists."""
    return {drug for drug, _ in _entries()}


def other_names() -> dict[str, str]:
    """What each brand, abbreviation or foreign name stands for. A combination's ingredients are parted by slashes."""
    ambiguous = listed(table()["plain"]["ambiguous"])
    names: dict[str, str] = {}
    for drug, others in _entries():
        if drug not in _FAMILIES:
            names |= {other: drug for other in others if other.lower() not in ambiguous}
    for parts, brands in table()["combinations"].items():
        names |= dict.fromkeys(listed(brands), parts.replace(" + ", " / "))
    return names | _NARROWER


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


@cache
def brands() -> dict[Key, bool]:
    """The names that are written as brands are, each with whether it stands for its own product alone."""
    names = [name for name in other_names() if name[0].isupper() and not name.isupper()]
    return {key(name): name in _NOT_SWAPPED for name in names}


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
