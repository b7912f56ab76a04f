"""Tools that relate one patient's records in time."""

import re
from datetime import date
from itertools import pairwise

from ehr_pipeline.records import standing
from ehr_pipeline.records.partial_dates import as_known
from ehr_pipeline.tools.arguments import Day, Offset, Text
from ehr_pipeline.tools.chart import DOSAGE, Chart
from ehr_pipeline.tools.dates import dated, day, first_dated, last_stop, when
from ehr_pipeline.tools.replies import Row, page, percent, pick, reply
from ehr_pipeline.tools.routes import drug_and_route, is_by
from ehr_pipeline.tools.stores import ToolStores
from ehr_pipeline.tools.terms import KINDS, Match, match
from ehr_pipeline.tools.toolbox import ToolResult
from ehr_pipeline.workspace.errors import RefusalError


def get_medication_adherence(
    stores: ToolStores,
    patient_id: Text,
    medication_code: Text | None = None,
    medication_name: Text | None = None,
    offset: Offset | None = None,
) -> ToolResult:
    """A drug's prescriptions, days covered and gaps."""
    chart = Chart.open(stores, patient_id)
    term = medication_code or medication_name
    if not term:
        raise RefusalError("Give medication_code or medication_name.")
    drug, route = drug_and_route(stores, term, None)
    records = [each for each in chart.records("medication", drug.keys) if not route or is_by(each["route"], route)]
    death = chart.patient["death_date"]
    countable = [record for record in dated(records) if record["stop"] or chart.is_active(record) or death]
    periods = _periods(countable, min(chart.as_of, death or date.max))
    gaps = [_span(before["stop"], after["start"]) for before, after in pairwise(periods)]
    covered = sum(period["days"] for period in periods)
    spanned = covered + sum(gap["days"] for gap in gaps)
    facts = chart.heading | {
        "matched": [drug.told()],
        "status": standing.of_several(record["status"] for record in records) if records else None,
        "active": chart.any_active(records),
        "first_start": first_dated(records)["start"] if records else None,
        "last_stop": last_stop(records),
        "days_covered": covered,
        "days_spanned": spanned,
        "percent_covered": percent(covered, spanned),
        "longest_gap_days": max((gap["days"] for gap in gaps), default=0),
    }
    if len(countable) < len(records):
        facts["note"] = f"{len(records) - len(countable)} prescriptions have no known start or end, and cover no days."
    fields = ("id", "code", "start", "stop", "encounter_id", *DOSAGE)
    lists = {"periods": periods, "gaps": gaps, "prescriptions": [pick(record, *fields) for record in records]}
    return page(facts | chart.caveats("medications"), lists, stores.limits.rows, offset)


def _span(start: date, stop: date) -> Row:
    return {"start": start, "stop": stop, "days": (stop - start).days}


def _periods(prescriptions: list[Row], end: date) -> list[Row]:
    """The unbroken periods of the prescriptions, in which no day counts twice. An open one lasts until `end`."""
    periods: list[Row] = []
    for prescription in prescriptions:
        start = day(prescription["start"])
        stop = max(start, day(prescription["stop"] or end))
        if periods and start <= periods[-1]["stop"]:
            periods[-1] = _span(periods[-1]["start"], max(stop, periods[-1]["stop"]))
        else:
            periods.append(_span(start, stop))
    return periods


def one_observation(test: Match) -> Match:
    """Refuse a match of several tests, whose values must not be pooled, such as glucose in blood and in urine."""
    if len(test.concepts) > 1:
        raise RefusalError(
            f"{test.term!r} matches {len(test.concepts)} observations. Give one code, such as: {test.choices()}."
        )
    return test


def compare_observations(
    stores: ToolStores, patient_id: Text, observation_code: Text, date_a: Day | None = None, date_b: Day | None = None
) -> ToolResult:
    """A lab's change between the values nearest two dates, by default first to latest."""
    chart = Chart.open(stores, patient_id)
    test = one_observation(match(stores, "observation", observation_code))
    every = chart.records("observation", test.keys)
    sure = [lab for lab in every if "doubt" not in lab]
    labs = [lab for lab in dated(sure) if isinstance(lab["value"], float)]
    facts = chart.heading | {"matched": [test.told()], "count": len(labs)}
    if len(labs) < len(sure):
        facts["left_out_for_no_number_or_date"] = len(sure) - len(labs)
    if len(sure) < len(every):
        facts["left_out_for_doubt"] = len(every) - len(sure)
    if not labs:
        facts |= dict.fromkeys(("a", "b", "change", "percent_change", "direction", "days_between"))
        return reply(facts | {"note": "The patient has no numeric value of this observation."}, {}, stores.limits.rows)
    a = _nearest(labs, date_a) if date_a else labs[0]
    b = _nearest(labs, date_b) if date_b else labs[-1]
    change = round(b["value"] - a["value"], 6)
    facts |= {
        "a": pick(a, "id", "date", "value", "unit", "encounter_id"),
        "b": pick(b, "id", "date", "value", "unit", "encounter_id"),
        "change": change,
        "percent_change": percent(change, abs(a["value"])),
        "direction": _by_sign(change, positive="increased", negative="decreased", zero="unchanged"),
        "days_between": (day(b["date"]) - day(a["date"])).days,
    }
    if a is b:
        facts["note"] = "Both are the same record."
    elif a["unit"] != b["unit"]:
        facts["note"] = "The two units differ."
        facts |= dict.fromkeys(("change", "percent_change", "direction"))
    return reply(facts, {}, stores.limits.rows)


def _by_sign(number: float, *, positive: str, negative: str, zero: str) -> str:
    if number > 0:
        return positive
    return negative if number < 0 else zero


def _nearest(labs: list[Row], target: date) -> Row:
    """The value nearest to a day. Of two that are equally near, it is the later."""
    return min(reversed(labs), key=lambda lab: abs(day(lab["date"]) - target))


def get_temporal_relation(stores: ToolStores, patient_id: Text, event_a: Text, event_b: Text) -> ToolResult:
    """Order of, and days between, two dates or first records, such as "medication: insulin"."""
    chart = Chart.open(stores, patient_id)
    (a, terms_a), (b, terms_b) = _event(chart, event_a), _event(chart, event_b)
    facts = chart.heading | {"matched": terms_a + terms_b, "a": a, "b": b, "relation": None, "days_between": None}
    if a and b and not (a["date"] and b["date"]):
        facts["note"] = "An event has no date."
    elif a and b and _may_coincide(a, b):
        facts["note"] = "A date is known only to the month or year, and the other falls within that."
    elif a and b:
        days = (b["date"] - a["date"]).days
        relation = _by_sign(days, positive="before", negative="after", zero="same_day")
        facts |= {"relation": relation, "days_between": days}
    else:
        missing = " or ".join(repr(term) for term, event in ((event_a, a), (event_b, b)) if not event)
        facts["note"] = f"The patient has no record of {missing}."
    return reply(facts, {}, stores.limits.rows)


def _may_coincide(a: Row, b: Row) -> bool:
    """Whether one event has a partial date that the other's date falls within."""
    precisions = {a.get("date_precision"), b.get("date_precision")} & {"month", "year", "approximate"}
    return any(as_known(a["date"], precision) == as_known(b["date"], precision) for precision in precisions)


def _is_known(found: Match) -> bool:
    """Whether a term names something of this kind. A known disease does, even if nobody in the records has it."""
    return bool(found.concepts) or (found.kind == "condition" and found.is_known)


def _event(chart: Chart, text: str) -> tuple[Row | None, list[Row]]:
    """The event if it happened, and what its term matched."""
    if re.match(r"\d{4}-\d\d-\d\d", text):
        try:
            return {"kind": "date", "date": date.fromisoformat(text[:10])}, []
        except ValueError:
            raise RefusalError(f"{text[:10]} is not a day of the calendar.") from None
    prefix, _, rest = text.partition(":")
    named = [kind for kind in KINDS if kind == prefix.strip().lower()]
    term = rest.strip() if named else text
    matches = [match(chart.stores, kind, term) for kind in named or KINDS]
    # The kind is chosen before the chart is read, so a screening for a disease never stands in for the disease.
    # An allergen is often named by the bare drug, which would always beat that drug's products.
    best = min(matches, key=lambda found: (not _is_known(found), found.kind == "allergy", found.fit))
    records = chart.records(best.kind, best.keys)
    if not records:
        return None, [best.told()]
    first = first_dated(records)
    moment = when(first)
    fields = ("id", "code", "code_system", "description", "encounter_id", "date_precision")
    event = {"kind": best.kind, "date": moment and day(moment)}
    return event | {name: first[name] for name in fields if name in first}, [best.told()]
