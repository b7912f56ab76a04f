"""`ehr tune`: learn a variant on half of the questions, and test it on the other half."""

import shlex
from typing import TYPE_CHECKING, Any

import click

from ehr_pipeline.cli import options
from ehr_pipeline.cli.printing import LISTENER, dollars, say, table
from ehr_pipeline.workspace.errors import OutstandingError

if TYPE_CHECKING:
    from ehr_pipeline.api.outcome import Tuned
    from ehr_pipeline.api.tuning import Tuning

_PARTS = {"all": "all", "seen": "of kinds it has seen", "unseen": "of other kinds"}


@click.command("tune")
@click.option("--model", required=True, metavar="ID", help="The model to tune for.")
@click.option("--approach", required=True, metavar="NAME", help="The approach to improve.")
@click.option("--as", "name", required=True, metavar="NAME", help="The variant's name. It goes in variants/NAME.toml.")
@click.option("--teacher", metavar="ID", help="A model that writes notes from the failures.")
@options.suites
@options.tier
@click.option("--sample", type=int, metavar="N", help="So many questions in all, of which half are held out.")
@options.seed
@options.concurrency
@options.budget
@click.option("--dry-run", is_flag=True, help="Estimate the cost, with no call.")
def command(
    model: str, approach: str, name: str, teacher: str | None, tier: int | str | None, dry_run: bool, **flags: Any
) -> None:
    """Improve an approach for one model, and test the gain.

    It learns examples and notes on half of the questions, and tests them on the other half.
    """
    from ehr_pipeline.api.tuning import Tuning
    from ehr_pipeline.workspace.settings import load_settings

    tuning = Tuning.prepare(load_settings(**flags), model, approach, name, teacher, [tier] if tier else [], LISTENER)
    if dry_run:
        _show_costs(tuning)
    else:
        _show_gain(tuning, tuning.run())


def _show_costs(tuning: "Tuning") -> None:
    from ehr_pipeline.study.estimate import Estimate

    costs = tuning.costs()
    costs["in all"] = sum(cells for cells, _ in costs.values()), sum((guess for _, guess in costs.values()), Estimate())
    rows = [(step, n, each.input_tokens + each.output_tokens, dollars(each.cost)) for step, (n, each) in costs.items()]
    table(("step", "cells", "tokens", "cost"), rows)
    say(f"\n{costs['in all'][0]:,} cells would run. These are estimates. No model was called.")


def _show_gain(tuning: "Tuning", tuned: "Tuned") -> None:
    _, model, original = tuning.original
    rows = [(_PARTS[part], g.questions, g.before, g.after, g.lo, g.hi) for part, g in tuned.gains.items()]
    table(("held-out questions", "count", original, tuning.name, "gain_lo", "gain_hi"), rows)
    if tuned.results.problems:
        raise click.exceptions.Exit(OutstandingError.exit_status)
    if tuned.keep == original:
        say(f"\nNo gain is shown, so keep {original}. Delete the variant to take it out of the report.")
    else:
        say(f"\n{tuning.name} is better than {original} on questions that it did not learn from.")
    say(f"The choice: {tuned.results.choice['headline']}")
    say(f"Variant: {tuned.file or 'in ehr.toml'}\nReport: {tuned.results.report}")
    say(f"To serve: {shlex.join(['ehr', 'serve', '--model', model, '--approach', tuned.keep])}")
