"""From checked suites to the report. The ledger holds the results; these assets fill it and show what it holds."""

from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import dagster as dg
from pydantic import Field

from ehr_pipeline.models.reply import total_cost
from ehr_pipeline.orchestration import recorded
from ehr_pipeline.orchestration.instance import pool_slot
from ehr_pipeline.orchestration.metadata import made
from ehr_pipeline.orchestration.partitions import CELLS, key_of, partition_of
from ehr_pipeline.orchestration.pipeline import Pipeline
from ehr_pipeline.orchestration.resource import RETRIES, explained
from ehr_pipeline.orchestration.withholding import withholding
from ehr_pipeline.report import current
from ehr_pipeline.study import tabulation
from ehr_pipeline.study.scores import mean
from ehr_pipeline.study.standing import Standing
from ehr_pipeline.workspace.errors import EhrError, OutstandingError

PARTITION_ASSETS = ("cell_plan", "cells", "scores", "verdicts")

_BY_PARTITION: dict[str, Any] = {"partitions_def": CELLS, "retry_policy": RETRIES, "group_name": "evaluation"}
_NO_CELLS = "Dagster pairs every contestant with every tier. This approach has no such tier, so there are no cells."


class CellsConfig(dg.Config):
    recompute: list[str] = Field(default=[], description="Question ids to answer again. Earlier attempts are kept.")
    reuse_only: bool = Field(default=False, description="Call no model: only record what the ledger already holds.")


def assets(last_steps: Sequence[str]) -> list[dg.AssetsDefinition]:
    """The assets of every partition, and the report. They follow the last step of each chosen suite."""
    return [
        dg.asset(deps=last_steps, kinds={"python"}, **_BY_PARTITION)(cell_plan),
        dg.asset(deps=["cell_plan"], kinds={"litellm", "mcp"}, **_BY_PARTITION)(cells),
        dg.asset(deps=["cells", "cell_plan", *last_steps], kinds={"polars"}, **_BY_PARTITION)(scores),
        dg.asset(deps=["cells", "cell_plan", *last_steps], kinds={"litellm"}, **_BY_PARTITION)(verdicts),
        report,
    ]


@withholding
@explained()
def cell_plan(context: dg.AssetExecutionContext, pipeline: dg.ResourceParam[Pipeline]) -> dg.MaterializeResult:
    """The cells' keys, and how many are done. Its version changes with anything that can change an answer."""
    standing = _standing(context, pipeline)
    if standing is None:
        return made("none", note=_NO_CELLS)
    return made(standing.versions["cell_plan"], **recorded.counts(standing))


@withholding
@explained()
def cells(
    context: dg.AssetExecutionContext, config: CellsConfig, pipeline: dg.ResourceParam[Pipeline]
) -> dg.MaterializeResult:
    """A model's answers through one approach at one tier. Can spend money, on the cells that are not done."""
    standing = _standing(context, pipeline, look=not config.reuse_only)
    if standing is None:
        return made("none", note=_NO_CELLS)
    partition, not_recomputed = standing.partition, []
    if unknown := set(config.recompute) - {cell.question.id for cell in standing.cells}:
        raise EhrError(f"{partition} has no question {min(unknown)}. `ehr questions` lists the ids.")
    if not config.reuse_only:
        pipeline.plan.remember(partition)
        try:
            with _provider_slot(context, pipeline, partition.model):
                pipeline.runner.answer(pipeline.plan.asked(partition), config.recompute)
        finally:
            standing = pipeline.plan.standing(partition)
            context.log_event(recorded.plan_event(standing))
        not_recomputed = pipeline.runner.due(standing, config.recompute)
    _require_done(context, pipeline, standing)
    if not_recomputed:
        cause = pipeline.plan.models.stopped.get(partition.model) or next(iter(pipeline.runner.progress.errors), "")
        raise OutstandingError(
            f"{len(not_recomputed)} cells of {partition} could not be recomputed, and keep their older answer. {cause}"
        )
    table = tabulation.results([standing])
    return made(
        standing.versions["cells"],
        **Counter(table["status"]),
        cost_usd=recorded.dollars(total_cost(table["cost_usd"])),
        preview=table.head(8).select(question="question_id", answer="answer").to_dicts(),
    )


@withholding
@explained()
def scores(context: dg.AssetExecutionContext, pipeline: dg.ResourceParam[Pipeline]) -> dg.MaterializeResult:
    """The score of every cell of the partition. A changed scorer or gold answer scores again with no call."""
    standing = _standing(context, pipeline)
    if standing is None:
        return made("none", note=_NO_CELLS)
    _require_done(context, pipeline, standing)
    table = tabulation.results([standing])
    return made(
        standing.versions["scores"],
        score=mean(table["score"]),
        scored=table["score"].count(),
        evidence_recall=mean(table["evidence_recall"]),
        by_category={name: mean(own["score"]) for (name,), own in table.group_by("category", maintain_order=True)},
    )


@withholding
@explained()
def verdicts(
    context: dg.AssetExecutionContext, config: CellsConfig, pipeline: dg.ResourceParam[Pipeline]
) -> dg.MaterializeResult:
    """Each judge's verdict on each answer. Can spend money, on answers that a judge in the settings has not seen."""
    standing = _standing(context, pipeline, look=not config.reuse_only)
    if standing is None:
        return made("none", note=_NO_CELLS)
    _require_done(context, pipeline, standing)
    if standing.open_cases and not config.reuse_only:
        pipeline.runner.judge(pipeline.plan.asked(standing.partition).open_cases)
        standing = pipeline.plan.standing(standing.partition)
    if left := standing.open_cases:
        cause = pipeline.plan.models.stopped.get(left[0].judge, "Materialize it again for the rest.")
        raise OutstandingError(f"{left[0].judge} has not judged {len(left)} answers of {standing.partition}. {cause}")
    table = tabulation.results([standing])
    return made(
        standing.versions["verdicts"],
        judges=list(standing.scope.judges),
        judge_score=mean(table["judge"]),
        unscored=int((table["judge_status"] == "unscored").sum()),
        cost_usd=recorded.dollars(float(table["judge_cost_usd"].sum())),
    )


@dg.asset(deps=["scores", "verdicts"], group_name="report", kinds={"scipy", "matplotlib"}, retry_policy=RETRIES)
@withholding
@explained()
def report(pipeline: dg.ResourceParam[Pipeline]) -> dg.MaterializeResult:
    """The page, figures and tables, over every partition of the workspace."""
    plan = pipeline.plan
    with current.up_to_date(plan) as results:
        path = dg.MetadataValue.path(current.page(plan))
        return made(current.version(plan, results), path=path, planned=len(results), scored=results["score"].count())


def _standing(context: dg.AssetExecutionContext, pipeline: Pipeline, look: bool = False) -> Standing | None:
    """How the run's partition stands, or None if its approach has no such tier."""
    partition, plan = partition_of(context.partition_key), pipeline.plan
    if partition.approach not in plan.choice.suite_of:
        raise EhrError(f"There is no longer an approach {partition.approach}. Put it back in ehr.toml.")
    suite = plan.choice.suite_of[partition.approach]
    if partition.tier not in plan.built_tiers(partition.approach):
        if plan.built_tiers(partition.approach) and partition.tier not in pipeline.build(suite.name).sizes:
            return None
        raise EhrError(f"The {suite.name} suite is not built at tier {partition.tier}. Materialize its assets first.")
    if look:
        pipeline.look_at([partition])
    return plan.standing(partition)


def _require_done(context: dg.AssetExecutionContext, pipeline: Pipeline, standing: Standing) -> None:
    """Fail the step if any cell is not done, after showing what was spent and scored so far."""
    if not standing.unfinished:
        return
    partition, facts = standing.partition, recorded.progress(standing)
    for asset in ("cells", "scores"):
        context.log_event(dg.AssetObservation(asset, partition=key_of(partition), metadata=facts))
    states = Counter(f"{cell.state} ({cell.why})" if cell.why else cell.state for cell in standing.unfinished)
    told = ", ".join(f"{count} {state}" for state, count in states.most_common(3))
    stop = pipeline.plan.models.stopped.get(partition.model) or pipeline.runner.stopped_approaches.get(
        partition.approach
    )
    remedy = stop or "Materialize `cells` to answer them."
    error = OutstandingError(f"Of the {len(standing.cells)} cells of {partition}, these are not done: {told}. {remedy}")
    raise dg.Failure(str(error), metadata=facts, allow_retries=False) from error


def _provider_slot(context: dg.AssetExecutionContext, pipeline: Pipeline, model: str) -> AbstractContextManager[None]:
    """Runs that Dagster launches share a pool for each provider. A command's runs share its `concurrency` instead."""
    if pipeline.by_command:
        return nullcontext()
    models = pipeline.plan.models
    provider = "agent" if model in models.agents else "controls"
    if models.is_model(model):
        provider = models.identity(model).provider
    return pool_slot(context.instance, context.run.run_id, provider, pipeline.settings.provider(provider).runs)
