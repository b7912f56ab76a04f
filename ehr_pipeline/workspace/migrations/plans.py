"""Format 2's planned partitions, races and models' tables become requests."""

import json
from collections import defaultdict
from typing import Any

from alembic import op
from sqlalchemy import JSON, Boolean, Column, Connection, Integer, Text, column, insert, select, table, text

from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.settings import Settings

_PLANS = table(
    "ehr_plans",
    *map(column, ("model", "approach", "tier", "sample", "repeats")),
    *(column(name, kind) for name, kind in (("judges", JSON), ("selected", JSON), ("from_file", Boolean))),
)
_SIGHTINGS = table("ehr_sightings", column("name"), column("seen", JSON))
_SELECTING = {"--questions", "--category", "--question"}


def to_requests(ledger: Connection, settings: Settings) -> None:
    requests = op.create_table(
        "ehr_requests",
        Column("number", Integer, primary_key=True),
        Column("id", Text, nullable=False),
        Column("request", JSON, nullable=False),
    )
    op.create_table(
        "ehr_replays",
        Column("shown", Text, primary_key=True),
        Column("attempt", Integer, primary_key=True, autoincrement=False),
        Column("is_same", Boolean, nullable=False),
    )
    op.create_index("ehr_attempts_in_order", "ehr_attempts", ["contestant", "id"])
    rows = ledger.execute(select(_PLANS)).all()
    seen = {row.name: row.seen for row in ledger.execute(select(_SIGHTINGS))}
    races = [race for name, race in seen.items() if name.startswith("race ") and race]
    in_file = {row.model for row in rows if row.from_file}
    suites = (settings.workspace.read("builds") or {}).get("suites", {})
    for request in (*_of_partitions(rows, races, suites), *(_of_race(race, settings) for race in races)):
        names = (request["model"], *request["judges"])
        request["tables"] = {name: seen[f"table {name}"] for name in names if f"table {name}" in seen}
        request["in_file"] = request["model"] in in_file
        ledger.execute(insert(requests), {"id": _id(request), "request": request})
    op.drop_table("ehr_plans")
    for kind in ("race", "table", "replays"):
        ledger.execute(text("DELETE FROM ehr_sightings WHERE name LIKE :start"), {"start": f"{kind} %"})


def _of_partitions(rows: Any, races: list[dict[str, Any]], suites: dict[str, Any]) -> list[dict[str, Any]]:
    """A request for each set of one model's approaches in a suite that were asked alike, at the same tiers."""
    raced = {
        (each["model"], name, tier): each for each in races for name in each["approaches"] for tier in each["tiers"]
    }
    tiers_of = defaultdict(list)
    for row in rows:
        race = raced.get((row.model, row.approach, row.tier), {})
        selected = defaultdict(list)
        for name, repeats in sorted((row.selected or {}).items()):
            if name not in race.get("questions", ()):
                selected[repeats].append(name)
        asked = [{"selection": {"ids": ids}, "repeats": repeats} for repeats, ids in selected.items()]
        asked += [{"sample": row.sample, "repeats": row.repeats}] if row.sample != 0 else []
        for each in asked:
            tiers_of[json.dumps(each | {"model": row.model, "judges": row.judges}), row.approach].append(row.tier)
    approaches_of = defaultdict(list)
    for (asking, approach), tiers in tiers_of.items():
        suite = "safety" if approach.startswith("assistant") else None
        suite = max((name for name in suites if approach.startswith(name)), key=len, default=suite)
        approaches_of[asking, suite, tuple(sorted(tiers))].append(approach)
    return [
        json.loads(asking) | {"approaches": approaches, "tiers": tiers}
        for (asking, _, tiers), approaches in approaches_of.items()
    ]


def _of_race(race: dict[str, Any], settings: Settings) -> dict[str, Any]:
    request = {name: race[name] for name in ("model", "approaches", "tiers", "margin", "repeats", "judges")}
    if _SELECTING.intersection(race["flags"]):
        return request | {"selection": {"ids": race["questions"]}}
    sample = len(race["questions"]) if "--sample" in race["flags"] else None
    return request | {"sample": sample, "is_plain": settings.of_file.until_decided}


def _id(request: dict[str, Any]) -> str:
    """The id that format 3 gives a request."""
    selection = {"files": [], "categories": [], "ids": [], "twins": False} | request.get("selection", {})
    return digest(request["model"], sorted(request["approaches"]), request["tiers"], selection)[:8]
