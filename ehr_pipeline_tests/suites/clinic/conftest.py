"""The layer and the bank of the shipped sample, made once and without any store."""

import pytest

from ehr_pipeline.builds.build import Build
from ehr_pipeline.builds.cohort import Cohort
from ehr_pipeline.questions.bank import read_bank
from ehr_pipeline.suites.clinic import steps
from ehr_pipeline.suites.clinic.suite import suite, with_stems
from ehr_pipeline.workspace.settings import Settings


def build_of(home, **given):
    """The suite's build at its largest tier."""
    settings = Settings(home=home, **given)
    cohort = Cohort(settings)
    return Build(suite(settings), cohort, cohort.sizes[-1])


@pytest.fixture(scope="session")
def sample_build(tiny_workspace):
    return build_of(tiny_workspace.home)


@pytest.fixture(scope="session")
def bank(sample_build):
    return with_stems(read_bank(sample_build.folder(steps.clinic_questions)))


@pytest.fixture(scope="session")
def asked(bank):
    return [question for question in bank.questions if not question.on_request]
