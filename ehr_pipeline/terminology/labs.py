"""Lab tests and vital signs: their names, codes, units and usual ranges, and how their units convert."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

from ehr_pipeline.terminology import data
from ehr_pipeline.terminology.recorded import pieces
from ehr_pipeline.terminology.units import Unit, unit_named
from ehr_pipeline.terminology.words import Key, key, listed, phrases, word_set

_NOT_THE_USUAL_TEST = word_set("urine fluid csf cerebrospinal pleural ascites stool marrow ionized")
"""Words for another specimen than blood, or for a fraction of what the test measures."""
_LONGEST_SYMBOL = 2
"""In a sentence, a name of so few letters is no test: "mg" is not magnesium."""


@dataclass(frozen=True)
class LabTest:
    names: tuple[str, ...]
    """The usual name, and then its synonyms."""
    loinc: tuple[str, ...]
    unit: str = ""
    usual: tuple[float, float] | None = None
    """An adult's lowest and highest usual value, in `unit`."""
    grams_per_mole: float | None = None
    charge: int = 1

    def is_unit(self, written: str) -> bool:
        """Whether a recorded unit is the test's own in some spelling, as mEq/L is mmol/L for sodium."""
        given, own = unit_named(written), unit_named(self.unit)
        if given is None or own is None:
            return written.casefold() == self.unit.casefold()
        return math.isclose(converted(1, given, own, self) or 0, 1)


@cache
def every() -> list[LabTest]:
    def read(name: str, loinc: str, same: str = "", **facts: Any) -> LabTest:
        usual = tuple(facts.pop("usual", ())) or None
        return LabTest((name, *listed(same)), tuple(loinc.split()), usual=usual, **facts)

    return [read(name, **entry) for name, entry in data.table("labs").items()]


def with_code(loinc: str) -> LabTest | None:
    """Return the test with this LOINC code. Of two, the later one has the facts."""
    return next((test for test in reversed(every()) if loinc in test.loinc), None)


def recorded_as(system: str, code: str, name: str) -> list[LabTest]:
    """Return the tests that a recorded concept is: by its LOINC code or, if its code is local, by its name."""
    if system == "LOINC":
        return [test for test in every() if code in test.loinc]
    test = _by_key().get(key(pieces(name, "observation")[0]))
    return [test] if test and _NOT_THE_USUAL_TEST.isdisjoint(key(name)) else []


def usual_range(code: str, name: str, unit: str) -> tuple[float, float] | None:
    """Return an adult's usual range of a result, by its LOINC code or else by how its name begins."""
    test = with_code(code) or _by_key().get(next(phrases(key(name), _by_key()), ()))
    return test.usual if test and test.is_unit(unit) and _NOT_THE_USUAL_TEST.isdisjoint(key(name)) else None


def substance_in(text: str) -> LabTest | None:
    """Return the test with a molar mass that a sentence names, if it names only one substance."""
    tests = {name: test for name, test in _by_key().items() if test.grams_per_mole}
    named = [
        tests[name] for name in phrases(key(text), tests) if name in tests and len("".join(name)) > _LONGEST_SYMBOL
    ]
    return named[0] if len({test.grams_per_mole for test in named}) == 1 else None


def converted(value: float, given: Unit, wanted: Unit, test: LabTest | None) -> float | None:
    """Return the value in the wanted unit, or None if it does not convert.

    Mass, moles and equivalents convert by the test's substance. An ion that is not listed is taken as singly charged.
    """
    base = value * given.size + given.offset
    if given.kind != wanted.kind:
        per_mole: dict[str, float] = {"amount/volume": 1, "charge/volume": test.charge if test else 1}
        if test and test.grams_per_mole:
            per_mole["mass/volume"] = test.grams_per_mole
        if given.kind not in per_mole or wanted.kind not in per_mole:
            return None
        base *= per_mole[wanted.kind] / per_mole[given.kind]
    return (base - wanted.offset) / wanted.size


@cache
def _by_key() -> dict[Key, LabTest]:
    return {key(name): test for test in every() for name in test.names}
