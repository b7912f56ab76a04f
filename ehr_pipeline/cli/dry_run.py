"""`ehr run --dry-run`: the cells that would run, and what they would cost."""

from collections import Counter
from collections.abc import Sequence

from ehr_pipeline.api import building, running
from ehr_pipeline.builds.cohort import Cohort
from ehr_pipeline.cli.printing import LISTENER, dollars, note, say, table
from ehr_pipeline.study import estimate
from ehr_pipeline.study.cells import Cell, Partition
from ehr_pipeline.study.plan import Plan, partitions_of
from ehr_pipeline.study.requests import Request
from ehr_pipeline.workspace.settings import Settings

LISTED = 200
"""The most cells that are listed one by one. More are only counted by partition."""


def show(settings: Settings, tiers: Sequence[int | str], recompute: Sequence[str]) -> None:
    """Print the cells that would run, and their cost.

    A tier that the data is too small for is estimated from the largest, so that a design can be priced before its data
    is generated.
    """
    patients = Cohort(settings).patients if tiers else 0
    beyond = sorted({size for size in tiers if isinstance(size, int) and size > patients})
    within = [size for size in tiers if size not in beyond]
    if beyond and not within:
        within = ["all"]
    with building.launching(settings, within) as (pipeline, launch):
        running.prepare(pipeline, launch, LISTENER)
        plan, requests = pipeline.plan, pipeline.requests
        going = {race.id for race in plan.races(requests) if not race.progress.is_over}
        _show_estimate(
            plan, [each.but(margin=None) if each.race_id in going else each for each in requests], recompute, beyond
        )
        if going:
            _show_least(plan, requests)


def _show_least(plan: Plan, requests: list[Request]) -> None:
    """Print the least that `--until-decided` can cost, which is the next round of each race."""
    cells, total = 0, estimate.Estimate()
    for standing in (plan.standing(partition, requests) for partition in plan.due(requests)):
        cells += len(standing.unfinished)
        total += estimate.answering(plan.models, standing, standing.unfinished)
    say(f"\nThat is the most. With --until-decided, the least is {cells:,} cells: {_amount(total)}.")


def _show_estimate(plan: Plan, requests: list[Request], recompute: Sequence[str], beyond: list[int]) -> None:
    todo: dict[Partition, list[Cell]] = {}
    largest = max(partition.tier for partition in partitions_of(requests))
    rows, total, judging = [], estimate.Estimate(), estimate.Estimate()
    for partition in partitions_of(requests):
        standing = plan.standing(partition, requests)
        cells = standing.cells
        plans = {partition.tier: [cell for cell in cells if cell.state != "done" or cell.question.id in recompute]}
        plans |= {size: cells for size in beyond if partition.tier == largest}
        for size, own in plans.items():
            judging += estimate.judging(plan.models, standing, own)
            if own:
                todo[partition._replace(tier=size)] = own
                guess = estimate.answering(plan.models, standing, own)
                total += guess
                why = Counter(_why(cell) if size == partition.tier else "missing" for cell in own)
                reasons = ", ".join(f"{count} {reason}" for reason, count in why.most_common(3))
                tokens = guess.input_tokens + guess.output_tokens
                rows.append((partition.model, partition.approach, size, len(own), tokens, dollars(guess.cost), reasons))
    count = sum(map(len, todo.values()))
    if 0 < count <= LISTED:
        listed = [(p.model, p.approach, p.tier, c.question.id, c.repeat) for p, own in todo.items() for c in own]
        table(("model", "approach", "tier", "question", "repeat"), listed)
        say()
    if rows:
        table(("model", "approach", "tier", "cells", "tokens", "cost", "why"), rows)
    say(f"\n{count:,} cells would run: {_amount(total)}.")
    if judging.input_tokens:
        say(f"Judging: {_amount(judging)}.")
    say("These are estimates, before any discount for cached prompts. No model was called.")
    if beyond:
        note(
            f"The data is too small for tier {' and '.join(f'{size:,}' for size in beyond)}, so that is estimated from "
            f"tier {largest:,}. A real run needs `ehr generate --patients {beyond[-1]}`."
        )


def _why(cell: Cell) -> str:
    if cell.state == "stale":
        return f"stale ({cell.why})"
    return "to recompute" if cell.state == "done" else cell.state


def _amount(guess: estimate.Estimate) -> str:
    cost = "at an unknown cost (set input_price and output_price)" if guess.cost is None else dollars(guess.cost)
    return f"about {guess.input_tokens:,} tokens in and {guess.output_tokens:,} out, {cost}"
