"""The commands that make and look after data: `ehr build`, `generate`, `questions`, `verify` and `clean`."""

import json
import shlex
from pathlib import Path
from typing import Any

import click

from ehr_pipeline.cli import options
from ehr_pipeline.cli.printing import LISTENER, keep_output_private, note, say, table
from ehr_pipeline.workspace.errors import EhrError, OutstandingError

_FIELDS = ("id", "category", "template", "question", "answer", "supporting_ids", "form")
_WHERE_GIVEN = ("earlier", "choices", "difficulty", "graphs", "expected_tools", "obstacles", "twin_of", "rows")


@click.command("build")
@options.data
@options.tiers
@options.seed
@options.suites
@options.sources
@options.split
@click.option("--force", is_flag=True, help="Load both stores again, as after a failed check.")
def build(force: bool, **flags: Any) -> None:
    """Build and check the records, stores and questions.

    No model is called. The workspace remembers the data and the tiers, and --tier replaces those that it had.
    """
    from ehr_pipeline.workspace.settings import load_settings

    settings = load_settings(**flags)

    from ehr_pipeline.api import building
    from ehr_pipeline.builds.manifest import Manifest
    from ehr_pipeline.questions.bank import read_bank
    from ehr_pipeline.records.ingest import Records
    from ehr_pipeline.records.tiers import Tier

    building.build(settings, LISTENER, force)
    manifest = Manifest.read(settings.workspace)
    if manifest.records and (folder := settings.workspace.stores / manifest.records).exists():
        for line in Records.open(folder).profile.lines():
            note(line)
    rows = []
    for size, built in manifest.holding("questions").items():
        counts = Tier.open(built.folder(settings.workspace, "tier")).rows
        questions = read_bank(built.folder(settings.workspace, "questions")).questions
        rows.append((size, counts["encounters"], counts["observations"], len(questions)))
    if rows:
        table(("tier", "encounters", "observations", "questions"), rows)


@click.command("generate")
@click.option("--patients", type=click.IntRange(1, 2**31 - 1), required=True, metavar="N", help="Living patients.")
@click.option("--seed", type=click.IntRange(0, 2**63 - 1), default=42, metavar="N", help="Synthea's. Default: 42.")
@click.option("--out", type=options.PATH, metavar="DIR", help="A new or empty folder. Default: synthea-PATIENTS-SEED.")
@click.option("--jar", type=options.PATH, envvar="SYNTHEA_JAR", metavar="FILE", help="Default: $SYNTHEA_JAR.")
def generate(patients: int, seed: int, out: Path | None, jar: Path | None) -> None:
    """Generate a larger cohort with Synthea.

    It needs Java, and Synthea's synthea-with-dependencies.jar.
    """
    from ehr_pipeline.records import generate as synthea

    out = out or Path(f"synthea-{patients}-{seed}")
    count = synthea.generate(patients, seed, out, jar, note)
    say(f"Wrote {count:,} patients to {out}. Run the benchmark on them with:")
    say(f"ehr run --data {shlex.quote(str(out))}")


@click.command("questions")
@options.tier
@options.suite_to_read
def questions(tier: int | str | None, suite: str) -> None:
    """Print the questions and their gold answers.

    The output is JSON Lines. An answer of null means that the question is unanswerable.
    """
    from ehr_pipeline.api.reading import open_plan
    from ehr_pipeline.builds.manifest import pick_tier
    from ehr_pipeline.workspace.settings import load_settings

    with open_plan(load_settings(suites=suite)) as plan:
        keep_output_private(plan.privacy)
        if not (tiers := plan.manifest.tiers(suite)):
            raise EhrError(f"The {suite} suite is not built. Run `ehr run --suite {suite} --dry-run`.")
        size = pick_tier(tiers, tier).size
        for question in plan.tasks.get(plan.lineup.every_suite[suite], size).bank.questions:
            fields = {name: getattr(question, name) for name in _FIELDS}
            fields |= {name: value for name in _WHERE_GIVEN if (value := getattr(question, name))}
            click.echo(json.dumps(fields, ensure_ascii=False))


@click.command("verify")
@options.tiers
def verify(tiers: tuple[int | str, ...]) -> None:
    """Run the checks of every built suite again.

    They check that the stores hold exactly the records, that tiers are nested and that the gold is confirmed. A tier
    that fails is withdrawn until it is built again.
    """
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
    sizes = [pick_tier(by_size, size).size for size in tiers] or list(by_size)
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
    """Remove the stores that nothing uses any more.

    Those of the current build and of running commands stay, and cells are never touched.
    """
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
