"""Launching Dagster's runs in this process, as commands, the backfill job and the free sensor do."""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

import dagster as dg

from ehr_pipeline.builds.build import Build
from ehr_pipeline.orchestration import history
from ehr_pipeline.orchestration.assets import every_asset
from ehr_pipeline.orchestration.cell_assets import PARTITION_ASSETS
from ehr_pipeline.orchestration.instance import PROCESS_TAG
from ehr_pipeline.orchestration.partitions import key_of, offer, offer_tiers
from ehr_pipeline.orchestration.pipeline import Pipeline
from ehr_pipeline.orchestration.recorded import Recorded, plan_event, progress
from ehr_pipeline.orchestration.withholding import WithheldFailure, shown
from ehr_pipeline.study.cells import Partition
from ehr_pipeline.study.lineup import Lineup
from ehr_pipeline.study.suite import Suite
from ehr_pipeline.workspace import processes
from ehr_pipeline.workspace.errors import EhrError, OutstandingError, causes

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
_MOST_RUNS = 8
"""Dagster runs in progress at once."""

evaluate = dg.define_asset_job(
    "evaluate",
    PARTITION_ASSETS,
    description="Answers, scores and judges one model × approach × tier, or takes its race to the end. Pays for each "
    "planned cell and verdict that is not done, up to the budget.",
)


class Launcher:
    """Each method is one Dagster run or several. A failure is raised as the error that caused it."""

    def __init__(self, instance: dg.DagsterInstance, pipeline: Pipeline, tags: dict[str, str] | None = None) -> None:
        self.instance, self._pipeline = instance, pipeline
        self._tags = {PROCESS_TAG: processes.own_name()} | (tags or {})
        history.keep_clean(instance, pipeline)

    def build(self, suite: Suite, builds: Sequence[Build], note: Callable[[str], None]) -> None:
        """Run a suite's steps with their checks: first the shared ones, then those of each of these tiers."""
        shared, own = ([step.name for step in suite.steps if step.per_tier == wanted] for wanted in (False, True))
        assets = every_asset(self._pipeline.suites, [suite], self._pipeline.build)
        for build, names, key in [(builds[0], shared, None), *((each, own, str(each.size)) for each in builds)]:
            if not names:
                continue
            if key:
                note(f"Building and checking tier {build.size:,}")
                offer_tiers(self.instance, build.sizes)
            try:
                self._execute(self._job(_materializing(names), assets), key)
            except dg.DagsterError as error:  # which says too little of a check that has failed
                raise build.failed_check() or error from None

    def evaluate(self, partitions: Sequence[Partition], recompute: Mapping[Partition, Sequence[str]]) -> None:
        """Run these partitions, enough at once to keep every slot for a cell busy across their borders.

        One that leaves cells unfinished raises nothing: the plan says what is left.
        """

        def run(partition: Partition) -> None:
            with suppress(OutstandingError):
                self.partition(partition, recompute.get(partition, ()))

        runner = self._pipeline.runner
        offer(self.instance, self._pipeline.plan.partitions)
        usual_cells = max(1, len(runner.progress.planned) // len(partitions))
        with ThreadPoolExecutor(min(_MOST_RUNS, 2 + self._pipeline.settings.concurrency // usual_cells)) as pool:
            try:
                for started in as_completed([pool.submit(run, partition) for partition in partitions]):
                    started.result()
            except BaseException:
                pool.shutdown(wait=False, cancel_futures=True)
                runner.interrupt()
                raise

    def partition(self, partition: Partition, recompute: Sequence[str] = (), reuse_only: bool = False) -> None:
        """Run the `evaluate` job."""
        ops = {
            "cells": {"config": {"recompute": list(recompute), "reuse_only": reuse_only}},
            "verdicts": {"config": {"reuse_only": reuse_only}},
        }
        self._execute(self._evaluate, key_of(partition), ops)

    def mirror(self, partitions: Sequence[Partition], may_run: Callable[[], bool] = lambda: True) -> None:
        """Make Dagster show these partitions as the ledger has them. That calls no model.

        Only a run can turn a partition green or red, so each that disagrees gets a free one while `may_run` holds.
        """
        standings = [self._pipeline.plan.standing(each) for each in partitions]
        recorded = Recorded(self.instance, standings)
        for standing in standings:
            if not recorded.has_plan(standing):
                self.instance.report_runless_asset_event(plan_event(standing))
            lacks_metadata = recorded.lacks_metadata(standing)
            if may_run() and (lacks_metadata or not recorded.agrees(standing)):
                if lacks_metadata:  # the free run then makes it red again
                    facts = shown(self._pipeline, progress(standing))
                    key = key_of(standing.partition)
                    self.instance.report_runless_asset_event(
                        dg.AssetMaterialization("cells", metadata=facts, partition=key)
                    )
                with suppress(OutstandingError):
                    self.partition(standing.partition, reuse_only=True)

    def report(self) -> None:
        """Materialize the report, and the summary of each planned suite that has one."""
        summaries = [suite.summary.name for suite in self._pipeline.plan.suites if suite.summary]
        self.materialize(["report", *summaries])

    def materialize(self, names: Iterable[str]) -> None:
        self._execute(self._job(_materializing(names), self._assets))

    @cached_property
    def _assets(self) -> Any:
        chosen = Lineup(self._pipeline.settings, self._pipeline.suites).suites_to_build
        return every_asset(self._pipeline.suites, chosen, self._pipeline.build)

    @cached_property
    def _evaluate(self) -> dg.JobDefinition:
        return self._job(evaluate, self._assets)

    def _job(self, job: Any, assets: Any) -> dg.JobDefinition:
        return dg.Definitions(assets, jobs=[job], resources={"pipeline": self._pipeline}).resolve_job_def(job.name)

    def _execute(self, job: dg.JobDefinition, key: str | None = None, ops: dict[str, Any] | None = None) -> None:
        config = _QUIET | {"ops": ops or {}}
        try:
            with _keeping_sigterm():
                job.execute_in_process(config, self.instance, key, tags=self._tags)
        except WithheldFailure as failure:
            raise failure.error from None
        except dg.Failure as failure:
            raise failure.__cause__ or failure from None
        except dg.DagsterExecutionInterruptedError:
            raise KeyboardInterrupt from None
        except dg.DagsterError as error:
            cause = _own_error(error)
        else:
            return
        raise cause  # outside the handler, which would replace the errors that led to it with Dagster's


def _materializing(names: Iterable[str]) -> Any:
    return dg.define_asset_job("materialize", dg.AssetSelection.assets(*names))


def _own_error(error: dg.DagsterError) -> BaseException:
    """When a step has used up its retries, Dagster's error holds the step's own only among its causes."""
    own = [cause for cause in causes(error) if not isinstance(cause, dg.DagsterError | dg.RetryRequested | dg.Failure)]
    explained = [cause for cause in own if isinstance(cause, EhrError)]
    return (explained or own or [error])[0]


@contextmanager
def _keeping_sigterm() -> Iterator[None]:
    """Dagster leaves SIGTERM with the handler of SIGINT, which a job in a script's background ignores."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)
