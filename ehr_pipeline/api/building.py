"""Building the chosen suites, as Dagster runs in this process."""

import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ehr_pipeline.api.outcome import Listener
from ehr_pipeline.builds import patients
from ehr_pipeline.builds.manifest import Manifest
from ehr_pipeline.orchestration.on_demand import Dagster
from ehr_pipeline.orchestration.pipeline import Pipeline
from ehr_pipeline.study.choice import Choice
from ehr_pipeline.study.suite import Suite
from ehr_pipeline.workspace.disk import full_disk_explained
from ehr_pipeline.workspace.errors import StoreInUseError
from ehr_pipeline.workspace.leases import Lease
from ehr_pipeline.workspace.settings import Settings


@contextmanager
def launching(
    settings: Settings, tiers: Sequence[int | str] = (), by_command: bool = True
) -> Iterator[tuple[Pipeline, Dagster]]:
    """One pipeline for all of a command's runs, on the workspace's Dagster instance."""
    import polars  # noqa: F401

    signal.siginterrupt(signal.SIGINT, True)  # importing Polars has the system resume any wait that Ctrl-C breaks
    with (
        full_disk_explained(settings.workspace.home),
        Pipeline(settings, tiers, by_command) as pipeline,
        Dagster(pipeline) as dagster,
    ):
        yield pipeline, dagster


def build(settings: Settings, listener: Listener = Listener(), force: bool = False) -> None:  # noqa: B008, frozen
    with launching(settings) as (pipeline, dagster):
        build_chosen(pipeline, dagster, listener, force)


def build_chosen(pipeline: Pipeline, dagster: Dagster, listener: Listener, force: bool = False) -> None:
    """Build whatever of the chosen suites is not yet built as the settings ask."""
    for suite in Choice(pipeline.settings, pipeline.suites).suites_to_build:
        with Lease(pipeline.settings.workspace.folder("stores")):  # keeps `ehr clean` from the unpublished stores
            _build_suite(pipeline, dagster, suite, listener, force)
        smallest = next(iter(Manifest.read(pipeline.settings.workspace).tiers(suite.name).values()))
        for text in suite.notes(pipeline.settings, smallest):
            listener.note(text)


def _build_suite(pipeline: Pipeline, dagster: Dagster, suite: Suite, listener: Listener, force: bool) -> None:
    if any("postgres" in step.kinds for step in suite.steps):
        pipeline.keep_postgres()
    builds = [pipeline.build(suite.name, size) for size in pipeline.build(suite.name).sizes]
    discard = patients.discard_stores if patients.graph_store in suite.steps else suite.discard
    if force and discard:
        for each in builds:
            try:
                discard(each)
            except StoreInUseError:
                listener.warn(
                    f"Tier {each.size:,} is in use by a run, an `ehr mcp` server or the web pages, so its stores are "
                    "only checked. To load them again, run this command when that has ended."
                )
    outdated = [each for each in builds if force or not each.is_current()]
    if outdated:
        reads = f", from {pipeline.cohort.data or 'the shipped sample'}" if patients.records in suite.steps else ""
        listener.note(f"Building and checking the {suite.name} suite{reads}")
        dagster.launcher.shared_steps(outdated[0])
    if any(step.per_tier for step in suite.steps):
        for each in outdated:
            listener.note(f"Building and checking tier {each.size:,}")
            dagster.launcher.tier_steps(each)
    builds[0].remember()
