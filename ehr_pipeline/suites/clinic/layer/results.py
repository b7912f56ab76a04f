"""What the layer does to a patient's results: other units, duplicates, corrections, and results from elsewhere."""

from datetime import date

from ehr_pipeline.suites.clinic.layer.draft import Draft, Row
from ehr_pipeline.suites.clinic.layer.facts import Fact
from ehr_pipeline.suites.clinic.layer.prose import Writer
from ehr_pipeline.suites.clinic.value_sets import SCALES, Scale

_FORMER_SURNAMES = ("Ashgrove", "Brandvold", "Castellane", "Dunmore", "Eastwick", "Fairlie", "Greyling", "Hallorin")
_LATEST = 4
"""How many of a test's latest results can be made untidy."""


def add_results(draft: Draft) -> None:
    """Make some of a patient's latest results untidy, and add others that were measured elsewhere."""
    second = _second_registration(draft)
    for test, scale in SCALES.items():
        rows = draft.records.get(test, [])
        days = [row["day"] for row in rows]
        plain = [row for row in rows if days.count(row["day"]) == 1 and _is_plain(row, scale)]
        for row in plain[-_LATEST:]:
            if second and row is rows[-1] and draft.happens(0.6):
                _replace(draft, row, patient_id=second, encounter_id=None)
            else:
                _make_untidy(draft, test, row)
        _add_others(draft, test, plain[-1] if plain else None, set(days))


def _is_plain(row: Row, scale: Scale) -> bool:
    """Whether a result is a plausible number in its test's usual unit."""
    is_in_unit = scale.conversions().get((row["unit"] or "").lower()) == (1.0, 0.0)
    return is_in_unit and row["value"] is not None and scale.possible[0] < row["value"] < scale.possible[1]


def _second_registration(draft: Draft) -> str | None:
    """Register the patient again under another surname, and say so in both charts."""
    if not (draft.patient["last_name"] and draft.happens(0.15)):
        return None
    second = draft.add("patients", draft.patient | {"last_name": draft.random.choice(_FORMER_SURNAMES)})
    draft.tell("also_filed", "", detail=second)
    writer, day = Writer(draft, set()), draft.day_in_past(900)
    writer.write(day, [writer.statement(Fact("belongs_to", detail=draft.patient["id"]), day)], second)
    return second


def _replace(draft: Draft, row: Row, **changes: object) -> str:
    draft.removed.append(row["id"])
    return draft.add("observations", row | changes)


def _make_untidy(draft: Draft, test: str, row: Row) -> None:
    scale, day, roll = SCALES[test], row["day"], draft.random.random()
    converted = {"value": _in_other_unit(row["value"], scale), "unit": scale.other_unit}
    if roll < 0.18 and scale.other_unit:
        draft.tell("converted", test, day=day, record_id=_replace(draft, row, **converted))
    elif 0.18 <= roll < 0.3:
        copy = row | converted if scale.other_unit and draft.happens(0.4) else row
        draft.tell("duplicate", test, day=day, record_id=draft.add("observations", copy))
    elif 0.3 <= roll < 0.38:
        value = _invented(draft, test, row)
        draft.tell("corrected", test, day=day, record_id=row["id"], holds=draft.happens(0.8), **value)


def _add_others(draft: Draft, test: str, last: Row | None, days: set[date]) -> None:
    """Add results that stand only in a note, one that only looks so, and one in the table that is another person's."""

    def free_day() -> date:
        while (day := draft.day_in_past(draft.random.choice((300, 900)))) in days and len(days) < 200:
            pass
        return day

    is_central = test in ("a1c", "ldl", "creatinine")
    for holds, probability in ((True, 0.4 if is_central else 0.25), (True, 0.08), (False, 0.2)):
        if draft.happens(probability) and (day := free_day()) not in days:
            days.add(day)
            draft.tell("result", test, day=day, holds=holds, may_be_withdrawn=True, **_invented(draft, test, last))
    if last and draft.happens(0.1) and (day := free_day()) not in days:
        value = round(_invented(draft, test, last)["value"], SCALES[test].digits)
        stray = last | {"date": f"{day} 10:05:00", "value": value, "encounter_id": draft.add_visit(day)}
        draft.tell("void", test, day=day, record_id=draft.add("observations", stray))


def _invented(draft: Draft, test: str, near: Row | None) -> Row:
    """A made-up result: its value in the usual unit, and the unit in which its note gives it.

    The value is exactly what a reader gets who converts the note's rounded figure.
    """
    scale = SCALES[test]
    value = draft.random.uniform(*scale.usual)
    if near and test in ("weight", "hemoglobin", "creatinine"):
        spread = 0.3 if test == "creatinine" else 0.1
        value = near["value"] * (1 + draft.random.choice((-1, 1)) * draft.random.uniform(spread / 4, spread))
    if scale.other_unit and draft.happens(0.3):
        return {"value": _in_other_unit(value, scale) * scale.factor + scale.offset, "unit": scale.other_unit}
    return {"value": round(value, scale.digits), "unit": scale.unit}


def _in_other_unit(value: float, scale: Scale) -> float:
    return round((value - scale.offset) / scale.factor, scale.other_digits)
