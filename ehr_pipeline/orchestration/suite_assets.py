"""The assets and checks of any suite, made from what it declares. They are free, and find their results by content."""

from typing import Any

import dagster as dg

from ehr_pipeline.builds.build import Build
from ehr_pipeline.builds.step import Check, Step
from ehr_pipeline.orchestration.partitions import TIERS, offer_tiers
from ehr_pipeline.orchestration.pipeline import Pipeline
from ehr_pipeline.orchestration.resource import RETRIES
from ehr_pipeline.orchestration.withholding import made, shown, told, withholding
from ehr_pipeline.study import tabulation
from ehr_pipeline.study.suite import Suite, Summary

_NO_SUCH_TIER = "The suite has no such tier, so nothing was built. The partition is another suite's."


def step_spec(step: Step, description: str | None = None) -> dg.AssetSpec:
    return dg.AssetSpec(
        step.name,
        description=description or step.description,
        deps=[each.name for each in step.inputs],
        group_name=step.group,
        kinds=set(step.kinds),
        partitions_def=TIERS if step.per_tier else None,
    )


def step_asset(suite: Suite, step: Step) -> dg.AssetsDefinition:
    """The suite's last step publishes its build, or that step's last check if it has any."""
    publishes = step is suite.steps[-1] and not any(check.step is step for check in suite.checks)

    @dg.multi_asset(name=step.name, specs=[step_spec(step)], retry_policy=RETRIES)
    @withholding
    def asset(context: dg.AssetExecutionContext, pipeline: dg.ResourceParam[Pipeline]) -> dg.MaterializeResult:
        build = _build(pipeline, suite, step, context)
        if build is None:
            return made(pipeline, "none", note=_NO_SUCH_TIER)
        if step is suite.steps[0]:
            offer_tiers(context.instance, build.sizes)
        result = build.made(step)
        facts = result.facts | (build.publish().facts if publishes else {})
        return made(pipeline, result.folder.name if result.folder else build.key, **facts)

    return asset


def step_check(suite: Suite, check: Check) -> dg.AssetChecksDefinition:
    publishes = check.step is suite.steps[-1] and check is suite.checks[-1]

    @dg.asset_check(
        asset=check.step.name,
        name=check.name,
        description=check.description,
        blocking=True,
        additional_deps=[each.name for each in check.also_reads],
        partitions_def=TIERS if check.step.per_tier else None,
        retry_policy=RETRIES,
    )
    @withholding
    def asset_check(
        context: dg.AssetCheckExecutionContext, pipeline: dg.ResourceParam[Pipeline]
    ) -> dg.AssetCheckResult:
        build = _build(pipeline, suite, check.step, context)
        if build is None:
            return dg.AssetCheckResult(passed=True, description=_NO_SUCH_TIER)
        outcome = build.check(check)
        problems = outcome.problems
        if publishes and not problems:
            build.publish()
        if not problems and outcome.cypher_problems:  # a warning blocks no asset
            facts = shown(pipeline, {"problems": outcome.cypher_problems[:20]})
            return dg.AssetCheckResult(passed=False, severity=dg.AssetCheckSeverity.WARN, metadata=facts)
        if not problems:
            return dg.AssetCheckResult(passed=True)
        failure = build.failure(check, problems)
        facts = shown(pipeline, {"problems": problems[:20]})
        return dg.AssetCheckResult(passed=False, description=told(pipeline, failure), metadata=facts)

    return asset_check


def summary_asset(suite: Suite, summary: Summary) -> dg.AssetsDefinition:
    @dg.asset(
        name=summary.name,
        description=summary.description,
        deps=["scores", "verdicts"],
        group_name=suite.steps[-1].group,
        kinds={"polars"},
        check_specs=[
            dg.AssetCheckSpec(name, asset=summary.name, description=text) for name, text in summary.checks.items()
        ],
    )
    @withholding
    def asset(pipeline: dg.ResourceParam[Pipeline]) -> dg.MaterializeResult:
        cells = tabulation.results(each for each in pipeline.plan.standings() if each.suite.name == suite.name)
        checks = []
        for name, passed in summary.passed(cells).items():
            severity = dg.AssetCheckSeverity.WARN if passed is None else dg.AssetCheckSeverity.ERROR
            checks.append(dg.AssetCheckResult(check_name=name, passed=bool(passed), severity=severity))
        return dg.MaterializeResult(metadata=shown(pipeline, {"outcomes": summary.rows(cells)}), check_results=checks)

    return asset


def _build(pipeline: Pipeline, suite: Suite, step: Step, context: Any) -> Build | None:
    """All suites share the partitions of tiers, so a step can be given a tier that its suite does not have."""
    if not step.per_tier:
        return pipeline.build(suite.name)
    build = pipeline.build(suite.name, int(context.partition_key))
    return build if build.size in build.sizes else None
