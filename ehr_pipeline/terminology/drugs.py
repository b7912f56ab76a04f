"""Drugs' ingredients, brands and other names, from the table in `data/safety/drugs.toml`."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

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


@cache
def table() -> dict[str, Any]:
    """The table as it is written. It lies inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    folder = package / "safety_table" if (package / "safety_table").is_dir() else package.parent / "data" / "safety"
    return tomllib.loads((folder / "drugs.toml").read_text(encoding="utf-8"))


def ingredients() -> set[str]:
    """Every drug that the table lists."""
    return {drug for drug, _ in _entries()}


def other_names() -> dict[str, str]:
    """What each brand, abbreviation or foreign name stands for. A combination's ingredients are parted by slashes."""
    ambiguous = _listed(table()["plain"]["ambiguous"])
    names: dict[str, str] = {}
    for drug, others in _entries():
        if drug not in _FAMILIES:
            names |= {other: drug for other in others if other.lower() not in ambiguous}
    for parts, brands in table()["combinations"].items():
        names |= dict.fromkeys(_listed(brands), parts.replace(" + ", " / "))
    return names | _NARROWER


def _entries() -> list[tuple[str, list[str]]]:
    """Each drug of each class, with the other names that stand in brackets after it."""
    found = []
    for members in table()["classes"].values():
        for entry in _listed(members):
            drug, _, others = entry.removesuffix(")").partition(" (")
            if not drug.startswith("@"):
                found.append((drug, others.split("/") if others else []))
    return found


def _listed(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]
