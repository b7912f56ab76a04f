"""The suites, by name."""

from ehr_pipeline.evaluation.suites import biomed, ehr

SUITES = {suite.name: suite for suite in (ehr.SUITE, biomed.SUITE)}
