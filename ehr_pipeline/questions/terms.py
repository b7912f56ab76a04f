"""How questions name measurements, conditions, drugs and people, and which other spellings are right too."""

import re
from collections import Counter
from typing import NamedTuple


class Lab(NamedTuple):
    """A measurement that questions can ask for."""

    name: str
    unit: str
    """How the recorded unit starts. A patient with readings in any other is not asked about."""
    high: float | None = None
    """The threshold that cohort questions use."""
    stands_for: str | None = None
    """The lab's code in `LABS`, if it is one of those. The data may file it under another code."""


LABS = {
    "4548-4": Lab("hemoglobin A1c", "%", 6.5),
    "2339-0": Lab("blood glucose", "mg/dL", 90),
    "38483-4": Lab("blood creatinine", "mg/dL", 1.2),
    "33914-3": Lab("estimated glomerular filtration rate", "mL/min"),
    "2093-3": Lab("total cholesterol", "mg/dL", 200),
    "18262-6": Lab("LDL cholesterol", "mg/dL", 130),
    "2085-9": Lab("HDL cholesterol", "mg/dL", 60),
    "2571-8": Lab("triglyceride level", "mg/dL", 150),
    "6298-4": Lab("blood potassium", "mmol/L"),
    "718-7": Lab("hemoglobin", "g/dL"),
    "8480-6": Lab("systolic blood pressure", "mm[Hg]", 130),
    "8462-4": Lab("diastolic blood pressure", "mm[Hg]", 80),
    "8867-4": Lab("heart rate", "/min"),
    "29463-7": Lab("body weight", "kg", 80),
    "39156-5": Lab("body mass index", "kg/m2", 30),
}
"""The measurements that questions ask of Synthea, and of other data that has them, by LOINC code."""

UNRECORDED_LABS = {
    "1989-3": "vitamin D level",
    "2132-9": "vitamin B12 level",
    "2143-6": "cortisol level",
    "3084-1": "uric acid level",
    "2986-8": "testosterone level",
}
"""Ordinary tests that are asked for, by LOINC code, of data that has none of them."""

SOCIAL_TAGS = ("finding", "situation", "person")
"""Synthea files employment, schooling and the like as conditions, under these SNOMED CT tags."""

CONTAINER = r"(bag|vial|soln\.?|syringe( \(.*\))?|.* cassette)"
"""The whole name, in lower case, of what a hospital's pharmacy lists beside the drug that was in it."""

FLUID = r"\b(sodium chloride|dextrose|lactated ringers?|sterile water|flush)\b|^(sw|ns|lr|d5\w*)\b"
"""A part of the name, in lower case, of a fluid in which drugs are given."""

_TAG = re.compile(
    r"\s*\((disorder|finding|situation|person|procedure|regime/therapy|morphologic abnormality|event|substance"
    r"|organism|record artifact|physical object|observable entity|environment|qualifier value)\)$"
)
_AMOUNT = re.compile(r"^(NDA\d+ )?([\d.]+ (HR|ML|ACTUAT|DAY) )?", re.IGNORECASE)
_SALT = re.compile(r" (hydrochloride|sodium|potassium|succinate|tartrate|sulfate|bitartrate|acetate|propionate)\b")


def untagged(description: str) -> str:
    """A description without its SNOMED CT tag, such as "(disorder)"."""
    return " ".join(_TAG.sub("", description).split())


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
