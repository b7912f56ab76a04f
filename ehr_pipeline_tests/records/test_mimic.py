"""MIMIC-IV, on the two subjects of `invented/mimic`."""

import gzip

import pytest

from ehr_pipeline_tests.records.reading import INVENTED, copy_of, edit, read, zipped


@pytest.fixture(scope="module")
def mimic(tmp_path_factory):
    return read(INVENTED / "mimic", tmp_path_factory.mktemp("mimic"))


def test_each_patient_has_a_year_of_birth_and_a_now_of_their_own(mimic):
    assert (mimic.records.format, mimic.records.shifted_dates) == ("mimic", True)
    assert mimic.rows("id, birth_date, birth_year, as_of, vital_status", "patients") == [
        ("10000001", None, 2080, "2150-09-30", "living"),
        ("10000002", None, 2125, "2181-01-20", "deceased"),
    ]


def test_an_icu_stay_is_part_of_its_admission_whose_reason_was_billed_first(mimic):
    assert mimic.rows("id, encounter_class, part_of, reason_description", "encounters") == [
        ("20000001", "inpatient", None, "Septicemia"),
        ("20000002", "inpatient", None, "Paroxysmal atrial fibrillation"),
        ("30000001", "icu", "20000001", None),
    ]


def test_the_two_icds_are_kept_apart_and_dated_by_the_admission(mimic):
    assert mimic.rows("code, code_system, description, start", "conditions") == [
        ("0389", "ICD9CM", "Septicemia", "2150-03-14"),
        ("I480", "ICD10CM", "Paroxysmal atrial fibrillation", "2180-06-20"),
        ("V200", "ICD10CM", "Motorcycle driver injured in a collision", "2180-06-20"),
        ("V200", "ICD9CM", "Health supervision of a foundling", "2150-03-14"),
    ]
    assert mimic.rows("count(*)", "concepts WHERE code = 'V200'") == [(2,)]
    assert mimic.rows("code, code_system", "procedures") == [("0066", "ICD9Proc")]


def test_a_drug_is_its_text_in_any_case(mimic):
    assert mimic.rows("code, count(*)", "medications GROUP BY code") == [("warfarin", 2)]
    assert mimic.remarks("medications") == {"that stop before they start": 1}


def test_labs_and_outpatient_measures_are_numbers_limits_words_or_withheld(mimic):
    assert mimic.rows("description, value, value_text, unit, encounter_id", "observations") == [
        ("Creatinine", 1.1, None, "mg/dL", "20000001"),
        ("Creatinine", None, None, "mg/dL", "20000002"),
        ("Diastolic Blood Pressure", 70, None, "mmHg", None),
        ("Glucose (Blood, Chemistry)", None, "<5", "mg/dL", None),
        ("Glucose (Urine, Hematology)", None, "NEG.", "mg/dL", "20000002"),
        ("Systolic Blood Pressure", 110, None, "mmHg", None),
        ("Weight (Lbs)", 150.5, None, "Lbs", None),
    ]


def test_notes_are_read_and_unused_tables_are_named(mimic):
    assert mimic.rows("title, encounter_id, text", "notes") == [
        ("Discharge summary", "20000001", "Name: ___\n\nWent home, well."),
        ("Radiology report", None, "Clear lungs."),
    ]
    assert mimic.records.profile.lines()[-2:] == ["The data has no organizations, allergies.", "Not read: transfers."]


@pytest.mark.parametrize("packing", ["zip", "folder"])
def test_version_3_as_physionet_ships_it_gives_the_same_records(packing, mimic, tmp_path):
    projects = {"hosp": "mimiciv/3.1", "icu": "mimiciv/3.1", "note": "mimic-iv-note/2.2"}
    for path in (INVENTED / "mimic").glob("*/*.csv"):
        folder = tmp_path / "physionet.org" / "files" / projects[path.parent.name] / path.parent.name
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
    export = tmp_path / "physionet.org"
    assert read(zipped(export) if packing == "zip" else export, tmp_path).tables() == mimic.tables()


def test_version_2_0_needs_no_provider_and_hosp_is_enough(tmp_path):
    hosp = copy_of("mimic", tmp_path) / "hosp"
    edit(hosp / "admissions.csv", "admit_provider_id,", "")
    edit(hosp / "admissions.csv", "P01AB2,", "")
    assert read(hosp, tmp_path).rows("id, provider_id", "encounters") == [("20000001", None), ("20000002", None)]


def test_a_dose_is_a_number_or_is_counted(tmp_path):
    export = copy_of("mimic", tmp_path)
    doses = ["Warfarin,2.5,mg,PO", 'Heparin,"25,000",UNIT,IV', "Senna,1-2,TAB,PO"]
    rows = "".join(f"10000001,20000001,2150-03-15 10:00:00,,{dose}\n" for dose in doses)
    header = "subject_id,hadm_id,starttime,stoptime,drug,dose_val_rx,dose_unit_rx,route"
    (export / "hosp" / "prescriptions.csv").write_text(f"{header}\n{rows}")
    found = read(export, tmp_path)
    assert found.rows("description, dose, dose_unit, route, source_file, source_row", "medications") == [
        ("Heparin", 25_000, "UNIT", "IV", "hosp/prescriptions.csv", "2"),
        ("Senna", None, "TAB", "PO", "hosp/prescriptions.csv", "3"),
        ("Warfarin", 2.5, "mg", "PO", "hosp/prescriptions.csv", "1"),
    ]
    assert found.remarks("medications")["with a dose that is no number"] == 1


def test_a_culture_has_a_row_for_each_antibiotic(mimic):
    assert mimic.rows("date, specimen, organism, antibiotic, susceptibility, comment", "microbiology") == [
        ("2150-03-15", "BLOOD CULTURE", None, None, None, "NO GROWTH."),
        ("2150-03-15 11:00:00", "URINE", "ESCHERICHIA COLI", "AMPICILLIN", "R", None),
        ("2150-03-15 11:00:00", "URINE", "ESCHERICHIA COLI", "CEFTRIAXONE", "S", None),
    ]
