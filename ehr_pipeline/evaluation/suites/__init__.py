"""The suites, by name."""

from ehr_pipeline.evaluation.suites import biomed, ehr, safety

SUITES = {suite.name: suite for suite in (ehr.SUITE, biomed.SUITE, safety.SUITE)}
