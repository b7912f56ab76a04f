"""`ehr status`: the grid of done, stale, missing and error cells, and the requests behind it."""

from collections import Counter
from typing import TYPE_CHECKING

import click

from ehr_pipeline.cli import options
from ehr_pipeline.cli.printing import dollars, note, say, table

if TYPE_CHECKING:
    from ehr_pipeline.study.plan import Plan
    from ehr_pipeline.study.standing import Standing


@click.command("status")
@options.models
@options.approaches
@options.tiers
@click.option("--requests", "lists_requests", is_flag=True, help="List the requests that are finished too.")
def command(models: tuple[str, ...], approaches: tuple[str, ...], tiers: tuple[str, ...], lists_requests: bool) -> None:
    """Show what is done, stale, missing or in error, and why. Exits 1 if any cell is not done."""
    from ehr_pipeline.api.reading import matching, open_plan
    from ehr_pipeline.study import outstanding
    from ehr_pipeline.study.cells import STATES
    from ehr_pipeline.workspace.settings import load_settings

    with open_plan(load_settings()) as plan:
        requests, partitions = matching(plan, models, approaches, tiers)
        standings = [plan.standing(each, requests) for each in partitions]
        table(("model", "approach", "tier", *STATES, "cost", "why"), map(_row, standings))
        say(f"\nSpent in this workspace, with judges and earlier attempts: {dollars(plan.ledger.spent())}")
        if lists_requests or not (models or approaches or tiers):
            _list_requests(plan, lists_requests)
        unbuilt = outstanding.of_builds(plan, [each for each in requests if not models or each.model in models])
        for sentence in (*unbuilt, *outstanding.unchecked(plan)):
            note(sentence)
        is_outstanding = bool(unbuilt) or any(each.has_work for each in standings)
    raise click.exceptions.Exit(int(is_outstanding))


def _row(standing: "Standing") -> tuple[object, ...]:
    from ehr_pipeline.models.reply import total_cost
    from ehr_pipeline.study.cells import STATES

    (tier, model, approach), cells = standing.partition, standing.cells
    states = Counter(cell.state for cell in cells)
    why = Counter(f"{cell.state}: {cell.why}"[:200] for cell in cells if cell.state in ("stale", "error"))
    why += Counter(f"not judged by {case.judge}" for case in standing.open_cases)
    cost = dollars(total_cost(cell.attempt.cost_usd for cell in cells if cell.attempt))
    reasons = "; ".join(f"{count} {reason}" for reason, count in why.most_common(3))
    return model, approach, tier, *(states[state] for state in STATES), cost, reasons


def _list_requests(plan: "Plan", every: bool) -> None:
    """List the unfinished requests, or every one, with the command that makes each."""
    from ehr_pipeline.study import commands

    stored = {name: each for name, each in plan.stored.items() if each.model not in plan.forgotten}
    listed = [(name, each) for name, each in stored.items() if every or each in plan.requests]
    listed += [("settings", each) for each in plan.requests if each not in stored.values() and each.sample != 0]
    rows = [(name, commands.of_request(plan, each)) for name, each in listed if every or plan.due([each])]
    if rows:
        say()
        table(("request", "command"), rows)
    if any(name != "settings" for name, _ in rows):
        say("`ehr forget --request ID` drops a request that you have abandoned.")
