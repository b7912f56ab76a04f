"""`ehr report`: the page, figures and tables."""

from pathlib import Path

import click

from ehr_pipeline.cli.printing import say
from ehr_pipeline.errors import EhrError


@click.command("report")
@click.option(
    "--from",
    "source",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="An export, or the paper's long format. Default: the workspace.",
)
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), metavar="DIR", help="Default: in the workspace."
)
@click.option(
    "--metric",
    type=click.Choice(["score", "lenient", "judge"]),
    help="The strict score (the default), the published rubric, or the judge's.",
)
@click.option(
    "--margin", type=click.FloatRange(0, 1, min_open=True), default=0.05, help="For non-inferiority. Default: 0.05."
)
def command(source: Path | None, out: Path | None, metric: str | None, margin: float) -> None:
    """Write index.html, decision.json, figures/ and tables/. No model is called."""
    from ehr_pipeline.api.reading import open_plan
    from ehr_pipeline.builds.privacy import Privacy
    from ehr_pipeline.report import files, manifest
    from ehr_pipeline.report.page import write_report
    from ehr_pipeline.runs import tabulation
    from ehr_pipeline.settings import load_settings

    settings = load_settings()
    if source:
        results = files.read(source)
        out = out or settings.workspace.folder("reports") / source.name.split(".")[0]
        about = manifest.of_file(source) | {"sensitive": Privacy.of(settings).withholds_records}
        say(write_report(results, out, about, None, metric, margin).absolute())
        return
    with open_plan(settings) as plan, settings.workspace.lock("report"):
        results = tabulation.results(plan.standings())
        if metric == "judge" and not results["judge"].count():
            raise EhrError("No judge has seen these cells. Run `ehr run --judge ID` first.")
        if out is None:
            out = settings.workspace.folder("report")
            settings.workspace.write("report/version", None)
        say(write_report(results, out, manifest.of_plan(plan), plan.ledger.transcripts, metric, margin).absolute())
