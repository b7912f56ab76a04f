"""`ehr export`: a row for each cell."""

from pathlib import Path

import click

from ehr_pipeline.cli.printing import say


@click.command("export")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def command(file: Path) -> None:
    """Write a row for each planned cell to FILE, a .csv, .parquet or .jsonl."""
    from ehr_pipeline.api.reading import open_plan
    from ehr_pipeline.report.current import results
    from ehr_pipeline.report.files import write
    from ehr_pipeline.workspace.settings import load_settings

    with open_plan(load_settings()) as plan:
        write(table := results(plan), file)
    say(f"Wrote {len(table):,} cells to {file}")
