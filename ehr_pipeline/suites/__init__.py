"""The suites. A folder holds all that is one suite's own: its steps, questions, approaches and scorer."""

from ehr_pipeline.runs.suite import Suite
from ehr_pipeline.settings import Settings
from ehr_pipeline.suites.biomed import suite as biomed
from ehr_pipeline.suites.ehr import suite as ehr
from ehr_pipeline.suites.safety import suite as safety

_registered: dict[str, Suite] = {}


def register(suite: Suite) -> None:
    """Add a suite from outside this package, for the rest of this process."""
    _registered[suite.name] = suite


def available(settings: Settings) -> dict[str, Suite]:
    """Every suite that these settings can choose, by name."""
    patients = ehr.suite(settings)
    return {suite.name: suite for suite in (patients, biomed.SUITE, safety.suite(patients))} | _registered
