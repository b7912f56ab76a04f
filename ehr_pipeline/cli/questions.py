"""`ehr questions`: the bank as JSON Lines."""

import json

import click

from ehr_pipeline.cli import options
from ehr_pipeline.errors import EhrError

_FIELDS = ("id", "category", "template", "question", "answer", "supporting_ids", "form")
_WHERE_GIVEN = ("choices", "difficulty", "graphs", "expected_tools")


@click.command("questions")
@options.tier
@click.option("--suite", default="ehr", metavar="NAME", help="ehr, biomed or safety. Default: ehr.")
def command(tier: str | None, suite: str) -> None:
    """Print a tier's questions with their gold answers, as JSON Lines. An answer of null means unanswerable."""
    from ehr_pipeline.runs.plan import Bench
    from ehr_pipeline.settings import load_settings
    from ehr_pipeline.suites import SUITES

    settings = load_settings(tiers=tier, suites=suite)
    with Bench(settings) as bench:
        size = bench.builds.size(settings.tiers[0] if tier else None)
        if size not in SUITES[suite].tiers(settings, bench.builds):
            raise EhrError(f"The {suite} suite is not built at tier {size}. Run `ehr run --suite {suite} --dry-run`.")
        for question in bench.arena(SUITES[suite], size).questions:
            fields = {name: getattr(question, name) for name in _FIELDS}
            fields |= {name: value for name in _WHERE_GIVEN if (value := getattr(question, name))}
            click.echo(json.dumps(fields, ensure_ascii=False))
