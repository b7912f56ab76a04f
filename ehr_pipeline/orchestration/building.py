"""Building suites, whoever asks: a command, a job or a step. Dagster is opened only if a build is out of date."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from ehr_pipeline.builds import patients
from ehr_pipeline.builds.build import Build
from ehr_pipeline.orchestration.pipeline import Pipeline
from ehr_pipeline.study.lineup import with_needs
from ehr_pipeline.study.suite import Suite
from ehr_pipeline.workspace.errors import StoreInUseError
from ehr_pipeline.workspace.leases import Lease


class Builder(Protocol):
    def build(self, suite: Suite, builds: Sequence[Build], note: Callable[[str], None]) -> None:
        """Run a suite's steps and checks for these builds, as Dagster runs."""


_Launch = Callable[[], Builder] | None


def build(
    pipeline: Pipeline, launch: _Launch, suites: Iterable[Suite], note: Callable[[str], None], force: bool = False
) -> None:
    """Build whatever of these suites, and of those that they need, is not yet built as the pipeline asks.

    With no `launch`, as inside a step, the work is done here and not in Dagster runs of its own.
    """
    for suite in with_needs(suites):
        with Lease(pipeline.settings.workspace.folder("stores")):  # keeps `ehr clean` from the unpublished stores
            _build_suite(pipeline, launch, suite, note, force)


def _build_suite(pipeline: Pipeline, launch: _Launch, suite: Suite, note: Callable[[str], None], force: bool) -> None:
    if any("postgres" in step.kinds for step in suite.steps):
        pipeline.keep_postgres()
    builds = [pipeline.build(suite.name, size) for size in pipeline.build(suite.name).sizes]
    discard = patients.discard_stores if patients.graph_store in suite.steps else suite.discard
    if force and discard:
        for each in builds:
            try:
                discard(each)
            except StoreInUseError:
                note(
                    f"Tier {each.size:,} is in use by a run, an `ehr mcp` server or the web pages, so its stores are "
                    "only checked. To load them again, run this command when that has ended."
                )
    if outdated := [each for each in builds if force or not each.is_current()]:
        source = builds[0].cohort.data or "the shipped sample"
        note(f"Building and checking the {suite.name} suite{f', from {source}' * (patients.records in suite.steps)}")
        if launch:
            launch().build(suite, outdated, note)
        else:
            for each in outdated:
                each.publish()
    builds[0].remember()
