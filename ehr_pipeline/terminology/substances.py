"""What labs measure, with the constants that convert between mass, moles and equivalents."""

import re
from typing import NamedTuple


class Substance(NamedTuple):
    names: str
    """A pattern for the substance's names in a question."""
    grams_per_mole: float
    charge: int = 1


_SUBSTANCES = (
    Substance("bilirubin", 584.66),
    Substance("calcium", 40.078, 2),
    Substance("chloride", 35.45),
    Substance("cholesterol|[hl]dl", 386.65),
    Substance("creatinine", 113.12),
    Substance("glucose", 180.16),
    Substance("ha?emoglobin", 16_114.5),  # by the subunit
    Substance("lactate", 90.08),
    Substance("magnesium", 24.305, 2),
    Substance("phosph(?:ate|orus)", 30.974),  # reported as phosphorus
    Substance("potassium", 39.098),
    Substance("sodium", 22.99),
    Substance("triglycerides?", 885.7),  # as triolein
    Substance("urea nitrogen|bun", 28.014),
    Substance("uric acid|urate", 168.11),
)


def named_in(text: str) -> Substance | None:
    """The substance that the text names, if it names exactly one."""
    found = [each for each in _SUBSTANCES if re.search(rf"\b(?:{each.names})\b", text, re.IGNORECASE)]
    return found[0] if len(found) == 1 else None
