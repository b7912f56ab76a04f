"""`ehr build`: records, stores and questions."""

from typing import Any

import click

from ehr_pipeline.cli import options
from ehr_pipeline.cli.printing import LISTENER, note, table


@click.command("build")
@options.data
@options.tiers
@options.seed
@options.suites
@options.sources
@options.split
@click.option("--force", is_flag=True, help="Load both stores again, as after a failed check.")
def command(force: bool, **flags: Any) -> None:
    """Build and check the records, stores and questions. The workspace remembers its data and tiers."""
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
