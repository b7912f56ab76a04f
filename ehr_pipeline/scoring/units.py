"""Units of measurement: reading one, knowing which a question's gold is in, and converting between them."""

import re
from dataclasses import dataclass

from ehr_pipeline.questions.question import Question
from ehr_pipeline.questions.terms import LABS
from ehr_pipeline.scoring.plain_text import plain
from ehr_pipeline.terminology import substances


@dataclass(frozen=True)
class Unit:
    """A value in this unit is `value * size + offset` in the base unit of its kind."""

    kind: str
    size: float = 1.0
    offset: float = 0.0


THINGS = Unit("things")
"""What patients or visits are counted in. No unit converts to it."""
UNKNOWN = Unit("unknown")
"""Stands for what is written like a unit, and is none that is listed here."""

_DAY = 86_400
_SIMPLE = {
    "(?-i:mM)": Unit("amount/volume", 1e-3),
    "(?-i:[μu]M)": Unit("amount/volume", 1e-6),
    "kg|kgs|kilos?|kilograms?": Unit("mass", 1e3),
    "g|gm|grams?": Unit("mass"),
    "mg|milligrams?": Unit("mass", 1e-3),
    "[μu]g|mcg|micrograms?": Unit("mass", 1e-6),
    "ng|nanograms?": Unit("mass", 1e-9),
    "pg|picograms?": Unit("mass", 1e-12),
    "lbs?|pounds?": Unit("mass", 453.59237),
    "oz|ounces?": Unit("mass", 28.349523),
    "stones?": Unit("mass", 6350.29318),
    "mol|moles?": Unit("amount"),
    "mmol|millimoles?": Unit("amount", 1e-3),
    "meq|milliequivalents?": Unit("charge", 1e-3),
    "[μu]mol|micromoles?": Unit("amount", 1e-6),
    "nmol": Unit("amount", 1e-9),
    "pmol": Unit("amount", 1e-12),
    "l|lit(?:er|re)s?": Unit("volume"),
    "dl|decilit(?:er|re)s?": Unit("volume", 0.1),
    "ml|cc|millilit(?:er|re)s?": Unit("volume", 1e-3),
    r"[μu]l|mcl|microlit(?:er|re)s?|mm\^?3": Unit("volume", 1e-6),
    "fl|femtolit(?:er|re)s?": Unit("volume", 1e-15),
    r"m\^?2|square met(?:er|re)s?": Unit("area"),
    "m|met(?:er|re)s?": Unit("length"),
    "cm|centimet(?:er|re)s?": Unit("length", 0.01),
    r"mm ?\[?hg\]?|millimet(?:er|re)s? of mercury|torr": Unit("pressure"),
    "mm|millimet(?:er|re)s?": Unit("length", 1e-3),
    "inch|inches|in$": Unit("length", 0.0254),
    "ft|foot|feet": Unit("length", 0.3048),
    "kpa": Unit("pressure", 7.500617),
    "cm ?h2o": Unit("pressure", 0.735559),
    "psi": Unit("pressure", 51.7149),
    "s|secs?|seconds?": Unit("time"),
    "mins?|minutes?": Unit("time", 60),
    "h|hrs?|hours?": Unit("time", 3600),
    "d|days?": Unit("time", _DAY),
    "wks?|weeks?": Unit("time", 7 * _DAY),
    "months?": Unit("time", 30.4375 * _DAY),
    "yrs?|years?": Unit("time", 365.25 * _DAY),
    "%|per ?cent|percentage": Unit("percent"),
    "‰": Unit("percent", 0.1),
    "bpm": Unit("/time", 1 / 60),
    r"i?u|\[iu\]": Unit("activity"),
    r"mi?u|m\[iu\]": Unit("activity", 1e-3),
    r"[μu]i?u|u\[iu\]": Unit("activity", 1e-6),
    "(?:° ?|deg(?:rees)? ?)c|(?-i:C)|cel|(?:degrees )?celsius": Unit("temperature"),
    r"(?:° ?|deg(?:rees)? ?)f|(?-i:F)|\[degf\]|(?:degrees )?fahrenheit": Unit("temperature", 5 / 9, -160 / 9),
}
_ANY = "|".join(_SIMPLE)
_UNIT = re.compile(
    rf"[ -]?(?:(?P<above>{_ANY})|beats|breaths|insp|cells|#)?"
    rf"(?:(?: ?/ ?| per |[ ·.](?=\w+\^?-1))(?P<below>{_ANY})(?:\^?-1)?)?"
    r"(?P<surface>(?: ?/ ?| per )\{?1[.,]73[ _]?m\^?2\}?)?(?![\w/])",
    re.IGNORECASE,
)
_CELLS = re.compile(
    r" ?(?:(?:[x×] ?)?10[\^*](?P<power>\d\d?)|(?P<thousand>k|thou)|m)(?: cells)? ?/ ?(?P<volume>[μu]l|mcl|mm\^?3|l)\b",
    re.IGNORECASE,
)
_LIKE_A_UNIT = re.compile(r" ?(?:[x×] ?10[\^*]\d+ ?|[^\W\d]{1,8})?/[^\W\d][\w/^]*", re.IGNORECASE)


def unit_at(text: str, position: int) -> tuple[Unit | None, int]:
    """The unit that is written at this position, if any, and where it ends."""
    if cells := _CELLS.match(text, position):
        power = int(cells["power"] or (3 if cells["thousand"] else 6))
        return Unit("/volume", 10**power / _simple(cells["volume"]).size), cells.end()
    found = _UNIT.match(text, position)
    if found and (found["above"] or found["below"]):
        above = _simple(found["above"]) if found["above"] else Unit("")
        if not found["below"]:
            return above, found.end()
        below = _simple(found["below"])
        return Unit(f"{above.kind}/{below.kind}", above.size / below.size), found.end()
    if found := _LIKE_A_UNIT.match(text, position):
        return UNKNOWN, found.end()
    return None, position


def unit_after(text: str, position: int) -> tuple[Unit | None, int]:
    """Like `unit_at`, for what follows a number. There a unit may stand in brackets, or after "in" or a comma."""
    if lead := re.compile(r" ?[(\[]|,? in |, ").match(text, position):
        unit, end = unit_at(text, lead.end())
        if unit and unit != UNKNOWN and end - lead.end() > 1:
            is_closed = text.startswith((")", "]"), end)
            return unit, end + 1 if is_closed else end
    return unit_at(text, position)


def _what_is_asked(question: Question) -> str:
    return plain(question.stem) if question.stem else question.question


def lab_of(question: Question) -> str | None:
    """The LOINC code of the one measurement that the question is about."""
    named = [code for code in LABS if re.search(rf"\b{code}\b", _what_is_asked(question))]
    return question.parameters.get("lab") or (named[0] if len(named) == 1 else None)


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
    base = value * given.size + given.offset
    if given.kind != wanted.kind:
        lab = LABS.get(lab_of(question) or "")
        measured = lab.name if lab else question.question
        per_mole = _per_mole(substances.named_in(measured))
        if (given.kind, wanted.kind) == ("amount/amount", "percent") and "a1c" in measured.lower():
            base = 91.48 * base + 2.152  # the NGSP's master equation, from the IFCC's mmol/mol
        elif given.kind in per_mole and wanted.kind in per_mole:
            base *= per_mole[wanted.kind] / per_mole[given.kind]
        else:
            return None
    return (base - wanted.offset) / wanted.size


def _per_mole(substance: substances.Substance | None) -> dict[str, float]:
    """One mole in a litre, in each kind of concentration. An ion that is not listed is taken as singly charged."""
    if substance is None:
        return {"amount/volume": 1, "charge/volume": 1}
    return {"amount/volume": 1, "charge/volume": substance.charge, "mass/volume": substance.grams_per_mole}


def _simple(name: str) -> Unit:
    return next(unit for names, unit in _SIMPLE.items() if re.fullmatch(names, name, re.IGNORECASE))
