"""FHIR R4. Each resource in `invented/fhir` has an id that says what is special about it."""

import gzip
import json

import pytest

from ehr_pipeline.records.export import count_patients
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.folder import Workspace
from ehr_pipeline_tests.records.reading import INVENTED, copy_of, edit, read, zipped


@pytest.fixture(scope="module")
def bulk(tmp_path_factory):
    return read(INVENTED / "fhir", tmp_path_factory.mktemp("fhir"))


def resources():
    files = sorted((INVENTED / "fhir").iterdir())
    return [json.loads(line) for path in files for line in path.read_text(encoding="utf-8").splitlines()]


def test_a_patient_needs_neither_a_name_nor_a_day_of_birth(bulk):
    assert bulk.records.format == "fhir"
    assert bulk.rows("id, last_name, birth_date, birth_year, gender, race, city, vital_status", "patients") == [
        ("65", None, None, 1961, "M", None, None, "deceased"),
        ("ada", "Müller", "1950-07-01", 1950, "F", "white", "Boston", "living"),
        ("cy", None, None, None, None, None, None, "deceased"),
    ]


def us_core(name, **value):
    return {"url": f"http://hl7.org/fhir/us/core/StructureDefinition/us-core-{name}", **value}


def test_a_patient_without_a_gender_has_the_sex_that_us_core_states(tmp_path):
    female, born_male = us_core("individual-sex", valueCoding={"code": "248152002"}), us_core("birthsex", valueCode="M")
    stated = {
        "birth": {"extension": [born_male]},
        "both": {"extension": [born_male, female]},
        "declined": {"extension": [us_core("sex", valueCode="asked-declined")]},
        "gender": {"gender": "male", "extension": [female]},
        "older": {"extension": [us_core("sex", valueCode="248153007")]},
    }
    export = copy_of("fhir", tmp_path)
    lines = [json.dumps({"resourceType": "Patient", "id": f"sex-{name}", **fields}) for name, fields in stated.items()]
    (export / "Patient.2.ndjson").write_text("\n".join(lines), encoding="utf-8")
    assert read(export, tmp_path).rows("id, gender", "patients WHERE id LIKE 'sex-%'") == [
        ("sex-birth", "M"),
        ("sex-both", "F"),
        ("sex-declined", None),
        ("sex-gender", "M"),
        ("sex-older", "M"),
    ]


def test_a_day_and_a_time_are_the_ones_that_are_written(bulk):
    assert bulk.rows("death_date", "patients WHERE id = '65'") == [("2021-05-31",)]
    assert bulk.rows("start", "conditions WHERE code = 'I48.0'") == [("2020-03-01",)]
    assert bulk.rows("start", "encounters WHERE id = 'stay'") == [("2020-03-01 08:00:00",)]


def test_references_of_every_kind_find_their_patient(bulk):
    assert bulk.rows("patient_id, description", "conditions") == [
        ("65", "Cough"),  # a URN
        ("ada", "Gout"),  # conditional
        ("ada", "Hypertension"),  # absolute, with a version
        ("ada", "Paroxysmal atrial fibrillation"),  # relative
        ("ada", "Sore knee"),  # an identifier alone
    ]


def test_an_encounter_finds_its_clinician_its_place_its_reason_and_its_stay(bulk):
    assert bulk.rows("id, encounter_class, provider_id, organization_id, reason_code, part_of", "encounters") == [
        ("backwards", "ambulatory", None, None, None, None),
        ("icu", "icu", "lee", None, None, "stay"),
        ("stay", "inpatient", "lee", "general", "I48.0", None),
    ]
    assert bulk.rows("name, organization_id, specialty", "providers") == [("Jo Lee", "general", "Cardiology")]


def test_a_reference_that_leads_nowhere_is_counted(bulk):
    assert bulk.left_out("conditions")["of no known patient"] == 1
    assert bulk.remarks("conditions")["whose encounter is not in the data, or not their own"] == 1
    assert bulk.remarks("encounters")["whose provider is not in the data"] == 1


def test_a_code_has_a_system_and_text_is_its_own_code(bulk):
    assert bulk.rows("code, code_system, description", "concepts WHERE kind = 'condition'") == [
        ("38341003", "SNOMED", "Hypertension"),
        ("38341003", "urn:local", "Gout"),
        ("I48.0", "ICD10CM", "Paroxysmal atrial fibrillation"),
        ("cough", "text", "Cough"),
        ("dry skin", "text", "Dry skin"),
        ("sore knee", "text", "Sore knee"),
    ]


def test_a_date_says_how_much_of_it_is_known(bulk):
    assert bulk.rows(
        "description, start, date_precision, stop, status", "conditions WHERE date_precision NOT NULL"
    ) == [
        ("Gout", "2018-06-01", "month", "2019-01-10", "ended"),
        ("Hypertension", "2015-01-01", "year", None, "ended"),
        ("Sore knee", "2020-03-01", "encounter", None, "unknown"),
    ]


def test_a_drug_is_stated_contained_referred_to_or_mixed(bulk):
    assert bulk.rows("description, code, encounter_id, start, status, reason_code", "medications") == [
        ("Aspirin", "1191", None, "2020-03-03", "ended", None),  # its reason was refuted
        ("Fish oil", "fish oil", "stay", "2019-01-01", "ended", "dry skin"),
        ("Warfarin 5 MG", "855332", "stay", "2020-03-02", "active", "I48.0"),
        ("Warfarin 5 MG + Saline", "warfarin 5 mg + saline", None, "2020-03-04", "ended", None),
    ]


def test_each_component_and_each_type_of_value_is_read_in_its_newest_version(bulk):
    assert bulk.rows("description, date, value, value_text, unit", "observations") == [
        ("CRP", "2020-03-02", None, "<5", "mg/L"),
        ("Diastolic", "2020-03-01 14:00:00", 80, None, "mmHg"),
        ("Falls", "2020-03-04", 2, None, None),
        ("HbA1c", "2020-03-05", 7.5, None, "%"),
        ("Smoking", "2020-03-03", None, "Never smoked", None),
        ("Systolic", "2020-03-01 14:00:00", 120, None, "mmHg"),
        ("Titer", "2020-03-04", None, "1:64", None),
    ]


def test_what_is_no_fact_is_left_out_with_its_reason(bulk):
    assert bulk.rows("code, code_system, reason_code", "procedures") == [("93656", "CPT4", "I48.0")]
    assert bulk.rows("description, status", "allergies") == [("Penicillin G", "active")]
    assert bulk.left_out("encounters") == {"marked cancelled": 1}
    assert bulk.left_out("conditions") == {"marked refuted": 2, "marked entered-in-error": 1, "of no known patient": 1}
    assert bulk.left_out("medications") == {"marked cancelled": 1, "marked not-taken": 1, "that forbid the drug": 1}
    assert bulk.left_out("procedures") == {"marked not-done": 1}
    assert bulk.left_out("allergies") == {
        "marked refuted": 1,
        "that only say that there is none, or that nobody asked": 1,
    }
    assert bulk.left_out("observations")["marked entered-in-error"] == 1
    assert bulk.records.profile.unread == ["1 Immunization"]


def test_a_stop_before_its_start_is_counted_and_gives_no_length_of_stay(bulk):
    assert bulk.rows("start, stop", "encounters WHERE id = 'backwards'") == [("2021-02-02", None)]
    assert bulk.remarks("encounters")["that stop before they start"] == 1


def test_a_note_is_the_text_of_its_attachment(bulk):
    assert bulk.rows("title, encounter_id, trim(text, e' \\n')", "notes") == [
        ("Discharge summary", "stay", "Frau Müller went home."),
        ("Letter", None, "Café au lait spots"),
        ("Results", None, "CRP <5"),
    ]
    assert bulk.left_out("notes") == {"marked entered-in-error": 1, "with no text": 1}


def gzipped_under_other_names(scratch):
    export = copy_of("fhir", scratch)
    for number, path in enumerate(list(export.iterdir())):
        (export / f"{number}.ndjson.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    return export


def one_bundle_in_utf16(scratch):
    """Ada is referred to by the URL of her entry."""
    entries = [{"fullUrl": f"urn:uuid:0-{each['id']}", "resource": each} for each in resources()]
    text = json.dumps({"resourceType": "Bundle", "entry": entries}, indent=2, ensure_ascii=False)
    (scratch / "bundle.json").write_text(text.replace('"Patient/ada"', '"urn:uuid:0-ada"'), encoding="utf-16")
    return scratch / "bundle.json"


def a_zip_of_single_resources(scratch):
    (scratch / "export").mkdir()
    for number, resource in enumerate(resources()):
        (scratch / "export" / f"{number}.json").write_text(json.dumps(resource, indent=2), encoding="utf-8")
    return zipped(scratch / "export")


@pytest.mark.parametrize("packed", [gzipped_under_other_names, one_bundle_in_utf16, a_zip_of_single_resources])
def test_another_packing_gives_the_same_records(packed, bulk, tmp_path):
    again = read(packed(tmp_path), tmp_path)
    assert again.tables() == bulk.tables()
    assert again.records.profile == bulk.records.profile


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ('"id": "cy"', '"id": "ada"', "Two different Patient resources have the id 'ada'"),
        ("true}\n", "tr", r"Patient.ndjson, line 3: this is not JSON"),
        ('"Patient"', '"Person"', "has no Patient resource"),
    ],
)
def test_what_would_make_answers_wrong_is_refused(tmp_path, old, new, told):
    edit(copy_of("fhir", tmp_path) / "Patient.ndjson", old, new)
    with pytest.raises(EhrError, match=told):
        count_patients(tmp_path / "export", Workspace(tmp_path / "home"))


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ("1990-04-04", "04/05/1990", "AllergyIntolerance.ndjson, AllergyIntolerance/penicillin: '04/05/1990' is not"),
        ('"AllergyIntolerance"', '"allergyintolerance"', "Write it as 'AllergyIntolerance'"),
    ],
)
def test_a_misspelled_date_or_type_is_refused(tmp_path, old, new, told):
    edit(copy_of("fhir", tmp_path) / "AllergyIntolerance.ndjson", old, new)
    with pytest.raises(EhrError, match=told):
        read(tmp_path / "export", tmp_path)


def test_a_gzipped_file_that_is_cut_short_is_refused(tmp_path):
    lines = (json.dumps({"resourceType": "Patient", "id": str(number)}) for number in range(20_000))
    (tmp_path / "Patient.ndjson.gz").write_bytes(gzip.compress("\n".join(lines).encode())[:-100])
    with pytest.raises(EhrError, match=r"Patient\.ndjson\.gz is cut short"):
        count_patients(tmp_path, Workspace(tmp_path / ".ehr"))


def test_a_record_names_its_file_and_its_resource(bulk):
    assert bulk.rows("source_file, source_row", "allergies") == [
        ("AllergyIntolerance.ndjson", "AllergyIntolerance/penicillin")
    ]
