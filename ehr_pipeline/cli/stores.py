"""The commands that look after built stores: `ehr verify` and `ehr clean`."""

import click

from ehr_pipeline.cli import options
from ehr_pipeline.cli.printing import note, say
from ehr_pipeline.workspace.errors import EhrError, OutstandingError


@click.command("verify")
@options.tiers
def verify(tiers: tuple[str, ...]) -> None:
    """Check that both stores hold exactly the records, that tiers are nested and that the gold is confirmed."""
    from ehr_pipeline import suites
    from ehr_pipeline.builds.build import Build
    from ehr_pipeline.builds.cohort import Cohort
    from ehr_pipeline.builds.manifest import Manifest, pick_tier
    from ehr_pipeline.workspace.settings import load_settings

    settings = load_settings()
    manifest, known, failed = Manifest.read(settings.workspace), suites.available(settings), 0
    published = [(known[name], built) for name in known for built in manifest.suites.get(name, [])]
    if not published:
        raise EhrError("Nothing is built in this workspace yet. Run `ehr build`, or set EHR_HOME.")
    by_size = {built.size: built for _, built in published}
    sizes = [pick_tier(by_size, size).size for size in load_settings(tiers=tiers).tiers] if tiers else list(by_size)
    for suite, built in published:
        if built.size not in sizes:
            continue
        build = Build.as_published(suite, Cohort(settings), built)
        for check in suite.checks:
            outcome = build.check(check)
            problems = outcome.problems + outcome.cypher_problems
            say(f"{'FAIL' if problems else 'ok  '}  tier {built.size}  {check.name}")
            for problem in problems[:10]:
                say(f"      {problem}")
            failed += bool(problems)
    if failed:
        raise OutstandingError(f"{failed} of the checks failed. `ehr build --force` loads the stores again.")


@click.command("clean")
@click.option("--dry-run", is_flag=True, help="Only list what would be removed.")
def clean(dry_run: bool) -> None:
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
