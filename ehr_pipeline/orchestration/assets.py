"""Every asset and check, for the suites that the settings make available."""

import warnings
from collections.abc import Callable, Mapping, Sequence

import dagster as dg

from ehr_pipeline.builds.build import Build
from ehr_pipeline.orchestration import cell_assets, document_assets
from ehr_pipeline.orchestration.suite_assets import step_asset, step_check, step_spec, summary_asset
from ehr_pipeline.study.suite import Suite

Assets = list[dg.AssetsDefinition | dg.AssetSpec]


def every_asset(suites: Mapping[str, Suite], chosen: Sequence[Suite], build_of: Callable[[str], Build]) -> Assets:
    """Cells wait only for the chosen suites. One that is neither chosen nor has its inputs cannot be materialized."""
    found: Assets = []
    declared: set[str] = set()
    for suite in suites.values():
        steps = [step for step in suite.steps if step.name not in declared]  # suites can share a step
        declared.update(step.name for step in steps)
        if suite in chosen or suite.has_inputs(build_of(suite.name)):
            found += [step_asset(suite, step) for step in steps]
            with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):  # of checks with partitions
                found += [step_check(suite, check) for check in suite.checks if check.step in steps]
        else:
            remedy = f"To build it, add {suite.name} to `suites` in ehr.toml and reload the definitions."
            found += [step_spec(step, f"{step.description} {remedy}") for step in steps]
        if suite.summary:
            found.append(summary_asset(suite, suite.summary))
    return [*found, *document_assets.ASSETS, *cell_assets.assets([suite.steps[-1].name for suite in chosen])]
