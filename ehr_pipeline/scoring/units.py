"""Which unit a question's gold is in, and an answer's value in that unit."""

import re

from ehr_pipeline.questions.labs import LABS
from ehr_pipeline.questions.question import Question
from ehr_pipeline.scoring.plain_text import plain
from ehr_pipeline.terminology import labs
from ehr_pipeline.terminology.units import UNKNOWN, Unit, unit_at

THINGS = Unit("things")
"""What patients or visits are counted in. No unit converts to it."""


def _what_is_asked(question: Question) -> str:
    return plain(question.stem) if question.stem else question.question


def lab_of(question: Question) -> str | None:
    """The LOINC code of the one measurement that the question is about."""
    named = [code for code in LABS if re.search(rf"\b{code}\b", _what_is_asked(question))]
    return question.parameters.get("lab", "").removeprefix("LOINC|") or (named[0] if len(named) == 1 else None)


def unit_of(question: Question) -> Unit | None:
    """The unit of the question's gold, where its words or its measurement tell."""
    text = _what_is_asked(question)
    if counted := re.search(r"\bhow many\b", text, re.IGNORECASE):
        return unit_at(text, counted.end())[0] or THINGS
    if re.search(r"\b(?:what|which) percent", text, re.IGNORECASE):
        return Unit("percent")
    if "lab" not in question.parameters:
        for lead in re.finditer(r"\bin |\(", text, re.IGNORECASE):
            unit, end = unit_at(text, lead.end())
            is_letter = text[lead.end() : end].isalpha() and end - lead.end() == 1  # as in "patient(s)"
            if unit and unit != UNKNOWN and not is_letter:
                return unit
        if re.search(r"\bnumber of\b", text, re.IGNORECASE):
            return unit_at(text, text.lower().index("number of") + len("number of"))[0] or THINGS
    if "unit" in question.parameters:
        return unit_at(plain(question.parameters["unit"] or ""), 0)[0]
    lab = LABS.get(lab_of(question) or "")
    return unit_at(lab.unit, 0)[0] if lab else None


def converted(value: float, given: Unit, wanted: Unit, question: Question) -> float | None:
    """The value in the wanted unit, or None if it does not convert. Mass and moles convert by the lab's substance."""
    lab = LABS.get(lab_of(question) or "")
    measured = lab.name if lab else question.question
    if (given.kind, wanted.kind) == ("amount/amount", "percent") and "a1c" in measured.lower():
        # The NGSP's master equation, from the IFCC's mmol/mol.
        value, given = 91.48 * value * given.size + 2.152, Unit("percent")
    return labs.converted(value, given, wanted, labs.substance_in(measured))
