"""`ehr status`: the grid of done, stale, missing and error cells."""

from collections import Counter
from typing import TYPE_CHECKING

import click

from ehr_pipeline.cli import options
from ehr_pipeline.cli.printing import dollars, note, say, table
from ehr_pipeline.workspace.errors import EhrError

if TYPE_CHECKING:
    from ehr_pipeline.study.plan import Plan


@click.command("status")
@options.models
@options.approaches
@options.tiers
def command(models: tuple[str, ...], approaches: tuple[str, ...], tiers: tuple[str, ...]) -> None:
    """Show what is done, stale, missing or in error, and why. Exits 1 if any cell is not done."""
    from ehr_pipeline.api.reading import open_plan
    from ehr_pipeline.models.reply import total_cost
    from ehr_pipeline.study.cells import STATES
    from ehr_pipeline.workspace.settings import load_settings

    settings = load_settings(models=models, approaches=approaches)
    rows, outstanding = [], False
    with open_plan(settings) as plan:
        for partition in plan.narrowed(models, approaches, tiers):
            standing = plan.standing(partition)
            cells = standing.cells
            states = Counter(cell.state for cell in cells)
            why = Counter(f"{cell.state}: {cell.why}"[:200] for cell in cells if cell.state in ("stale", "error"))
            why += Counter(f"not judged by {case.judge}" for case in standing.open_cases)
            cost = dollars(total_cost(cell.attempt.cost_usd for cell in cells if cell.attempt))
            reasons = "; ".join(f"{count} {reason}" for reason, count in why.most_common(3))
            rows.append(
                (partition.model, partition.approach, partition.tier, *map(states.__getitem__, STATES), cost, reasons)
            )
            outstanding |= states["done"] < len(cells) or bool(why)
        table(("model", "approach", "tier", *STATES, "cost", "why"), rows)
        say(f"\nSpent in this workspace, with judges and earlier attempts: {dollars(plan.ledger.spent())}")
    is_outdated = _note_changes(plan)
    raise click.exceptions.Exit(int(outstanding or is_outdated))


def _note_changes(plan: "Plan") -> bool:
    """Say whether the next build would change any of the planned suites."""
    from ehr_pipeline.builds.build import Build
    from ehr_pipeline.builds.cohort import Cohort

    cohort = Cohort(plan.settings)
    for name in dict.fromkeys(plan.choice.suite_of[each.approach].name for each in plan.partitions):
        build = Build(plan.choice.every_suite[name], cohort)
        if any(built.key is None for built in build.published.values()):
            note(f"An earlier release built the {name} suite. The next run builds it again, which costs nothing.")
            continue
        try:
            if not all(build.at(size).is_current(ask_server=False) for size in build.sizes):
                note(f"The data, questions or tiers of the {name} suite have changed. Build it to see the effect.")
                return True
        except EhrError as error:
            note(f"The next build would stop: {error}")
    return False
