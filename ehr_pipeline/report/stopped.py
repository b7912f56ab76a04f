"""What the report says of a run with `--until-decided`: which approaches were stopped, when and why."""

from dataclasses import asdict
from typing import Any

import polars as pl

from ehr_pipeline.study.plan import Plan
from ehr_pipeline.study.stopping import ERROR_RATE

Account = dict[str, Any]
"""A race as the manifest holds it. It names no question."""


def accounts(plan: Plan) -> list[Account]:
    """An account of each race, for the report's manifest."""
    return [
        {"model": race.request.model, "suite": plan.suite_of(race.request).name, "margin": race.request.margin}
        | {"total": len(race.questions), **asdict(race.progress)}
        for race in plan.races()
    ]


def account_of(cells: pl.DataFrame, manifest: dict[str, Any]) -> Account | None:
    """The race of one model's cells in one suite. It no longer counts once every approach is planned in full."""
    for account in reversed(manifest.get("races", [])):
        if (account["model"], account["suite"]) == (cells["model"][0], cells["suite"][0]):
            asked = cells.group_by("approach").agg(pl.col("question_id").n_unique())["question_id"]
            return None if all(asked >= account["total"]) else account
    return None


def sentences(account: Account) -> list[str]:
    """The sentences for a model's card that say which approaches were stopped, and what that shows."""
    said = [
        f"{stop['approach']} was stopped after {stop['questions']:,} of {account['total']:,} questions, on which it "
        f"scored {stop['score']:.3f} and {stop['leader']} {stop['leader_score']:.3f}. It cannot be better than that "
        f"by more than {account['margin']:g}."
        for stop in account["stops"]
    ]
    if said:
        said.append(
            f"That is a claim about these {account['total']:,} questions, with a risk of {ERROR_RATE:.0%} that allows "
            "for the repeated looks. It does not show that a stopped approach is worse. The intervals and p-values of "
            "this report do not allow for stopping early; a run without --until-decided fills in the rest."
        )
    return said
