"""How questions name conditions, drugs and people, and which other spellings are right too."""

import re
from collections import Counter

SOCIAL_TAGS = ("finding", "situation", "person")
"""Synthea files employment, schooling and the like as conditions, under these SNOMED CT tags."""

CONTAINER = r"(bag|vial|soln\.?|syringe( \(.*\))?|.* cassette)"
"""The whole name, in lower case, of what a hospital's pharmacy lists beside the drug that was in it."""

FLUID = r"\b(sodium chloride|dextrose|lactated ringers?|sterile water|flush)\b|^(sw|ns|lr|d5\w*)\b"
"""A part of the name, in lower case, of a fluid in which drugs are given."""

_AMOUNT = re.compile(r"^(NDA\d+ )?([\d.]+ (HR|ML|ACTUAT|DAY) )?", re.IGNORECASE)
_SALT = re.compile(r" (hydrochloride|sodium|potassium|succinate|tartrate|sulfate|bitartrate|acetate|propionate)\b")


def is_container(name: str) -> bool:
    return re.fullmatch(CONTAINER, name.lower()) is not None


def drug_names(description: str) -> list[str]:
    """A product's ingredients, with and without their salts, and its brand."""
    brands = re.findall(r"\[(.+?)]", description)
    if description.startswith("{"):  # a pack, whose description lists every tablet in it
        return brands + [re.split(r" \d", brand)[0] for brand in brands]
    parts = _AMOUNT.sub("", description).split(" / ")
    ingredients = " / ".join(re.split(r"(?<!vitamin b) \d", part.lower())[0] for part in parts)
    return [ingredients, _SALT.sub("", ingredients), *brands]


def without_digits(name: str) -> str:
    """A person's name without the digits that Synthea puts at the end of each word."""
    return re.sub(r"(?<=[^\W\d])\d+\b", "", name)


def distinctive(spellings: dict[str, list[str]]) -> dict[str, list[str]]:
    """Each item's other spellings, less any that would also name another item."""
    by_lower_case = {item: {name.lower(): name for name in [*names, item]} for item, names in spellings.items()}
    items_named = Counter(lower for names in by_lower_case.values() for lower in names)
    kept = {}
    for item, names in by_lower_case.items():
        if others := sorted(name for lower, name in names.items() if items_named[lower] == 1 and name != item):
            kept[item] = others
    return kept
