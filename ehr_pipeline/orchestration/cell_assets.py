"""From checked tiers to the report. The ledger holds the results; these assets fill it and show what it holds."""

from collections import Counter
from contextlib import nullcontext
from typing import Any

import dagster as dg
from pydantic import Field

from ehr_pipeline.approaches.controls import is_control
from ehr_pipeline.content import digest
from ehr_pipeline.errors import EhrError, OutstandingError
from ehr_pipeline.models.reply import total_cost
from ehr_pipeline.orchestration.assistant_assets import safety_cases
from ehr_pipeline.orchestration.biomed_assets import biomed_questions
from ehr_pipeline.orchestration.build_assets import checked_tier, made, preview
from ehr_pipeline.orchestration.harness import RETRIES, Harness, explained
from ehr_pipeline.orchestration.instance import pool_slot
from ehr_pipeline.orchestration.partitions import CELLS, partition_of
from ehr_pipeline.report import current
from ehr_pipeline.report.study import mean
from ehr_pipeline.runs import tabulation
from ehr_pipeline.runs import verdicts as judging
from ehr_pipeline.runs.cells import STATES, Cell, Partition
from ehr_pipeline.runs.plan import Bench
from ehr_pipeline.scoring import grading

_BY_PARTITION: dict[str, Any] = {"partitions_def": CELLS, "retry_policy": RETRIES, "group_name": "evaluation"}


class CellsConfig(dg.Config):
    recompute: list[str] = Field(default=[], description="Question ids to answer again. Earlier attempts are kept.")
    reuse_only: bool = Field(default=False, description="Call no model: only record what the ledger already holds.")


def plan_version(found: list[Cell]) -> str:
    return digest([cell.key for cell in found])


def versions(bench: Bench, partition: Partition, found: list[Cell]) -> dict[str, str]:
    """The data version that each of these assets has, or would get now."""
    answered = digest([(cell.key, cell.attempt and cell.attempt.id) for cell in found])
    return {
        "cell_plan": plan_version(found),
        "cells": answered,
        "scores": digest(answered, [grading.basis(cell.question) for cell in found]),
        "verdicts": digest(answered, [case.key for case in judging.cases(bench, partition, found)]),
    }


def plan_metadata(found: list[Cell]) -> dict[str, Any]:
    states = Counter(cell.state for cell in found)
    reasons = Counter(cell.why for cell in found if cell.state in ("stale", "error"))
    return {state: states[state] for state in STATES} | {"why": dict(reasons.most_common(10))}


def _partition(context: dg.AssetExecutionContext, harness: Harness) -> tuple[Partition, list[Cell]]:
    """Dagster offers every pairing of its two dimensions. One that makes no sense has no cells."""
    partition, bench = partition_of(context.partition_key), harness.bench
    if partition.approach not in bench.choice.suite_of:
        raise EhrError(f"There is no longer an approach {partition.approach}. Put its server back in ehr.toml.")
    suite = bench.suite(partition.approach)
    if not (tiers := suite.tiers(bench.settings, bench.builds)) or partition.tier not in bench.builds.tiers:
        raise EhrError(f"The {suite.name} suite is not built at tier {partition.tier}. Materialize its assets first.")
    if partition.tier not in tiers:
        return partition, []
    harness.runner.roster.look([partition])
    return partition, bench.cells(partition)


@dg.asset(deps=[checked_tier, biomed_questions, safety_cases], kinds={"python"}, **_BY_PARTITION)
def cell_plan(context: dg.AssetExecutionContext, harness: dg.ResourceParam[Harness]) -> dg.MaterializeResult:
    """The keys of the partition's cells. Its version changes with anything that can change an answer."""
    with explained():
        _, found = _partition(context, harness)
    return made(plan_version(found), **plan_metadata(found))


@dg.asset(deps=[cell_plan], kinds={"litellm", "mcp"}, **_BY_PARTITION)
def cells(
    context: dg.AssetExecutionContext, config: CellsConfig, harness: dg.ResourceParam[Harness]
) -> dg.MaterializeResult:
    """A model's answers through one approach at one tier. Only cells that are not done are paid for."""
    with explained():
        partition, found = _partition(context, harness)
        bench, model = harness.bench, partition.model
        unknown = set(config.recompute) - {cell.question.id for cell in found}
        if unknown:
            raise EhrError(f"{partition} has no question {min(unknown)}. `ehr questions` lists the ids.")
        if found and not config.reuse_only:
            bench.remember(partition)
            provider = "controls" if is_control(model) else bench.identity(model).provider
            slot = pool_slot(context.instance, context.run.run_id, provider, bench.settings.provider(provider).runs)
            with nullcontext() if harness.by_command else slot:  # a command has started all its partitions already
                harness.runner.answer(partition, config.recompute).result()
            found = bench.cells(partition)
        if left := [cell for cell in found if cell.state != "done"]:
            cause = harness.runner.roster.stopped.get(model) or next(filter(None, (cell.why for cell in left)), "")
            raise OutstandingError(f"{len(left)} of the {len(found)} cells of {partition} are not done. {cause}")
    attempts = [cell.attempt for cell in found if cell.attempt]
    cost = total_cost(each.cost_usd for each in attempts)
    return made(
        versions(bench, partition, found)["cells"],
        **Counter(each.status for each in attempts),
        cost_usd="unknown" if cost is None else cost,
        preview=preview([{"question": each.question_id, "answer": each.answer} for each in attempts[:8]]),
    )


@dg.asset(deps=[cells, checked_tier], kinds={"polars"}, **_BY_PARTITION)
def scores(context: dg.AssetExecutionContext, harness: dg.ResourceParam[Harness]) -> dg.MaterializeResult:
    """Typed scores of 0, 0.5 or 1. A changed scorer or gold answer scores again with no call."""
    with explained():
        partition, found = _partition(context, harness)
        table = tabulation.frame(tabulation.rows(harness.bench, partition, found, set()))
    by_category = {name: mean(own["score"]) for (name,), own in table.group_by("category", maintain_order=True)}
    return made(
        versions(harness.bench, partition, found)["scores"],
        score=mean(table["score"]),
        scored=table["score"].count(),
        evidence_recall=mean(table["evidence_recall"]),
        by_category=by_category,
    )


@dg.asset(deps=[cells, checked_tier], kinds={"litellm"}, **_BY_PARTITION)
def verdicts(
    context: dg.AssetExecutionContext, config: CellsConfig, harness: dg.ResourceParam[Harness]
) -> dg.MaterializeResult:
    """Each judge's verdict on each answer. With no judge in the settings, there is nothing to do."""
    with explained():
        partition, found = _partition(context, harness)
        bench = harness.bench
        if found and not config.reuse_only:
            for started in harness.runner.judge(partition):
                started.result()
        if left := judging.open_cases(bench, partition, found):
            cause = harness.runner.roster.stopped.get(left[0].judge, "Its requests ended in errors.")
            raise OutstandingError(f"{left[0].judge} has not judged {len(left)} answers of {partition}. {cause}")
        table = tabulation.frame(tabulation.rows(bench, partition, found, set()))
    return made(
        versions(bench, partition, found)["verdicts"],
        judges=list(bench.scope(partition).judges),
        judge_score=mean(table["judge"]),
        unscored=int((table["judge_status"] == "unscored").sum()),
        cost_usd=float(table["judge_cost_usd"].sum()),
    )


@dg.asset(deps=[scores, verdicts], group_name="report", kinds={"scipy", "matplotlib"}, retry_policy=RETRIES)
def report(harness: dg.ResourceParam[Harness]) -> dg.MaterializeResult:
    """The page, figures and tables, over every partition of the workspace."""
    with explained():
        results = tabulation.results(harness.bench)
        path = current.write(harness.bench, results)
    counts = {"planned": len(results), "scored": results["score"].count()}
    return made(current.version(harness.bench, results), path=dg.MetadataValue.path(path), **counts)


PARTITION_ASSETS = [cell_plan, cells, scores, verdicts]
