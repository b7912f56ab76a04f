"""From a simulated life to the chart that is exported: what was diagnosed, in the years that are kept."""

from datetime import datetime, timedelta
from typing import Any

from simulate import END, KINDS, Life

HISTORY = timedelta(days=3653)
REFUGEE = "446654005"
"""The package gives nobody a country of birth, and the social survey then makes most people refugees."""
SOCIAL_SURVEY_QUESTIONS = "56051-6", "76501-6"
"""The first and last question of that survey, PRAPARE."""

Entry = dict[str, Any]


def chart(life: Life) -> Life:
    """Like Synthea's exporter: the last ten years, all that was still active in them, and the visits they name."""
    last = min(life["person"].get("death_date", END), END)
    first = END - HISTORY
    visits = {visit["id"]: visit for visit in life["encounters"] if visit["time"] <= last and visit["code"]}
    entries = life | {"observations": _measurements(life["observations"])}
    kept = dict(life)
    for kind in KINDS:
        known = (each for each in entries[kind] if each["encounter"] in visits and each["time"] <= last)
        dated = (each | {"stop": _stop(kind, each, last)} for each in known if each["code"][0] != REFUGEE)
        kept[kind] = [each for each in dated if (each["stop"] or last) >= first]
    named = {each["encounter"] for kind in KINDS for each in kept[kind]}
    kept["encounters"] = [
        visit | {"stop": _visit_stop(visit)}
        for visit in visits.values()
        if visit["time"] >= first or visit["id"] in named
    ]
    return kept


def _stop(kind: str, entry: Entry, last: datetime) -> datetime | None:
    if kind in ("observations", "procedures"):
        return entry["time"]
    stop = entry.get("end_time") or entry.get("runs_out")
    return max(stop, entry["time"]) if stop and stop <= last else None


def _visit_stop(visit: Entry) -> datetime:
    """A visit that no module closes stays open for life; it is given Synthea's shortest length."""
    shortest = visit["time"] + timedelta(minutes=15)
    is_stay = visit["class"] in ("inpatient", "snf", "hospice")
    longest = min(visit["time"] + timedelta(days=180 if is_stay else 1), END)
    return visit["end_time"] if shortest <= visit["end_time"] <= longest else shortest


def _measurements(observations: list[Entry]) -> list[Entry]:
    """One value for a code on a day: the package and the modules each record the vital signs of a check-up."""
    by_day: dict[tuple, Entry] = {}
    in_survey = False
    for observation in observations:
        code = observation["code"] and observation["code"][0]
        in_survey = in_survey or code == SOCIAL_SURVEY_QUESTIONS[0]
        if code and not in_survey:
            whole = [(observation["code"], observation.get("value"), observation.get("unit"))]
            for part, value, unit in observation["parts"] or whole:
                if value is not None:
                    measured = observation | {"code": part, "value": value, "unit": unit}
                    by_day.setdefault((observation["time"].date(), part[0]), measured)
        in_survey = in_survey and code != SOCIAL_SURVEY_QUESTIONS[1]
    return list(by_day.values())
