"""`ehr status`: the grid of done, stale, missing and error cells."""

from collections import Counter

import click

from ehr_pipeline.cli import options
from ehr_pipeline.cli.printing import dollars, note, say, table
from ehr_pipeline.errors import EhrError


@click.command("status")
@options.models
@options.approaches
@options.tiers
def command(models: tuple[str, ...], approaches: tuple[str, ...], tiers: tuple[str, ...]) -> None:
    """Show what is done, stale, missing or in error, and why. Exits 1 if any cell is not done."""
    from ehr_pipeline.models.reply import total_cost
    from ehr_pipeline.runs.cells import STATES
    from ehr_pipeline.runs.plan import Bench
    from ehr_pipeline.runs.verdicts import open_cases
    from ehr_pipeline.settings import load_settings
    from ehr_pipeline.suites.ehr.steps import Builder

    settings = load_settings(models=models, approaches=approaches)
    rows, outstanding = [], False
    with Bench(settings) as bench:
        bench.builds.size()
        for partition in bench.narrowed(models, approaches, tiers):
            cells = bench.cells(partition)
            states = Counter(cell.state for cell in cells)
            why = Counter(f"{cell.state}: {cell.why}"[:200] for cell in cells if cell.state in ("stale", "error"))
            why += Counter(f"not judged by {case.judge}" for case in open_cases(bench, partition, cells))
            cost = dollars(total_cost(cell.attempt.cost_usd for cell in cells if cell.attempt))
            reasons = "; ".join(f"{count} {reason}" for reason, count in why.most_common(3))
            rows.append(
                (partition.model, partition.approach, partition.tier, *map(states.__getitem__, STATES), cost, reasons)
            )
            outstanding |= states["done"] < len(cells) or bool(why)
        table(("model", "approach", "tier", *STATES, "cost", "why"), rows)
        say(f"\nSpent in this workspace, with judges and earlier attempts: {dollars(bench.ledger.spent())}")
    try:
        if Builder(settings).outdated(ask_server=False):
            outstanding = True
            note("The data, questions or tiers have changed. After `ehr build`, this shows the cells affected.")
    except EhrError as error:
        note(f"The next build would stop: {error}")
    raise click.exceptions.Exit(int(outstanding))
