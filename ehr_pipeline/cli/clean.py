"""`ehr clean`: free superseded stores."""

import click

from ehr_pipeline.cli.printing import note, say


@click.command("clean")
@click.option("--dry-run", is_flag=True, help="Only list what would be removed.")
def command(dry_run: bool) -> None:
    """Remove the stores that the current build does not use. Cells are never touched."""
    from ehr_pipeline.builds import cleaning
    from ehr_pipeline.settings import load_settings

    settings = load_settings()
    if dry_run:
        for folder in (folders := cleaning.superseded(settings)):
            say(folder)
        note(f"{len(folders)} superseded stores would be removed.")
        return
    removed, freed = cleaning.clean(settings)
    say(f"Removed {removed} superseded stores: {freed / 1e6:,.0f} MB of files, and their PostgreSQL tables.")
