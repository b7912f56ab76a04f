"""`ehr clean`: free superseded stores."""

import click

from ehr_pipeline.cli.printing import note, say


@click.command("clean")
@click.option("--dry-run", is_flag=True, help="Only list what would be removed.")
def command(dry_run: bool) -> None:
    """Remove the stores that neither the current build nor a running command uses. Cells are never touched."""
    from ehr_pipeline.builds import cleaning
    from ehr_pipeline.workspace.settings import load_settings

    cleaned = cleaning.clean(load_settings(), dry_run)
    if dry_run:
        for folder in sorted(cleaned.removed):
            say(folder)
        note(f"{len(cleaned.removed)} superseded stores would be removed.")
    else:
        files = f"{cleaned.freed / 1e6:,.0f} MB of files"
        say(f"Removed {len(cleaned.removed)} superseded stores: {files}, and their PostgreSQL tables.")
    if cleaned.in_use:
        note(
            f"{len(cleaned.in_use)} more are left, because a run, an `ehr mcp` server or the web pages are using them."
        )
