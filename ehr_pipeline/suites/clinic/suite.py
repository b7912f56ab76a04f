"""The clinic suite: the ehr suite's approaches, each under its own name, told the conventions of its questions."""

from dataclasses import replace
from typing import TYPE_CHECKING

from ehr_pipeline.study.suite import Suite
from ehr_pipeline.suites.clinic import steps
from ehr_pipeline.suites.clinic.conventions import CONVENTIONS
from ehr_pipeline.suites.ehr.suite import PatientSuite
from ehr_pipeline.workspace.settings import Settings

if TYPE_CHECKING:
    from ehr_pipeline.study.scoresheet import ReportTable, Scoresheet

NAME = "clinic"
_CLINIC = PatientSuite(NAME, steps.SOLUTIONS, f"{NAME}-", CONVENTIONS)


def suite(settings: Settings) -> Suite:
    """The clinic suite. Unless an approach is named, it runs them all, and not only the ehr suite's default five."""
    approaches = [
        replace(
            each, is_default=True, deployed_as=each.name if each.listing else each.name.removeprefix(_CLINIC.prefix)
        )
        for each in _CLINIC.traits(settings)
    ]
    return Suite(
        name=NAME,
        steps=steps.STEPS,
        checks=steps.CHECKS,
        tiers=lambda build: build.cohort.sizes,
        has_inputs=lambda build: bool(build.published),  # so that Dagster builds it only once it has been chosen
        discard=steps.STORES.discard,
        approaches=approaches,
        open=_CLINIC.open,
        notes=_CLINIC.notes,
        columns={
            "obstacles": lambda question: "; ".join(question.obstacles) or None,
            "planted": lambda question: question.parameters.get("planted"),
        },
        sections=_sections,
    )


def _sections(sheet: "Scoresheet") -> dict[str, list["ReportTable"]]:
    from ehr_pipeline.suites.clinic import sections  # SciPy is slow to import, and only a report needs it

    return sections.sections(sheet)
