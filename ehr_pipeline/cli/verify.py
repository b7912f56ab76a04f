"""`ehr verify`: the asset checks, run now."""

import click

from ehr_pipeline.cli import options
from ehr_pipeline.cli.printing import say
from ehr_pipeline.workspace.errors import EhrError, OutstandingError


@click.command("verify")
@options.tiers
def command(tiers: tuple[str, ...]) -> None:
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
            problems = build.check(check).problems
            say(f"{'FAIL' if problems else 'ok  '}  tier {built.size}  {check.name}")
            for problem in problems[:10]:
                say(f"      {problem}")
            failed += bool(problems)
    if failed:
        raise OutstandingError(f"{failed} of the checks failed. `ehr build --force` loads the stores again.")
