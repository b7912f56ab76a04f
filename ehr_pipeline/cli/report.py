"""`ehr report`: the page, figures and tables."""

import json
from pathlib import Path

import click

from ehr_pipeline.cli import options
from ehr_pipeline.cli.printing import note, say
from ehr_pipeline.workspace.errors import EhrError


@click.command("report")
@click.option("--from", "source", type=options.PATH, metavar="FILE", help="An export, or the paper's long format.")
@options.out
@options.metric
@click.option(
    "--margin",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="X",
    help="The loss of accuracy that counts as none. Default: the setting for the choice, and 0.05 between tiers.",
)
@click.option(
    "--include-records", is_flag=True, help="Show questions, answers and transcripts although the data is sensitive."
)
def command(
    source: Path | None, out: Path | None, metric: str | None, margin: float | None, include_records: bool
) -> None:
    """Write the report, and print the path of its page.

    It has index.html, choice.json, decision.json, manifest.json, figures/ and tables/. It is drawn from the workspace,
    unless there is a --from. No model is called.
    """
    from ehr_pipeline.api.reading import open_plan
    from ehr_pipeline.builds.privacy import Privacy
    from ehr_pipeline.report import current, files, manifest, privacy
    from ehr_pipeline.report.certainty import MARGIN
    from ehr_pipeline.report.page import write_report
    from ehr_pipeline.suites import available
    from ehr_pipeline.workspace.settings import load_settings

    settings = load_settings(include_records=include_records or None, margin=margin)
    if source:
        suites = available(settings)
        results = files.read(source, suites.values())
        if metric == "judge" and not results["judge"].count():
            raise EhrError(f"{source} has no judge's scores. Leave out --metric, or export a run that had a --judge.")
        out = out or settings.workspace.folder("reports") / source.name.split(".")[0]
        is_sensitive = privacy.are_sensitive(results) or Privacy.of(settings).is_sensitive
        results = results.with_columns(sensitive=is_sensitive)
        about = manifest.of_file(source, settings) | {"sensitive": is_sensitive and not settings.include_records}
        _show(write_report(results, out, about, None, metric, margin or MARGIN, suites))
        return
    with open_plan(settings) as plan, settings.workspace.lock("report"):
        results = current.results(plan)
        if metric == "judge" and not results["judge"].count():
            raise EhrError("No judge has seen these cells. Run `ehr run --judge ID` first.")
        _show(current.draw(plan, results, out, metric, margin))


def _show(page: Path) -> None:
    """Print the choice as notes. Only the page's path goes to standard output, so that a script can open it."""
    from ehr_pipeline.report.choice import sentences

    choice, decisions = (json.loads(page.with_name(name).read_bytes()) for name in ("choice.json", "decision.json"))
    for sentence in sentences(choice, decisions):
        note(sentence)
    say(page.absolute())
