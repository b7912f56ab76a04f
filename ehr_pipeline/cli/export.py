"""`ehr export`: a row for each cell, or for each attempt."""

from pathlib import Path

import click

from ehr_pipeline.cli.printing import say


@click.command("export")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--history", is_flag=True, help="Write every attempt ever made, with its prompt and transcript.")
def command(file: Path, history: bool) -> None:
    """Write a row for each planned cell to FILE, a .csv, .parquet or .jsonl."""
    from ehr_pipeline.api.reading import open_plan
    from ehr_pipeline.builds.privacy import Privacy
    from ehr_pipeline.report import current, files
    from ehr_pipeline.report.history import write_history
    from ehr_pipeline.workspace.settings import load_settings

    files.check_format(file)
    with open_plan(settings := load_settings()) as plan:
        cells = current.results(plan)
        if history:
            attempts = write_history(plan.ledger, cells, file, Privacy.of_history(settings).is_sensitive)
            say(f"Wrote {attempts:,} attempts to {file}")
        else:
            files.write(cells, file)
            say(f"Wrote {len(cells):,} cells to {file}")
