"""`ehr verify`: the asset checks, run now."""

import click

from ehr_pipeline.cli import options
from ehr_pipeline.cli.printing import say
from ehr_pipeline.errors import EhrError, OutstandingError


@click.command("verify")
@options.tiers
def command(tiers: tuple[str, ...]) -> None:
    """Check that both stores hold exactly the records, that tiers are nested and that the gold is confirmed."""
    from ehr_pipeline.builds.manifest import Builds
    from ehr_pipeline.settings import load_settings
    from ehr_pipeline.suites.ehr.steps import CHECKS, Builder

    settings = load_settings()
    builds = Builds.read(settings.workspace)
    if not builds.records:
        raise EhrError("Nothing is built in this workspace yet. Run `ehr build`, or set EHR_HOME.")
    builder, failed = Builder.as_built(settings), 0
    for size in builder.sizes_of(load_settings(tiers=tiers).tiers) if tiers else builder.sizes:
        for name in CHECKS:
            problems = builder.check(name, size)
            say(f"{'FAIL' if problems else 'ok  '}  tier {size}  {name}")
            for problem in problems[:10]:
                say(f"      {problem}")
            failed += bool(problems)
    if failed:
        raise OutstandingError(f"{failed} of the checks failed. `ehr build --force` loads the stores again.")
