"""Materializing the assets in this process, as the API, the backfill job and the free sensor do."""

import signal
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import dagster as dg

from ehr_pipeline.builds.build import Build
from ehr_pipeline.builds.step import Step
from ehr_pipeline.orchestration.assets import every_asset
from ehr_pipeline.orchestration.cell_assets import PARTITION_ASSETS
from ehr_pipeline.orchestration.instance import PROCESS_TAG
from ehr_pipeline.orchestration.partitions import key_of, offer, offer_tiers
from ehr_pipeline.orchestration.pipeline import Pipeline
from ehr_pipeline.orchestration.recorded import Recorded
from ehr_pipeline.orchestration.withholding import WithheldFailure
from ehr_pipeline.study.cells import Partition
from ehr_pipeline.study.standing import Standing
from ehr_pipeline.workspace import processes
from ehr_pipeline.workspace.errors import EhrError, causes

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}

evaluate = dg.define_asset_job(
    "evaluate",
    PARTITION_ASSETS,
    description="Answers, scores and judges one model × approach × tier. Pays for each of its cells and verdicts that "
    "is not done, up to the budget.",
)


class Launcher:
    """Each method is one Dagster run or several. A failure is raised as the error that caused it."""

    def __init__(self, instance: dg.DagsterInstance, pipeline: Pipeline, tags: dict[str, str] | None = None) -> None:
        self.instance, self._pipeline = instance, pipeline
        self._tags = {PROCESS_TAG: processes.own_name()} | (tags or {})

    def shared_steps(self, build: Build) -> None:
        """Run the steps that all of a suite's tiers share, with their checks."""
        self._steps([step for step in build.recipe.steps if not step.per_tier])

    def tier_steps(self, build: Build) -> None:
        """Run the steps of one tier, with their checks."""
        offer_tiers(self.instance, build.sizes)
        self._steps([step for step in build.recipe.steps if step.per_tier], str(build.size))

    def partition(self, partition: Partition, recompute: Sequence[str] = (), reuse_only: bool = False) -> None:
        """Run the `evaluate` job."""
        ops = {
            "cells": {"config": {"recompute": list(recompute), "reuse_only": reuse_only}},
            "verdicts": {"config": {"reuse_only": reuse_only}},
        }
        self._execute(self._evaluate, key_of(partition), ops)

    def shown_wrongly(self, standings: list[Standing]) -> list[Standing]:
        """Offer the planned partitions, and give those of these that Dagster shows otherwise than the ledger."""
        plan = self._pipeline.plan
        offer(self.instance, plan.partitions)
        recorded = Recorded(self.instance, standings)
        return [each for each in standings if not recorded.agrees(plan.standing(each.partition))]

    def materialize(self, names: Iterable[str], key: str | None = None, ops: dict[str, Any] | None = None) -> None:
        self._execute(self._job(dg.define_asset_job("materialize", dg.AssetSelection.assets(*names))), key, ops)

    def _steps(self, steps: list[Step], key: str | None = None) -> None:
        if steps:
            self.materialize([step.name for step in steps], key)

    @cached_property
    def _assets(self) -> Any:
        return every_asset(self._pipeline.settings, self._pipeline.suites)

    @cached_property
    def _evaluate(self) -> dg.JobDefinition:
        return self._job(evaluate)

    def _job(self, job: Any) -> dg.JobDefinition:
        return dg.Definitions(self._assets, jobs=[job], resources={"pipeline": self._pipeline}).resolve_job_def(
            job.name
        )

    def _execute(self, job: dg.JobDefinition, key: str | None, ops: dict[str, Any] | None) -> None:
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
            cause = self._pipeline.failed_check or _own_error(error)
        else:
            return
        raise cause  # outside the handler, which would replace the errors that led to it with Dagster's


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
