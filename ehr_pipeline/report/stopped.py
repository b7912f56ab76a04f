"""What the report says of a run with `--until-decided`: which contestants were stopped, when and why."""

from dataclasses import asdict
from typing import Any

import polars as pl

from ehr_pipeline.study.plan import Plan

Account = dict[str, Any]
"""A race as the manifest holds it. It names no question."""


def accounts(plan: Plan) -> list[Account]:
    """An account of each race, for the report's manifest."""
    return [
        {"suite": plan.suite_of(race.requests[0]).name, "margin": race.requests[0].margin}
        | {"total": len(race.questions), **asdict(race.progress)}
        for race in plan.races()
    ]


def account_of(cells: pl.DataFrame, manifest: dict[str, Any]) -> Account | None:
    """The races of these cells' contestants as one. A race no longer counts once all of them are planned in full."""
    asked = dict(cells.group_by("contestant").agg(pl.col("question_id").n_unique()).rows())
    known = {
        name: (model, approach) for name, model, approach in cells.select("contestant", "model", "approach").rows()
    }
    found: list[Account] = []
    for race in manifest.get("races", []):
        names = {*race["remaining"], *(stop["contestant"] for stop in race["stops"])}
        if race["suite"] == cells["suite"][0] and any(asked[name] < race["total"] for name in names & asked.keys()):
            found.append(race)
    stops = {
        stop["contestant"]: dict(zip(("model", "approach"), known[stop["contestant"]], strict=True))
        | stop
        | {"total": race["total"]}
        for race in found
        for stop in race["stops"]
        if asked.get(stop["contestant"], race["total"]) < race["total"]
    }
    going = {name for race in found if not race["is_over"] for name in race["remaining"]}
    return {"margin": found[-1]["margin"], "going": sorted(going), "stops": list(stops.values())} if found else None


def sentences(account: Account) -> list[str]:
    """The sentences that say which contestants were stopped, and why."""
    said = [
        f"{stop['contestant']} was stopped after {stop['questions']:,} of {stop['total']:,} questions, on which it "
        f"scored {stop['score']:.3f}" + _why(stop, account["margin"])
        for stop in account["stops"]
    ]
    if said:
        said.append(
            "The stops allow for the repeated looks at the scores, but the intervals and p-values of this report do "
            "not. A run without --until-decided fills in the rest."
        )
    return said


def _why(stop: dict[str, Any], margin: float) -> str:
    if stop["leader"] is None:
        return ". It fails a requirement."
    how = f"as accurate, to within {margin:g}, and cheaper or faster" if stop["why"] == "cost" else "more accurate"
    return f" and {stop['leader']} {stop['leader_score']:.3f}. That one is shown to be {how}."
