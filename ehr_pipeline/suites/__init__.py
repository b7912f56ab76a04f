"""The suites, by name."""

from ehr_pipeline.suites.biomed import suite as biomed
from ehr_pipeline.suites.ehr import suite as ehr
from ehr_pipeline.suites.safety import suite as safety

SUITES = {suite.name: suite for suite in (ehr.SUITE, biomed.SUITE, safety.SUITE)}
