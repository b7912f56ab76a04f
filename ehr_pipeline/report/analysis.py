"""All that the report says of one suite."""

from dataclasses import dataclass, replace

from ehr_pipeline.report import certainty, classical, descriptive, failures
from ehr_pipeline.report.advice import Advice, advise
from ehr_pipeline.report.study import ReportTable, Row, Study

_PUBLISHED = (
    descriptive.means,
    descriptive.best_per_model,
    descriptive.by_category,
    descriptive.best_per_category,
    descriptive.tools_minus_context,
    classical.friedman,
    classical.friedman_across_models,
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


@dataclass(frozen=True)
class Analysis:
    models: Study
    controls: Study
    advice: list[Advice]
    sections: dict[str, list[ReportTable]]

    @property
    def tables(self) -> dict[str, ReportTable]:
        return {table.name: table for tables in self.sections.values() for table in tables}


def analyse(study: Study, ceilings: list[Row], margin: float) -> Analysis:
    models, controls = study.split()
    sections, advice = {"Accounting": [certainty.accounting(study)]}, []
    if len(models.scored):
        differences, size = certainty.differences(models), certainty.non_inferiority(models, margin)
        missing = certainty.missing_as_zero(models)
        advice = advise(models, differences, missing, size)
        sections["Accounting"].append(missing)
        sections["How sure"] = [differences, size, certainty.noise(models)]
        sections["Why cells fall short"] = [
            *failures.particular(models),
            failures.causes(models),
            failures.reliability(models),
            failures.evidence(models, ceilings),
            failures.protocol(models),
        ]
        sections["The published analysis"] = [make(models) for make in _PUBLISHED]
    if len(controls.scored):
        own = (descriptive.means(controls), descriptive.by_category(controls), failures.evidence(controls, ceilings))
        sections["Controls, which are not models"] = [
            replace(table, name=f"controls_{table.name.lstrip('0123456789_')}")
            for table in (*own, *failures.particular(controls))
        ]
    return Analysis(models, controls, advice, sections)
