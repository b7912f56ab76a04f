import pytest

from ehr_pipeline.tools.catalog import TOOLBOXES
from ehr_pipeline.workspace.errors import RefusalError
from ehr_pipeline_tests.tools.conftest import column

PATIENT_TOOLS = [tool for tool in TOOLBOXES["graph"].tools.values() if "patient_id" in tool.schema["properties"]]


@pytest.mark.parametrize(
    ("query", "ids"),
    [
        ("Ada101 Stone202's", ["p-ada"]),
        ("stone, ada", ["p-ada"]),
        ("maria jose cruz606", ["p-cruz"]),
        ("O’Hara404", ["p-ben"]),
        ("p-dov", ["p-dov"]),
        ("?", []),
    ],
)
def test_a_patient_is_found_however_the_name_is_typed(call, query, ids):
    assert column(call("search_patients", query=query)["patients"], "id") == ids


def test_a_stranger_with_a_patients_surname_is_not_found(call):
    found = call("search_patients", query="Eve909 Stone202")
    assert (found["patients"], found["near"]) == ([], ["Ada101 Stone202"])


@pytest.mark.parametrize("tool", PATIENT_TOOLS, ids=lambda tool: tool.name)
def test_an_unknown_patient_is_an_error(call, tool):
    with pytest.raises(RefusalError, match="No patient has the id"):
        call(tool.name, **dict.fromkeys(tool.schema["required"], "nobody"))


def test_the_summary_gives_what_is_current(call):
    summary = call("get_patient_summary", patient_id="p-ada")
    assert (summary["patient"]["age"], summary["patient"]["city"]) == (64, "Salem")
    assert set(column(summary["medications"], "code")) == {"860975", "314076"}
    assert "44465007" not in column(summary["conditions"], "code")
    assert column(summary["allergies"], "description") == ["Penicillin V"]
    assert [(row["name"], row["visits"]) for row in summary["providers"]] == [
        ("Gail11 Gray22", 3),
        ("Hugo33 Hale44", 1),
    ]
    assert column(summary["organizations"], "visits") == [3, 1]


def test_the_summary_gives_the_latest_of_each_lab(call):
    labs = call("get_patient_summary", patient_id="p-ada", scope="labs")["labs"]
    assert {lab["code"]: lab["value"] for lab in labs} == {
        "4548-4": 6.6,
        "8480-6": 128,
        "72166-2": "Never smoked tobacco (finding)",
    }


def test_the_last_emergency_visit_is_reached_when_the_list_is_cut(call_with_one_row):
    summary = call_with_one_row("get_patient_summary", patient_id="p-ada", scope="encounters")
    assert column(summary["encounters"], "id") == ["e-ada4"]
    assert (summary["truncated"], summary["totals"]) == (True, {"encounters": 4})
    assert column(map(summary["latest_by_class"].get, ("emergency", "wellness")), "id") == ["e-ada3", "e-ada4"]


@pytest.mark.parametrize(
    ("patient", "as_of", "age"),
    [("p-ada", "2020-03-14", 59), ("p-ada", "2020-03-15", 60), ("p-ben", None, 72), ("p-ben", "2030-01-01", 72)],
)
def test_age_turns_on_the_birthday_and_stops_at_death(call, patient, as_of, age):
    assert call("get_patient_age", patient_id=patient, as_of=as_of)["age"] == age


def test_diagnoses_are_filtered_by_status_and_count_the_findings_left_out(call):
    active = call("get_diagnoses", patient_id="p-ada", status="active")
    assert set(column(active["conditions"], "code")) == {"44054006", "59621000", "127013003"}
    assert active["findings_left_out"] == 1
    [sprain] = call("get_diagnoses", patient_id="p-ada", status="resolved")["conditions"]
    assert (sprain["first_encounter_id"], sprain["last_stop"]) == ("e-ada3", "2023-09-14")
    assert call("get_diagnoses", patient_id="p-ada", include_findings=True)["totals"] == {"conditions": 5}


def test_refills_are_one_medication(call):
    [drug] = call("get_medications", patient_id="p-ada", name="metformin")["medications"]
    assert (drug["first_start"], drug["last_stop"], drug["active"]) == ("2020-01-15T09:00:00", None, True)
    assert drug["records"] == len(drug["ids"]) == 2
    assert drug["reasons"] == ["Diabetes mellitus type 2 (disorder)"]
    assert column(call("get_medications", patient_id="p-ada", active=False)["medications"], "code") == ["849574"]


def test_labs_are_newest_first_and_include_both_dates(call):
    labs = call("get_labs", patient_id="p-ada", code="HbA1c", start_date="2022-01-20", end_date="2024-06-30")["labs"]
    assert [(lab["value"], lab["encounter_id"]) for lab in labs] == [(6.6, "e-ada4"), (7.5, "e-ada2")]


def test_a_lab_that_matches_nothing_gives_no_labs_and_says_so(call):
    found = call("get_labs", patient_id="p-ada", code="ferritin")
    assert (found["labs"], found["matched"][0]["concepts"]) == ([], [])


def test_observation_codes_are_found_by_words(call):
    assert column(call("find_observation_concepts", query="blood pressure")["concepts"], "code") == ["8480-6"]


def test_procedures_keep_duplicates_and_obey_the_limit(call):
    found = call("get_procedures", patient_id="p-dov", encounter_id="e-dov1", limit=1)
    assert (len(found["procedures"]), found["totals"], found["truncated"]) == (1, {"procedures": 2}, True)


def test_an_encounter_gives_who_where_and_all_its_records(call):
    visit = call("get_encounter_detail", encounter_id="e-ada3")
    assert (visit["provider"]["name"], visit["organization"]["name"]) == ("Hugo33 Hale44", "General Hospital, Inc")
    codes = [column(visit[name], "code") for name in ("conditions", "medications", "procedures", "labs")]
    assert codes == [["44465007"], ["849574"], ["19490002"], []]


def test_adherence_counts_covered_days_and_gaps(call):
    found = call("get_medication_adherence", patient_id="p-ada", medication_name="metformin")
    assert column(found["periods"], "days") == [365, 892]
    assert found["gaps"] == [{"start": "2021-01-14", "stop": "2022-01-20", "days": 371}]
    assert (found["days_covered"], found["days_spanned"]) == (365 + 892, 365 + 371 + 892)


def test_an_open_prescription_covers_no_day_after_death(call):
    [period] = call("get_medication_adherence", patient_id="p-ben", medication_code=855332)["periods"]
    assert period["stop"] == "2023-02-20"


def test_observations_are_compared_first_to_latest_or_nearest_the_dates(call):
    whole = call("compare_observations", patient_id="p-ada", observation_code="4548-4")
    assert (whole["change"], whole["direction"]) == (-1.8, "decreased")
    part = call("compare_observations", patient_id="p-ada", observation_code="4548-4", date_b="2021-12-01")
    assert (part["a"]["value"], part["b"]["value"]) == (8.4, 7.5)
    assert call("compare_observations", patient_id="p-dov", observation_code="4548-4")["change"] is None


@pytest.mark.parametrize(
    ("a", "b", "relation", "days"),
    [
        ("diabetes", "hypertension", "before", 736),
        ("medication: lisinopril", "metformin", "after", -736),
        ("ankle x-ray", "2023-08-14", "same_day", 0),
        ("diabetes", "warfarin", None, None),
    ],
)
def test_events_are_ordered_by_their_first_record(call, a, b, relation, days):
    found = call("get_temporal_relation", patient_id="p-ada", event_a=a, event_b=b)
    assert (found["relation"], found["days_between"]) == (relation, days)


@pytest.mark.parametrize(
    ("tool", "arguments", "message"),
    [
        ("get_procedures", {"encounter_id": "e-ben1"}, "another patient's"),
        ("get_procedures", {"encounter_id": "e-none"}, "No encounter"),
        ("get_labs", {"start_date": "2024-01-01", "end_date": "2020-01-01"}, "is after"),
        ("get_patient_age", {"as_of": "1900-01-01"}, "was born on"),
        ("get_medication_adherence", {}, "Give medication_code"),
        ("compare_observations", {"observation_code": "blood"}, "matches 2 observations"),
        ("get_temporal_relation", {"event_a": "2020-02-30", "event_b": "diabetes"}, "not a day"),
    ],
)
def test_a_call_that_makes_no_sense_is_refused(call, tool, arguments, message):
    with pytest.raises(RefusalError, match=message):
        call(tool, patient_id="p-ada", **arguments)
