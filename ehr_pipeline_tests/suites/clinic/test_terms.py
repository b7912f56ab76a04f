import pytest

from ehr_pipeline.suites.clinic.terms import TERMS


@pytest.mark.parametrize(
    ("term", "description"),
    [
        ("stroke or TIA", "Iatrogenic cerebrovascular infarction or hemorrhage"),
        ("heart failure", "Other primary cardiomyopathies"),
    ],
)
def test_what_clinicians_could_count_either_way_is_in_doubt(term, description):
    assert TERMS[term].may_be(description) and not TERMS[term].is_surely(description)
