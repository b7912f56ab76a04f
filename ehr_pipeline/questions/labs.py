"""The measurements that a tier's questions ask for: the well-known ones that it has, filled up with its commonest."""

import re
from typing import NamedTuple

from ehr_pipeline.questions.terms import LABS, Lab
from ehr_pipeline.records import engine
from ehr_pipeline.records.tiers import Tier

_EGFR = "33914-3"
_LOCAL_NAMES = {
    "4548-4": r"(% )?(ha?emoglobin |hb ?)a1c",
    _EGFR: r"egfr|estimated (gfr|glomerular filtration rate)",
    "2093-3": r"cholesterol, total|total cholesterol",
    "18262-6": r"ldl cholesterol|cholesterol, ldl(, \w+)?",
    "8480-6": r"systolic (blood pressure|bp)|blood pressure,? systolic",
    "39156-5": r"bmi|body mass index",
}
"""What hospitals call the labs that reasoning questions grade. A question always names the code that was found."""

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
    in_unit = [each for each in measured if _is_in_unit(each.unit, loinc)]
    by_code = [each for each in in_unit if (each.system, each.code) == ("LOINC", loinc)]
    by_name = [each for each in in_unit if each.system != "LOINC" and _has_name(each.description, loinc)]
    return next(iter(by_code + by_name), None)


def _is_in_unit(unit: str, loinc: str) -> bool:
    if not unit:
        return loinc in _OF_ONE_UNIT
    recorded, expected = (re.sub(r"[\[\] ]", "", each.lower()) for each in (unit, LABS[loinc].unit))
    if loinc == _EGFR:  # its unit may go on with the body's surface, as in mL/min/1.73m2
        return recorded.startswith(expected)
    return recorded == expected


def _has_name(description: str, loinc: str) -> bool:
    name = re.sub(r" \(.*\)$", "", description.lower())
    return loinc in _LOCAL_NAMES and re.fullmatch(_LOCAL_NAMES[loinc], name) is not None
