"""Building the chosen suites, as Dagster runs in this process."""

import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING

from ehr_pipeline.api.outcome import Listener
from ehr_pipeline.builds.manifest import Manifest
from ehr_pipeline.orchestration import building, history
from ehr_pipeline.orchestration.pipeline import CommandPipeline, Pipeline
from ehr_pipeline.study.lineup import Lineup
from ehr_pipeline.workspace.disk import full_disk_explained
from ehr_pipeline.workspace.settings import Settings

if TYPE_CHECKING:
    from ehr_pipeline.orchestration.launching import Launcher

Launch = Callable[[], "Launcher"]
"""Returns the launcher. The first call imports Dagster and opens its instance."""


@contextmanager
def launching(settings: Settings, tiers: Sequence[int | str] = ()) -> Iterator[tuple[CommandPipeline, Launch]]:
    """One pipeline for all of a command's runs, and its way to Dagster."""
    with CommandPipeline(settings, tiers) as pipeline, on_demand(pipeline) as launch:
        yield pipeline, launch


@contextmanager
def on_demand(pipeline: Pipeline) -> Iterator[Launch]:
    """Dagster takes seconds to import, so it is opened only when there is something to run, or a history to erase."""
    import polars  # noqa: F401

    signal.siginterrupt(signal.SIGINT, True)  # importing Polars has the system resume any wait that Ctrl-C breaks
    with full_disk_explained(pipeline.settings.workspace.home), ExitStack() as opened:

        @cache
        def launch() -> "Launcher":
            from ehr_pipeline.orchestration.instance import open_instance
            from ehr_pipeline.orchestration.launching import Launcher

            return Launcher(opened.enter_context(open_instance(pipeline.settings)), pipeline)

        if history.must_be_erased(pipeline):
            launch()
        yield launch


def build(settings: Settings, listener: Listener = Listener(), force: bool = False) -> None:  # noqa: B008, frozen
    with launching(settings) as (pipeline, launch):
        build_chosen(pipeline, launch, listener, force)


def build_chosen(pipeline: Pipeline, launch: Launch, listener: Listener, force: bool = False) -> None:
    """Build whatever of the chosen suites is not yet built as the settings ask, and tell what they left out."""
    settings = pipeline.settings
    suites = Lineup(settings, pipeline.suites).suites_to_build
    building.build(pipeline, launch, suites, listener.note, force)
    for suite in suites:
        for text in suite.notes(settings, next(iter(Manifest.read(settings.workspace).tiers(suite.name).values()))):
            listener.note(text)
