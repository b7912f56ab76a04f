"""`ehr knowledge`: get the biomedical sources, and build their graph."""

import shlex
from pathlib import Path

import click

from ehr_pipeline.cli import options
from ehr_pipeline.cli.printing import LISTENER, note, say, table
from ehr_pipeline.workspace.errors import EhrError, OutstandingError, suggestion


@click.group("knowledge")
def command() -> None:
    """Download the biomedical sources, and build their graphs."""


@command.command()
@options.repeated("--source", "names", "NAME", "Fetch only this source, such as reactome.")
@click.option("--non-commercial", is_flag=True, help="Also fetch the sources that allow only non-commercial use.")
@options.out
@click.option(
    "--trials",
    type=click.IntRange(1),
    default=20_000,
    metavar="N",
    help="How many trials with results. Default: 20,000.",
)
@click.option("--mirror", metavar="URL", help="Fetch from a copy of the download folder, not from the publishers.")
def download(names: tuple[str, ...], non_commercial: bool, out: Path | None, trials: int, mirror: str | None) -> None:
    """Fetch each publisher's files. Run it again to resume."""
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress

    from ehr_pipeline.files.download import http_client
    from ehr_pipeline.suites.biomed.download import Downloader
    from ehr_pipeline.suites.biomed.readers.publishers import PUBLISHERS
    from ehr_pipeline.workspace.settings import load_settings

    for name in names:
        if name not in PUBLISHERS:
            raise EhrError(f"There is no source {name!r}. {suggestion(name, PUBLISHERS)}")
        if PUBLISHERS[name].non_commercial and not non_commercial:
            raise EhrError(f"The licence of {name} is: {PUBLISHERS[name].licence}. If that fits, add --non-commercial.")
    folder, rows = out or load_settings().workspace.folder("sources"), []
    bar = Progress("{task.description}", BarColumn(), DownloadColumn(), console=Console(stderr=True), transient=True)
    with bar, http_client() as client:
        task = bar.add_task("")
        downloader = Downloader(
            client,
            folder,
            lambda name, has, size: bar.update(task, description=name, completed=has, total=size),
            mirror,
            trials,
        )
        for source in (PUBLISHERS[name] for name in names or PUBLISHERS):
            state = "fetched" if source.files else "optional, by hand"
            if source.non_commercial and not non_commercial:
                state = "needs --non-commercial"
            else:
                note(f"{source.title}. Licence: {source.licence}")
                for failure in downloader.source(source):
                    state = "failed"
                    note(failure)
            rows.append((source.name, state, source.licence))
    table(("source", "state", "licence"), rows)
    flag = f" --sources {shlex.quote(str(out))}" if out else ""
    say(f"\nBuild the graph with: ehr knowledge build{flag}")
    if failed := [name for name, state, _ in rows if state == "failed"]:
        raise OutstandingError(
            f"{', '.join(failed)} could not be fetched in full. The graph can be built from the rest."
        )


@command.command()
@options.sources
@options.scenarios
def build(sources: Path | None, scenario_files: tuple[Path, ...]) -> None:
    """Build the graphs of drugs, pathways and trials.

    The publishers' files are found anywhere under --sources.
    """
    from ehr_pipeline.workspace.settings import load_settings

    chosen = load_settings(sources=sources, scenario_files=scenario_files)
    settings = chosen.model_copy(update={"suites": ["biomed"], "approaches": []})

    from ehr_pipeline.api import building
    from ehr_pipeline.builds.manifest import Manifest, pick_tier
    from ehr_pipeline.suites.biomed import steps
    from ehr_pipeline.suites.biomed.readers.graphs import facts_of
    from ehr_pipeline.suites.biomed.sources import GRAPHS

    building.build(settings, LISTENER)
    built = pick_tier(Manifest.read(settings.workspace).tiers("biomed"))
    facts = {name: facts_of(built.folder(settings.workspace, step)) for name, step in GRAPHS.items()}
    matches = steps.matches([built.folder(settings.workspace, step.name) for step in steps.PARQUET])
    used = [(name, file["source"], file["licence"]) for name, own in facts.items() for file in own["files"]]
    table(("graph", "source", "licence"), dict.fromkeys(used))
    say()
    table(
        ("graph", "table", "rows"), [(name, *counted) for name, own in facts.items() for counted in own["rows"].items()]
    )
    say()
    rates = [
        (name, own["names"], own["linked"], own["linked"] / own["names"], own.get("by_equal_strings"))
        for name, own in matches.items()
    ]
    table(("names", "different", "linked", "rate", "by equal strings"), rates)
