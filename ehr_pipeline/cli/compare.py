"""`ehr compare`: what changed between two models, or two revisions of one."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ehr_pipeline.cli.printing import say, table
from ehr_pipeline.errors import EhrError, OutstandingError, suggestion

if TYPE_CHECKING:
    import polars as pl


@click.command("compare")
@click.argument("a")
@click.argument("b")
@click.option("--from", "source", type=click.Path(path_type=Path), metavar="FILE", help="Take both from an export.")
@click.option("--fail-on-drop", is_flag=True, help="Exit 1 if B is significantly worse than A on any approach.")
def command(a: str, b: str, source: Path | None, fail_on_drop: bool) -> None:
    """Show what changed from A to B, question by question.

    Each is a model's id, ID@REVISION, or an export that holds one model.
    """
    from ehr_pipeline.report.comparison import compare

    found = compare(_side(a, source), _side(b, source))
    if found.changed:
        columns = ("question_id", "approach", "tier", "y", "y_b", "answer", "answer_b", "gold_b")
        rows = [
            [value[:40] if n > 4 and value else value for n, value in enumerate(map(row.get, columns))]
            for row in found.changed
        ]
        table(("question", "approach", "tier", "A", "B", "A's answer", "B's answer", "gold"), rows)
        say()
    table(list(found.approaches[0]), [list(row.values()) for row in found.approaches])
    say(f"\n{len(found.changed):,} scores changed. {found.unpaired:,} cells have a score on one side only.")
    verdict = f"B is significantly worse on {', '.join(found.drops)}." if found.drops else "No drop is significant."
    say(verdict)
    if found.drops and fail_on_drop:
        raise OutstandingError(verdict)


def _side(name: str, source: Path | None) -> "pl.DataFrame":
    from ehr_pipeline.report import files
    from ehr_pipeline.report.study import IS_CONTROL
    from ehr_pipeline.runs import tabulation
    from ehr_pipeline.runs.plan import Bench
    from ehr_pipeline.settings import load_settings

    if Path(name).is_file():
        results = files.read(Path(name))
        models = results.filter(~IS_CONTROL)
        if (results := models if len(models) else results)["model"].n_unique() > 1:
            raise EhrError(f"{name} holds several models. Give it as --from, and name two of them.")
        return results
    model, _, revision = name.rpartition("@")
    if source:
        results = files.read(source)
        if name not in results["model"]:
            raise EhrError(f"{source} has no model {name}. {suggestion(name, results['model'].unique())}")
        return results.filter(results["model"] == name)
    with Bench(load_settings()) as bench:
        bench.builds.size()
        known = {partition.model for partition in bench.partitions}
        if name in known:
            return tabulation.results(bench, [each for each in bench.partitions if each.model == name])
        if model not in known:
            raise EhrError(f"The workspace has no model {name}. {suggestion(name, known)}")
        revisions = {attempt.revision for attempt in bench.ledger.attempts(model=model)}
        if revision not in revisions:
            raise EhrError(f"{model} has no revision {revision!r}. It has {', '.join(map(repr, sorted(revisions)))}.")
        return tabulation.results_at(bench, model, revision)
