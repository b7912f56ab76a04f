"""The suite's templates. Those of one chief obstacle share a file, apart from the questions about whole clinics."""

from ehr_pipeline.suites.clinic.templates import (
    absence,
    clinic_burden,
    clinic_counts,
    clinic_measures,
    clinic_usage,
    finding,
    notes,
    steps,
    time,
    untidy,
    words,
)

_FILES = (
    finding,
    words,
    time,
    absence,
    steps,
    untidy,
    notes,
    clinic_counts,
    clinic_measures,
    clinic_usage,
    clinic_burden,
)
TEMPLATES = {template.name: template for file in _FILES for template in file.TEMPLATES}
