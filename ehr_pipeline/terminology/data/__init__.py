"""The terminology's facts, in a TOML file for each topic.

An entry of `condition.toml`, `procedure.toml`, `allergy.toml` or `medication.toml` has these fields:

- `same`: exact synonyms, which the scorer accepts too.
- `words`: looser words that ask for the entry. With `only_words = true` they are not looked for in recorded names.
- `for`: what a class treats. "pain" gives "pain medication" and the like.
- `kinds`: narrower names, or a class's drugs. `@name` includes another entry, or a class of `drugs.toml`.
- `not`: words that keep a name out.
- `near`: what is offered beside the entry, and never used.
- `codes`: SNOMED CT codes, and ICD prefixes such as I50, I20-I25 or 250?1, which alone decide for their system.
- `any_route`: whether a class includes creams, drops and the like.

A test in `labs.toml` has its other names (`same`), `loinc` codes, `unit`, adults' `usual` range, `grams_per_mole` and
`charge`.
"""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any


@cache
def table(name: str) -> dict[str, Any]:
    """Return a file of this folder as it is written."""
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text(encoding="utf-8"))
