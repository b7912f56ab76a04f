"""From checked suites to the report. The ledger holds the results; these assets fill it and show what it holds."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import dagster as dg
from pydantic import Field

from ehr_pipeline.orchestration import building, recorded
from ehr_pipeline.orchestration.partitions import CELLS, key_of, partition_of
from ehr_pipeline.orchestration.pipeline import Pipeline
from ehr_pipeline.orchestration.resource import RETRIES
from ehr_pipeline.orchestration.withholding import made, shown, told, withholding
from ehr_pipeline.report import choice, current, decision
from ehr_pipeline.study import tabulation
from ehr_pipeline.study.cells import Partition
from ehr_pipeline.study.lineup import Lineup
from ehr_pipeline.study.results import Tally
from ehr_pipeline.study.scoresheet import mean
from ehr_pipeline.study.standing import Standing
from ehr_pipeline.workspace.errors import EhrError, OutstandingError, UnfinishedError

PARTITION_ASSETS = ("cell_plan", "cells", "scores", "verdicts")

_BY_PARTITION: dict[str, Any] = {"partitions_def": CELLS, "retry_policy": RETRIES, "group_name": "evaluation"}
_NO_CELLS = "Dagster pairs every contestant with every tier. Nothing asks for this pair, so it has no cells."
_DECIDED = "has_an_approach_to_ship"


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
def cell_plan(context: dg.AssetExecutionContext, pipeline: dg.ResourceParam[Pipeline]) -> dg.MaterializeResult:
    """The cells' keys, and how many are done. Its version changes with anything that can change an answer."""
    partition = _planned(context, pipeline)
    if partition is None:
        return made(pipeline, "none", note=_NO_CELLS)
    standing = pipeline.plan.standing(partition)
    return made(pipeline, standing.versions["cell_plan"], **recorded.counts(standing))


@withholding
def cells(
    context: dg.AssetExecutionContext, config: CellsConfig, pipeline: dg.ResourceParam[Pipeline]
) -> dg.MaterializeResult:
    """A model's answers through one approach at one tier. Can spend money, on the planned cells that are not done."""
    partition = _planned(context, pipeline, observe=not config.reuse_only)
    if partition is None:
        return made(pipeline, "none", note=_NO_CELLS)
    plan = pipeline.plan
    before = plan.standing(partition).cells
    # A command names cells by their keys, since a question's id may be a patient's name.
    ids = {name: cell.question.id for cell in before for name in (cell.question.id, cell.key)}
    if unknown := set(config.recompute) - ids.keys():
        raise EhrError(f"{partition} has no question {min(unknown)}. `ehr questions` lists the ids.")
    again = [ids[name] for name in config.recompute]
    if not config.reuse_only:
        try:
            pipeline.evaluator.answer(partition, pipeline.requests, again)
        finally:
            context.log_event(recorded.plan_event(plan.standing(partition)))
    standing = plan.standing(partition)
    _require_done(context, pipeline, standing if config.reuse_only else plan.standing(partition, pipeline.requests))
    if kept := [cell for cell in standing.cells if cell.question.id in again and cell in before]:
        cause = _stop(pipeline, partition.model, partition.approach) or ""
        raise UnfinishedError(
            f"{len(kept)} cells of {partition} could not be recomputed, and keep their older answer. {cause}"
        )
    table = tabulation.results([standing])
    return made(
        pipeline,
        standing.versions["cells"],
        **Counter(table["status"]),
        cost_usd=recorded.dollars(Tally.of(table).cost),
        preview=table.head(8).select(question="question_id", answer="answer").to_dicts(),
    )


@withholding
def scores(context: dg.AssetExecutionContext, pipeline: dg.ResourceParam[Pipeline]) -> dg.MaterializeResult:
    """The score of every cell of the partition. A changed scorer or gold answer scores again with no call."""
    partition = _planned(context, pipeline)
    if partition is None:
        return made(pipeline, "none", note=_NO_CELLS)
    _require_done(context, pipeline, pipeline.plan.standing(partition, pipeline.requests))
    standing = pipeline.plan.standing(partition)
    table = tabulation.results([standing])
    pipeline.plan.cache_grades()
    tally = Tally.of(table)
    return made(
        pipeline,
        standing.versions["scores"],
        score=tally.score,
        scored=tally.scored,
        evidence_recall=mean(table["evidence_recall"]),
        by_category={name: Tally.of(own).score for (name,), own in table.group_by("category", maintain_order=True)},
    )


@withholding
def verdicts(
    context: dg.AssetExecutionContext, config: CellsConfig, pipeline: dg.ResourceParam[Pipeline]
) -> dg.MaterializeResult:
    """Each judge's verdict on each answer. Can spend money, on answers that a judge in the settings has not seen."""
    partition = _planned(context, pipeline, observe=not config.reuse_only)
    if partition is None:
        return made(pipeline, "none", note=_NO_CELLS)
    plan, requests = pipeline.plan, None if config.reuse_only else pipeline.requests
    asked = plan.standing(partition, requests)
    _require_done(context, pipeline, asked)
    if asked.open_cases and not config.reuse_only:
        pipeline.runner.judge(asked.open_cases)
        plan.refresh()
    if left := plan.standing(partition, requests).open_cases:
        cause = _stop(pipeline, left[0].judge) or "Materialize it again for the rest."
        raise UnfinishedError(f"{left[0].judge} has not judged {len(left)} answers of {partition}. {cause}")
    standing = plan.standing(partition)
    table = tabulation.results([standing])
    return made(
        pipeline,
        standing.versions["verdicts"],
        judges=list(standing.scope.judges),
        judge_score=Tally.of(table).judge,
        unscored=int((table["judge_status"] == "unscored").sum()),
        cost_usd=recorded.dollars(float(table["judge_cost_usd"].sum())),
    )


@dg.asset(
    deps=["scores", "verdicts"],
    group_name="report",
    kinds={"scipy", "matplotlib"},
    retry_policy=RETRIES,
    check_specs=[
        dg.AssetCheckSpec(
            _DECIDED,
            asset="report",
            description="Passes if each suite has a choice to ship. Incomplete is an error, and the others warn.",
        )
    ],
)
@withholding
def report(pipeline: dg.ResourceParam[Pipeline]) -> dg.MaterializeResult:
    """The choice, with the page, figures and tables, over every partition of the workspace."""
    plan = pipeline.plan
    with current.up_to_date(plan) as results:
        chosen, decided, version = current.choice(plan), current.decisions(plan), current.version(plan, results)
    rows = [
        {"model": model, "suite": suite} | {name: own[name] or "" for name in ("decision", "approach", "headline")}
        for model, entry in decided.items()
        for suite, own in entry["suites"].items()
    ]
    kinds, tally = {own["decision"] for own in chosen["suites"].values()}, Tally.of(results)
    said = " ".join(line.strip() for line in choice.sentences(chosen, {}))
    check = dg.AssetCheckResult(
        check_name=_DECIDED,
        passed=kinds <= {decision.SHIP},
        severity=dg.AssetCheckSeverity.ERROR if decision.INCOMPLETE in kinds else dg.AssetCheckSeverity.WARN,
        description=said,
    )
    facts = {
        "choice": chosen["headline"],
        "decision": said,
        "decisions": rows,
        "planned": tally.planned,
        "scored": tally.scored,
    }
    facts["path"] = dg.MetadataValue.path(current.page(plan))
    return dg.MaterializeResult(
        data_version=dg.DataVersion(version), metadata=shown(pipeline, facts), check_results=[check]
    )


def _planned(context: dg.AssetExecutionContext, pipeline: Pipeline, observe: bool = False) -> Partition | None:
    """The run's partition, with its suite built. None if no request names it."""
    partition = partition_of(context.partition_key)
    suite = Lineup(pipeline.settings, pipeline.suites).suite_of.get(partition.approach)
    if suite is None:
        raise EhrError(f"There is no longer an approach {partition.approach}. Put it back in ehr.toml.")
    if not pipeline.has_plan:
        building.build(pipeline, None, [suite], context.log.info)
    if partition not in pipeline.plan.partitions:
        return None
    if observe:
        pipeline.evaluator.observe([request for request in pipeline.requests if partition in request.partitions])
    return partition


def _require_done(context: dg.AssetExecutionContext, pipeline: Pipeline, standing: Standing) -> None:
    """Fail the step if any cell is not done, after showing what was spent and scored so far."""
    if not standing.unfinished:
        return
    partition = standing.partition
    facts = shown(pipeline, recorded.progress(pipeline.plan.standing(partition)))
    for asset in ("cells", "scores"):
        context.log_event(dg.AssetObservation(asset, partition=key_of(partition), metadata=facts))
    explained_states = ("stale",) if pipeline.withholds_records else ("stale", "error")  # an error may quote a prompt
    states = Counter(
        f"{cell.state} ({cell.why})" if cell.state in explained_states else cell.state for cell in standing.unfinished
    )
    counted = ", ".join(f"{count} {state}" for state, count in states.most_common(3))
    remedy = _stop(pipeline, partition.model, partition.approach) or "Materialize `cells` to answer them."
    said = f"Of the {len(standing.cells)} cells of {partition}, these are not done: {counted}. {remedy}"
    raise dg.Failure(said, metadata=facts, allow_retries=False) from UnfinishedError(said)


def _stop(pipeline: Pipeline, model: str, approach: str = "") -> str | None:
    """Why this model or approach was given up in this run, as Dagster may show it."""
    stop: OutstandingError | None = pipeline.plan.models.stopped.get(model)
    stop = stop or pipeline.runner.stopped_approaches.get(approach)
    return told(pipeline, stop) if stop else None
