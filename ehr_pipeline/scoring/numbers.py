"""Scoring a count, an identifier or a measurement, in the unit of the question's gold."""

import re
from dataclasses import replace
from decimal import Decimal

from ehr_pipeline.questions.labs import LABS
from ehr_pipeline.questions.numbers_and_dates import Measurement, without_bound
from ehr_pipeline.questions.question import Question
from ehr_pipeline.scoring.codes import asks_for_code
from ehr_pipeline.scoring.plain_text import plain
from ehr_pipeline.scoring.quantities import Quantity, offered
from ehr_pipeline.terminology import labs
from ehr_pipeline.terminology.units import UNKNOWN, Unit, unit_at

FEWEST_DIGITS = 2
"""The fewest significant digits that a rounded measurement must keep."""
_GOLD_ROUNDING = 5e-5
"""Gold is rounded to four places, so the true value may lie this far from it."""
_MOLAR_ROUNDING = 0.002
"""Textbooks round the factors between mass and moles, such as 18 for glucose, by up to this share."""
_FLOAT_ERROR = 1e-12

_THINGS = Unit("things")
"""What patients or visits are counted in. No unit converts to it."""


def score_number(question: Question, answer: str, gold: float, unit: Unit | None = None) -> tuple[float, float]:
    """The strict and the lenient score. Of a range or an either-or, the worst number counts."""
    quantities = offered(answer, question.question)
    if not quantities:
        return 0.0, 0.0
    unit = unit or _unit_of(question)
    if all(_is_right(question, quantity, gold, unit) for quantity in quantities):
        return 1.0, 1.0
    miss = max(_miss(question, quantity, gold, unit) for quantity in quantities)
    if miss <= abs(gold) * 0.1 + 1e-9:
        return 0.0, 1.0
    return 0.0, 0.5 if miss <= abs(gold) * 0.25 + 1e-9 else 0.0


def score_measurement(question: Question, answer: str, gold: Measurement) -> tuple[float, float]:
    """The strict and the lenient score, for a gold that a person wrote and may have rounded.

    A bound needs the same bound. A percentage may be given as a fraction.
    """
    bound, rest = without_bound(answer)
    value, unit = float(gold.value), gold.unit or _unit_of(question)
    if gold.bound:
        is_same = bound == gold.bound and score_number(replace(question, tolerance=0.0), rest, value, unit)[0]
        return float(is_same), float(is_same)
    found = [score_number(question, answer, value, unit)]
    kind = gold.unit.kind if gold.unit else None
    _, digits, exponent = gold.value.as_tuple()
    # "3 days" may stand for 3.2, but "1 g" does not for 1.4.
    may_be_rounded = len(digits) >= FEWEST_DIGITS or kind in ("time", "percent")
    if may_be_rounded and question.tolerance is None and not asks_for_code(question.question):
        under_half = float(Decimal("0.499999").scaleb(int(exponent)))
        found.append(score_number(replace(question, tolerance=under_half), answer, value, unit))
    if kind == "percent" and re.fullmatch(r"0?\.\d+", answer):
        found.append(score_measurement(question, f"{Decimal(answer).scaleb(2):f}%", gold))
    return max(found)


def score_identifier(question: Question, answer: str, gold: str) -> tuple[float, float]:
    """The strict and the lenient score of an identifier with leading zeros.

    For the strict score the digits must be given as they are. The lenient rubric takes them for a number.
    """
    strict, lenient = score_number(question, answer, int(gold))
    as_written = all(quantity.written == gold for quantity in offered(answer, question.question))
    return strict if as_written else 0.0, lenient


def _is_right(question: Question, quantity: Quantity, gold: float, unit: Unit | None) -> bool:
    if quantity.is_bound:
        return False
    if question.tolerance is None and asks_for_code(question.question):
        return quantity.value == Decimal(str(gold))
    unit = unit or quantity.unit
    value = _value(question, quantity, unit)
    if value is None:
        return False
    is_converted = quantity.unit not in (None, unit)
    is_whole = question.form == "count" or isinstance(gold, int)
    if is_whole and quantity.remainder and unit and unit.kind == "time":
        value = value // 1  # 14 days and 3 hours are 14 whole days
    elif is_whole and question.tolerance is None and not is_converted and not quantity.remainder:
        return quantity.value == Decimal(str(gold))
    miss = abs(value - gold) - abs(gold) * _FLOAT_ERROR
    if question.tolerance is not None:
        return miss <= question.tolerance
    if question.form == "count" or (is_whole and unit and unit.kind == "time"):
        return miss <= 0
    return miss <= _rounding(question, quantity, gold, unit)


def _rounding(question: Question, quantity: Quantity, gold: float, unit: Unit | None) -> float:
    """How far the gold may lie from a measurement that was rounded to the digits given, in the gold's unit."""
    last = quantity.remainder[-1] if quantity.remainder else quantity
    _, digits, exponent = last.value.as_tuple()
    if len(digits) < FEWEST_DIGITS and not quantity.remainder:
        return 0.0
    above = Quantity(last.value + Decimal("0.5").scaleb(int(exponent)), last.unit, "")
    allowed = (_value(question, above, unit) or 0.0) - (_value(question, last, unit) or 0.0)
    if last.unit and unit and last.unit.kind != unit.kind and "mass/volume" in (last.unit.kind, unit.kind):
        allowed += abs(gold) * _MOLAR_ROUNDING
    may_be_rounded = abs(gold) >= 0.1 and gold == round(gold, 4) and gold != round(gold, 2)
    return allowed + (_GOLD_ROUNDING if may_be_rounded else 0.0)


def _value(question: Question, quantity: Quantity, unit: Unit | None) -> float | None:
    """The quantity in the gold's unit, or None if it does not convert."""
    total = 0.0
    for part in (quantity, *quantity.remainder):
        value: float | None = float(part.value)
        is_rate_of_things = unit == _THINGS and part.unit == UNKNOWN  # such as "visits/patient"
        if part.unit and unit and part.unit != unit and not is_rate_of_things:
            value = _converted(float(part.value), part.unit, unit, question)
        if value is None:
            return None
        total += value
    return total


def _miss(question: Question, quantity: Quantity, gold: float, unit: Unit | None) -> float:
    """How far a quantity lies from the gold.

    The published rubric knows no units, so the nearer of the bare and the converted number counts.
    """
    values = (float(quantity.value), _value(question, quantity, unit))
    return min(abs(value - gold) for value in values if value is not None)


def _what_is_asked(question: Question) -> str:
    return plain(question.stem) if question.stem else question.question


def _lab_of(question: Question) -> str | None:
    """The LOINC code of the one measurement that the question is about."""
    named = [code for code in LABS if re.search(rf"\b{code}\b", _what_is_asked(question))]
    return question.parameters.get("lab", "").removeprefix("LOINC|") or (named[0] if len(named) == 1 else None)


def _unit_of(question: Question) -> Unit | None:
    """The unit of the question's gold, where its words or its measurement tell."""
    text = _what_is_asked(question)
    if counted := re.search(r"\bhow many\b", text, re.IGNORECASE):
        return unit_at(text, counted.end())[0] or _THINGS
    if re.search(r"\b(?:what|which) percent", text, re.IGNORECASE):
        return Unit("percent")
    if "lab" not in question.parameters:
        for lead in re.finditer(r"\bin |\(", text, re.IGNORECASE):
            unit, end = unit_at(text, lead.end())
            is_letter = text[lead.end() : end].isalpha() and end - lead.end() == 1  # as in "patient(s)"
            if unit and unit != UNKNOWN and not is_letter:
                return unit
        if re.search(r"\bnumber of\b", text, re.IGNORECASE):
            return unit_at(text, text.lower().index("number of") + len("number of"))[0] or _THINGS
    if "unit" in question.parameters:
        return unit_at(plain(question.parameters["unit"] or ""), 0)[0]
    lab = LABS.get(_lab_of(question) or "")
    return unit_at(lab.unit, 0)[0] if lab else None


def _converted(value: float, given: Unit, wanted: Unit, question: Question) -> float | None:
    """The value in the wanted unit, or None if it does not convert. Mass and moles convert by the lab's substance."""
    lab = LABS.get(_lab_of(question) or "")
    measured = lab.name if lab else question.question
    if (given.kind, wanted.kind) == ("amount/amount", "percent") and "a1c" in measured.lower():
        # The NGSP's master equation, from the IFCC's mmol/mol.
        value, given = 91.48 * value * given.size + 2.152, Unit("percent")
    return labs.converted(value, given, wanted, labs.substance_in(measured))
