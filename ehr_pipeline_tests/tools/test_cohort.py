import pytest

from ehr_pipeline_tests.tools.conftest import column


@pytest.mark.parametrize(
    ("criteria", "ids"),
    [
        ({}, ["p-ada", "p-ben", "p-cruz", "p-dov"]),
        ({"conditions": ["diabetes"]}, ["p-ada", "p-ben"]),
        ({"conditions": ["diabetes", "hypertension"]}, ["p-ada"]),
        ({"conditions": ["prediabetes"], "medications": ["lisinopril"]}, ["p-cruz"]),
        ({"medications": ["naproxen"]}, ["p-ada"]),
        ({"age_min": 64, "age_max": 72}, ["p-ada", "p-ben"]),
        ({"age_min": 73}, []),
        ({"gender": "male", "age_max": 30}, ["p-dov"]),
        ({"conditions": ["scurvy"]}, []),
    ],
)
def test_a_cohort_is_everyone_who_ever_met_all_the_criteria(call, criteria, ids):
    assert column(call("find_cohort", **criteria)["patients"], "id") == ids
    assert call("count_cohort", **criteria)["cohort_size"] == len(ids)


def test_a_count_says_what_it_matched_and_how_often_the_cohort_visits(call):
    found = call("count_cohort", conditions=["diabetes"])
    assert (found["living"], found["visits_total"], found["visits_mean"]) == (1, 6, 3)
    [matched] = found["matched"]
    assert (column(matched["concepts"], "code"), column(matched["near"], "code")) == (["44054006"], ["127013003"])


def test_a_cut_cohort_keeps_its_size(call_with_one_row):
    found = call_with_one_row("find_cohort")
    assert (len(found["patients"]), found["totals"], found["truncated"]) == (1, {"patients": 4}, True)


def test_conditions_are_ranked_by_patients(call):
    top = call("rank_conditions_in_cohort", gender="F", limit=2)
    assert [(row["code"], row["patients"]) for row in top["conditions"]] == [("59621000", 2), ("44054006", 1)]
    assert top["findings_left_out"] == 2
    assert call("rank_conditions_in_cohort", gender="F", include_findings=True)["totals"]["conditions"] == 6


@pytest.mark.parametrize(
    ("aggregation", "value"), [("avg", 7.8), ("min", 6.6), ("max", 9), ("sum", 15.6), ("count", 2), ("median", 7.8)]
)
def test_each_patient_gives_one_latest_value(call, aggregation, value):
    found = call("aggregate_observation_for_cohort", condition="diabetes", observation="HbA1c", aggregation=aggregation)
    assert (found["value"], found["units"], len(found["record_ids"])) == (value, {"%": 2}, 2)


def test_an_observation_without_numbers_has_no_average(call):
    found = call("aggregate_observation_for_cohort", observation="smoking status")
    assert (found["value"], found["patients_with_value"], found["cohort_size"]) == (None, 0, 4)


def test_a_value_on_the_threshold_is_neither_above_nor_below(call):
    found = call("cohort_observation_distribution", observation_code="4548-4", thresholds=[8, 6.6])
    assert [(row["below"], row["at_or_above"], row["above"]) for row in found["thresholds"]] == [(1, 2, 1), (2, 1, 1)]
    assert column(found["buckets"], "patients") == [1, 1, 1]


def test_treatments_for_a_condition_are_told_apart_from_its_patients_other_drugs(call):
    found = call("list_treatments_for_condition", condition="diabetes")
    assert [(row["code"], row["patients"], row["records"]) for row in found["medications"]] == [("860975", 1, 2)]
    assert set(column(found["cohort_medications"], "code")) == {"860975", "314076", "849574", "855332"}
    assert column(call("list_treatments_for_condition", condition="sprain")["procedures"], "code") == ["19490002"]
