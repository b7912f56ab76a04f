"""All that the report says of one suite."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ehr_pipeline.report import certainty, descriptive, failures, ranking
from ehr_pipeline.report.choice import Choice, choose
from ehr_pipeline.report.decision import Decision, decide_models
from ehr_pipeline.study.scoresheet import ReportTable, Scoresheet
from ehr_pipeline.study.suite import Suite


@dataclass(frozen=True)
class Analysis:
    """One suite's cells, its choice, the decision for each model, and its tables under their sections' titles."""

    models: Scoresheet
    controls: Scoresheet
    choice: Choice | None
    decisions: dict[str, Decision]
    sections: dict[str, list[ReportTable]]

    @property
    def tables(self) -> dict[str, ReportTable]:
        return {table.name: table for tables in self.sections.values() for table in tables}


def analyse(sheet: Scoresheet, manifest: dict[str, Any], margin: float, suite: Suite | None = None) -> Analysis:
    """Choose among a suite's contestants, decide for each model, and compute every table that its cells allow."""
    models, controls = sheet.split()
    choice, decisions = choose(models, manifest, suite), decide_models(models, manifest, margin, suite)
    sections = {"Accounting": [certainty.accounting(sheet)]}
    if len(models.scored):
        sections["Accounting"] += [certainty.missing_bounds(models), certainty.missing_as_zero(models)]
        sections["How sure"] = [
            ranking.table({model: decision.standings for model, decision in decisions.items()}),
            certainty.differences(models),
            certainty.categories(models),
            certainty.non_inferiority(models, margin),
            certainty.noise(models),
        ]
        sections["Why cells fall short"] = [
            *failures.suite_specific(models),
            failures.causes(models),
            failures.reliability(models),
            failures.evidence(models, manifest),
            failures.protocol(models),
        ]
        sections["The published analysis"] = _published(models)
    if len(controls.scored):
        own = (descriptive.means(controls), descriptive.by_category(controls), failures.evidence(controls, manifest))
        sections["Controls, which are not models"] = [
            replace(table, name=f"controls_{table.name.lstrip('0123456789_')}")
            for table in (*own, failures.reliability(controls), *failures.suite_specific(controls))
        ]
    if suite:
        sections |= suite.sections(sheet)
    sections["Guessing"] = [certainty.chance_by_category(sheet)]
    return Analysis(models, controls, choice, decisions, sections)


def _published(models: Scoresheet) -> list[ReportTable]:
    """The tables of the published analysis. Its tests' libraries take a second to import, and controls need none."""
    from ehr_pipeline.report import classical

    makers = (
        descriptive.means,
        descriptive.best_per_model,
        descriptive.by_category,
        descriptive.best_per_category,
        descriptive.tools_minus_context,
        classical.friedman,
        partial(classical.friedman, across="model"),
        classical.wilcoxon,
        classical.cochran,
        classical.mcnemar_pairs,
        classical.win_rates,
        classical.scaling,
        descriptive.latency,
        descriptive.cost,
        descriptive.flag_rates,
        classical.agreement_with_scorer,
        classical.agreement_with_overlap,
    )
    return [make(models) for make in makers]
