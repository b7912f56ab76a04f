"""`ehr compare`: what changed between two contestants, models, revisions or exports."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ehr_pipeline.cli import options
from ehr_pipeline.cli.printing import keep_output_private, say, table
from ehr_pipeline.workspace.errors import EhrError, OutstandingError, suggestion

if TYPE_CHECKING:
    import polars as pl

    from ehr_pipeline.report.comparison import Comparison


@click.command("compare")
@click.argument("a")
@click.argument("b")
@click.option("--from", "source", type=options.PATH, metavar="FILE", help="Take both from an export.")
@options.metric
@click.option(
    "--fail-on-drop",
    is_flag=True,
    help="Exit 1 if cells are missing, or B is significantly worse than A on an approach or a template.",
)
@click.option(
    "--max-drop",
    type=click.FloatRange(0, 1),
    metavar="X",
    help="Let an approach's score fall by this much, such as 0.02, and exit 1 if it falls by more.",
)
@click.option("--min-score", type=click.FloatRange(0, 1), metavar="X", help="Exit 1 if B scores less on any approach.")
def command(
    a: str,
    b: str,
    source: Path | None,
    metric: str | None,
    fail_on_drop: bool,
    max_drop: float | None,
    min_score: float | None,
) -> None:
    """Show what changed from A to B, question by question.

    Each is a model's id, an agent's name, MODEL:APPROACH, ID@REVISION, or an export. --max-drop and --min-score
    imply --fail-on-drop.
    """
    from ehr_pipeline.report import regression
    from ehr_pipeline.report.comparison import compare

    limits = [limit for limit in (max_drop, min_score) if limit is not None]
    if any(map(math.isnan, limits)):
        raise EhrError("--max-drop and --min-score take a number from 0 to 1.")
    is_check = fail_on_drop or bool(limits)
    found = compare(_side(a, source), _side(b, source), metric)
    if len(found.both):
        _show(found)
    elif not is_check:
        raise EhrError("The two have scores for too few of the same cells to be compared. Run both on the same ones.")
    objections = regression.objections(found, max_drop, min_score)
    for sentence in (*regression.gains(found), *objections):
        say(sentence)
    if not objections:
        say("No drop is significant." if max_drop is None else f"No drop is beyond --max-drop {max_drop:g}.")
    elif is_check:
        raise OutstandingError(f"The check fails. {objections[0]}")


def _show(found: "Comparison") -> None:
    from ehr_pipeline.builds.privacy import Privacy
    from ehr_pipeline.report.privacy import are_sensitive
    from ehr_pipeline.workspace.settings import load_settings

    changed, approaches, settings = found.changed, found.approaches, load_settings()
    is_sensitive = settings.sensitive or are_sensitive(found.before.planned) or are_sensitive(found.after.planned)
    keep_output_private(Privacy(settings, bool(is_sensitive)))
    if changed and is_sensitive and not settings.include_records:  # this output tends to end up in a CI's log
        say("The records are sensitive, so the changed answers are not listed. Set include_records to see them.\n")
    elif changed:
        rows = [
            [row[name] for name in ("question_id", "approach", "tier", "y", "y_b")]
            + [row[name] and row[name][:40] for name in ("answer", "answer_b", "gold_b")]
            for row in changed
        ]
        table(("question", "approach", "tier", "A", "B", "A's answer", "B's answer", "gold"), rows)
        say()
    table(list(approaches[0]), [list(row.values()) for row in approaches])
    say(f"\n{len(changed):,} scores changed. {found.unpaired:,} cells have a score on one side only.")
    if found.after.scale != "strict":
        say(f"These are {found.after.scale} scores, not strict ones.")


def _side(name: str, source: Path | None) -> "pl.DataFrame":
    """The results that one argument names: an export, or a model or a contestant of `source` or of the workspace."""
    from ehr_pipeline.api.reading import open_plan
    from ehr_pipeline.report import current, files
    from ehr_pipeline.study import tabulation
    from ehr_pipeline.study.scoresheet import IS_CONTROL
    from ehr_pipeline.workspace.settings import load_settings

    if Path(name).is_file():
        results = files.read(Path(name))
        models = results.filter(~IS_CONTROL)
        return models if len(models) else results
    if source:
        return _named(name, files.read(source), str(source))
    model, _, revision = name.rpartition("@")
    with open_plan(load_settings()) as plan:
        known = {partition.model for partition in plan.partitions}
        if name in known or model not in known:
            return _named(name, current.results(plan), "The workspace")
        revisions = {attempt.revision for attempt in plan.ledger.attempts(model=model)}
        if revision not in revisions:
            raise EhrError(f"{model} has no revision {revision!r}. It has {', '.join(map(repr, sorted(revisions)))}.")
        standings = [plan.standing(each) for each in plan.partitions if each.model == model]
        return current.marked(plan, tabulation.results_at(standings, revision))


def _named(name: str, results: "pl.DataFrame", place: str) -> "pl.DataFrame":
    """The results of a model or an agent, or of MODEL:APPROACH, which may also be written as the report writes it."""
    from ehr_pipeline.study.scoresheet import contestant_name

    if name in results["model"]:
        return results.filter(model=name)
    pairs = results.select("model", "approach").unique().rows()
    for model, approach in pairs:
        if name in (f"{model}:{approach}", contestant_name(model, approach)):
            return results.filter(model=model, approach=approach)
    known = {*results["model"], *(f"{model}:{approach}" for model, approach in pairs if model != approach)}
    raise EhrError(f"{place} has no model {name}. {suggestion(name, known)}")
