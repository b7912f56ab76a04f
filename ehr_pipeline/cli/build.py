"""`ehr build`: records, stores and questions."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ehr_pipeline.cli import options
from ehr_pipeline.cli.printing import note, table

if TYPE_CHECKING:
    from ehr_pipeline.orchestration.harness import Harness
    from ehr_pipeline.orchestration.launching import Launcher


@click.command("build")
@options.data
@options.tiers
@options.seed
@click.option("--force", is_flag=True, help="Load both stores again, as after a failed check.")
def command(data: Path | None, tiers: tuple[str, ...], seed: int | None, force: bool) -> None:
    """Build and check the records, stores and questions. The workspace remembers its data and tiers."""
    from ehr_pipeline.settings import load_settings

    settings = load_settings(data=data, tiers=tiers, seed=seed)

    from ehr_pipeline.builds.manifest import Builds
    from ehr_pipeline.orchestration.harness import Harness
    from ehr_pipeline.orchestration.instance import open_instance
    from ehr_pipeline.orchestration.launching import Launcher
    from ehr_pipeline.questions.bank import read_bank
    from ehr_pipeline.records.tiers import Tier

    with Harness(settings) as harness, open_instance(settings) as instance:
        for size in harness.builder.sizes if force else ():
            harness.builder.stores(size).discard()
        build(harness, Launcher(instance, harness))
    builds, rows = Builds.read(settings.workspace), []
    for size in builds.tiers:
        counts = Tier.open(builds.folder(settings.workspace, size, "tier")).rows
        questions = read_bank(builds.folder(settings.workspace, size, "questions")).questions
        rows.append((size, counts["encounters"], counts["observations"], len(questions)))
    table(("tier", "encounters", "observations", "questions"), rows)


def build(harness: "Harness", launcher: "Launcher") -> None:
    """Whatever is not yet built as the settings ask."""
    from ehr_pipeline.builds.manifest import Builds
    from ehr_pipeline.questions.bank import read_bank

    builder = harness.builder
    if outdated := builder.outdated():
        note(f"Reading {builder.data or 'the shipped sample'}")
        launcher.records()
    for size in outdated:
        note(f"Building and checking tier {size:,}")
        launcher.tier(size)
    builder.remember()
    builds = Builds.read(builder.workspace)
    for text in (*builds.notes, *read_bank(builds.folder(builder.workspace, builds.size(), "questions")).notes):
        note(text)


def build_suite(harness: "Harness", launcher: "Launcher", name: str) -> None:
    from ehr_pipeline.builds.manifest import suite_folder
    from ehr_pipeline.questions.bank import read_bank

    if not getattr(harness, name).is_current():
        note(f"Building and checking the {name} suite")
        launcher.suite(name)
    for text in read_bank(suite_folder(harness.settings.workspace, name, "questions")).notes:
        note(text)
