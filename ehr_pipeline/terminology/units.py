"""Units of measurement, as records and people write them."""

import re
from dataclasses import dataclass

from ehr_pipeline.terminology import data


@dataclass(frozen=True)
class Unit:
    """A value in this unit is `value * size + offset` in the base unit of its kind."""

    kind: str
    size: float = 1.0
    offset: float = 0.0


UNKNOWN = Unit("unknown")
"""Stands for what is written like a unit, and is none that is listed here."""

_SIMPLE = {names: Unit(**facts) for names, facts in data.table("units").items()}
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


def unit_named(text: str) -> Unit | None:
    """Return the known unit that the whole text names, if any."""
    unit, end = unit_at(text, 0)
    return unit if end == len(text) and unit != UNKNOWN else None


def _simple(name: str) -> Unit:
    return next(unit for names, unit in _SIMPLE.items() if re.fullmatch(names, name, re.IGNORECASE))
