"""`ehr questions`: the bank as JSON Lines."""

import json

import click

from ehr_pipeline.cli import options
from ehr_pipeline.cli.printing import keep_output_private
from ehr_pipeline.workspace.errors import EhrError

_FIELDS = ("id", "category", "template", "question", "answer", "supporting_ids", "form")
_WHERE_GIVEN = ("earlier", "choices", "difficulty", "graphs", "expected_tools", "obstacles", "twin_of", "rows")


@click.command("questions")
@options.tier
@click.option("--suite", default="ehr", metavar="NAME", help="Default: ehr.")
def command(tier: str | None, suite: str) -> None:
    """Print a tier's questions with their gold answers, as JSON Lines. An answer of null means unanswerable."""
    from ehr_pipeline.api.reading import open_plan
    from ehr_pipeline.builds.manifest import pick_tier
    from ehr_pipeline.workspace.settings import load_settings

    settings = load_settings(tiers=tier, suites=suite)
    with open_plan(settings) as plan:
        keep_output_private(plan.privacy)
        if not (tiers := plan.manifest.tiers(suite)):
            raise EhrError(f"The {suite} suite is not built. Run `ehr run --suite {suite} --dry-run`.")
        size = pick_tier(tiers, settings.tiers[0] if tier else None).size
        for question in plan.tasks.get(plan.lineup.every_suite[suite], size).bank.questions:
            fields = {name: getattr(question, name) for name in _FIELDS}
            fields |= {name: value for name in _WHERE_GIVEN if (value := getattr(question, name))}
            click.echo(json.dumps(fields, ensure_ascii=False))
