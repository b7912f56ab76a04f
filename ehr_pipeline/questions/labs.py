"""The measurements that a tier's questions ask for: the well-known ones that it has, filled up with its commonest."""

from itertools import chain
from typing import NamedTuple

from ehr_pipeline.records import engine
from ehr_pipeline.records.tiers import Tier
from ehr_pipeline.terminology.labs import LabTest, recorded_as, with_code


class Lab(NamedTuple):
    """A measurement that questions can ask for."""

    name: str
    unit: str
    """How the recorded unit starts. A patient with readings in any other is not asked about."""
    high: float | None = None
    """The threshold that cohort questions use."""
    stands_for: str | None = None
    """The lab's code in `LABS`, if it is one of those. The data may file it under another code."""


def _test(loinc: str) -> LabTest:
    test = with_code(loinc)
    assert test, loinc
    return test


LABS = {
    loinc: Lab(name, _test(loinc).unit, high)
    for loinc, name, high in (
        ("4548-4", "hemoglobin A1c", 6.5),
        ("2339-0", "blood glucose", 90),
        ("38483-4", "blood creatinine", 1.2),
        ("33914-3", "estimated glomerular filtration rate", None),
        ("2093-3", "total cholesterol", 200),
        ("18262-6", "LDL cholesterol", 130),
        ("2085-9", "HDL cholesterol", 60),
        ("2571-8", "triglyceride level", 150),
        ("6298-4", "blood potassium", None),
        ("718-7", "hemoglobin", None),
        ("8480-6", "systolic blood pressure", 130),
        ("8462-4", "diastolic blood pressure", 80),
        ("8867-4", "heart rate", None),
        ("29463-7", "body weight", 80),
        ("39156-5", "body mass index", 30),
    )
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

_GRADED = ("4548-4", "33914-3", "2093-3", "18262-6", "8480-6", "39156-5")
"""The labs that reasoning questions grade, which are looked for by name too. A question names the code found."""

_OF_ONE_UNIT = ("8480-6", "39156-5")
"""The labs that are measured in one unit everywhere, so that a record need not give it."""

_MEASURED = """
    SELECT concept, code_system, code, description, coalesce(unit, '') AS unit, quantile_disc(value, 0.5)
    FROM observations WHERE value NOT NULL
    GROUP BY concept, code_system, code, description, coalesce(unit, '') HAVING min(value) < max(value)
    QUALIFY row_number() OVER (PARTITION BY concept ORDER BY count(*) DESC, coalesce(unit, '')) = 1
    ORDER BY count(DISTINCT patient_id) DESC, count(*) DESC, concept"""


class _Measured(NamedTuple):
    """A concept's numeric values in its commonest unit."""

    key: str
    system: str
    code: str
    description: str
    unit: str
    median: float


def labs_of(tier: Tier) -> dict[str, Lab]:
    """The labs that a tier's questions ask for, by the key of their concept."""
    with engine.connect(tier.folder) as db:
        measured = [_Measured(*row) for row in db.execute(_MEASURED).fetchall()]
    labs = {}
    for loinc, known in LABS.items():
        found = _known_lab(loinc, measured)
        if found:
            name = known.name if found.system == "LOINC" else found.description
            labs[found.key] = Lab(name, found.unit, known.high, stands_for=loinc)
    for other in [each for each in measured if each.key not in labs][: len(LABS) - len(labs)]:
        labs[other.key] = Lab(other.description, other.unit, high=float(f"{other.median:.3g}"))
    return labs


def _known_lab(loinc: str, measured: list[_Measured]) -> _Measured | None:
    """The concept with a LOINC code, or else the commonest with that lab's name. It must have the lab's unit."""
    test = _test(loinc)
    by_code = [each for each in measured if (each.system, each.code) == ("LOINC", loinc)]
    local = (each for each in measured if each.system != "LOINC" and loinc in _GRADED)
    by_name = (each for each in local if test in recorded_as(each.system, each.code, each.description))
    found = chain(by_code, by_name)
    return next((each for each in found if (test.is_unit(each.unit) if each.unit else loinc in _OF_ONE_UNIT)), None)
