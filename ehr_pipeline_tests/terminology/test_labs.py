"""Lab tests' names, units and ranges."""

import pytest

from ehr_pipeline.terminology import labs
from ehr_pipeline.terminology.words import key


def test_a_name_is_one_tests_and_a_range_has_a_unit():
    names = [name for test in labs.every() for name in set(map(key, test.names))]
    assert len(names) == len(set(names))
    assert all(test.unit for test in labs.every() if test.usual)


@pytest.mark.parametrize(
    ("code", "name", "unit", "usual"),
    [
        ("2951-2", "Natrium", "mmol/L", (135, 145)),
        ("1", "Sodium, Whole Blood", "mEq/L", (135, 145)),
        ("1", "Platelet Count (Blood)", "K/uL", (150, 450)),
        ("1", "Hemoglobin A1c", "%", (0, 5.6)),
        ("1", "Calcium", "mEq/L", None),
        ("1", "Glucose, Pleural", "mg/dL", None),
        ("1", "Bilirubin, Direct", "mg/dL", None),
        ("1", "Mean corpuscular hemoglobin concentration", "g/dL", None),
        ("1", "", "", None),
    ],
)
def test_a_range_goes_by_code_or_name_and_holds_in_any_spelling_of_its_unit(code, name, unit, usual):
    assert labs.usual_range(code, name, unit) == usual


def test_a_sentence_names_one_substance_or_none():
    assert labs.substance_in("What was her LDL, or cholesterol, in mg/dL?").grams_per_mole == 386.65
    assert labs.substance_in("Was his sodium or his potassium higher?") is None
