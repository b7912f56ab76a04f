"""MIMIC-IV, on the two subjects of `invented/mimic`."""

import gzip

import pytest

from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline_tests.records.reading import INVENTED, copy_of, edit, read, write_table, zipped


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
    doses = ["Warfarin,2.5,mg,PO", 'Heparin,"25,000",UNIT,IV', "Senna,1-2,TAB,PO", "Zinc,1.000,mg,PO"]
    rows = "".join(f"10000001,20000001,2150-03-15 10:00:00,,{dose}\n" for dose in doses)
    header = "subject_id,hadm_id,starttime,stoptime,drug,dose_val_rx,dose_unit_rx,route"
    (export / "hosp" / "prescriptions.csv").write_text(f"{header}\n{rows}")
    found = read(export, tmp_path)
    assert found.rows("description, dose, dose_unit, route, source_file, source_row", "medications") == [
        ("Heparin", 25_000, "UNIT", "IV", "hosp/prescriptions.csv", "2"),
        ("Senna", None, "TAB", "PO", "hosp/prescriptions.csv", "3"),
        ("Warfarin", 2.5, "mg", "PO", "hosp/prescriptions.csv", "1"),
        ("Zinc", None, "mg", "PO", "hosp/prescriptions.csv", "4"),
    ]
    assert found.remarks("medications")["with a dose that is no number"] == 2


def test_a_culture_has_a_row_for_each_antibiotic(mimic):
    assert mimic.rows("date, specimen, organism, antibiotic, susceptibility, comment", "microbiology") == [
        ("2150-03-15", "BLOOD CULTURE", None, None, None, "NO GROWTH."),
        ("2150-03-15 11:00:00", "URINE", "ESCHERICHIA COLI", "AMPICILLIN", "R", None),
        ("2150-03-15 11:00:00", "URINE", "ESCHERICHIA COLI", "CEFTRIAXONE", "S", None),
    ]


@pytest.fixture(scope="module")
def untidy(tmp_path_factory):
    """The same subjects, with the rows whose meaning lies in a second column or table."""
    export = copy_of("mimic", tmp_path_factory.mktemp("untidy"))
    hosp, stay, day = export / "hosp", "10000001,20000001", "2150-03-15 10:00:00"
    write_table(
        hosp / "patients.csv", "subject_id,gender,anchor_age,anchor_year", "10000001,F,91,2150", "10000002,M,89,2180"
    )
    with (hosp / "admissions.csv").open("a") as admissions:
        admissions.write("10000001,20000003,2150-05-01 08:00:00,2150-05-02 08:00:00,,URGENT,,,UNKNOWN\n")
    edit(hosp / "admissions.csv", "ASIAN", "HISPANIC/LATINO - CUBAN")
    edit(hosp / "admissions.csv", "WHITE", "BLACK/AFRICAN")
    write_table(
        hosp / "prescriptions.csv",
        "subject_id,hadm_id,starttime,stoptime,pharmacy_id,drug_type,drug,dose_val_rx,route",
        f"{stay},{day},2150-03-19 20:00:00,1,MAIN,Vancomycin,1000,IV DRIP",
        f"{stay},{day},2150-03-19 20:00:00,1,BASE,5% Dextrose,200,IV DRIP",
        f"{stay},{day},2150-03-16 10:00:00,2,BASE,Lactated Ringers,1000,IV",
        f"{stay},{day},2150-03-16 10:00:00,3,BASE,Bag,1,IV",
        f"{stay},{day},,4,MAIN,Insulin,0,SC",
    )
    write_table(hosp / "pharmacy.csv", "subject_id,pharmacy_id,frequency", "10000001,1,Q 12H", "10000001,4,NA")
    items = ["1,Lactate,Blood,Chemistry", "2,Lactate,Blood,Chemistry", "3,WBC,Urine,Hematology"]
    write_table(hosp / "d_labitems.csv", "itemid,label,fluid,category", *items)
    write_table(
        hosp / "labevents.csv",
        "subject_id,hadm_id,charttime,itemid,value,valuenum,valueuom,comments",
        f"{stay},{day},1,___,0.5,,<0.5*.  Repeated.",
        f"{stay},{day},1,Greater than 20,20,,",
        f"{stay},{day},2,1.5,1.5,,<2 is normal.",
        f"{stay},{day},3,3-5,3,,",
    )
    write_table(export / "icu" / "d_items.csv", "itemid,label,unitname", "220045,Heart Rate,bpm", "220048,Rhythm,")
    charted = [f"{stay},{day},220045,88", f"{stay},{day},220048,"]
    write_table(export / "icu" / "chartevents.csv", "subject_id,hadm_id,charttime,itemid,valuenum", *charted)
    write_table(
        hosp / "microbiologyevents.csv",
        "subject_id,hadm_id,chartdate,spec_type_desc,org_name,ab_name,interpretation,comments",
        f"{stay},2150-03-15,SPUTUM,CANCELLED,,,",
        f"{stay},2150-03-15,STOOL,,,,Test cancelled by laboratory.",
        f"{stay},2150-03-15,URINE,PROTEUS,CEFEPIME,P,",
    )
    return read(export, export.parent)


def test_an_age_of_91_is_any_age_over_89_and_an_unknown_race_replaces_no_known_one(untidy):
    assert untidy.rows("birth_year, birth_precision, race, ethnicity", "patients") == [
        (2060, "or earlier", "black", None),
        (2091, None, None, "hispanic"),
    ]


def test_an_order_ends_with_its_stay_and_home_medications_are_not_known(untidy):
    assert untidy.rows("DISTINCT stop, status", "medications") == [
        ("2150-03-16 10:00:00", "ended"),
        ("2150-03-18 12:00:00", "ended"),
    ]
    assert untidy.rows("DISTINCT medication_history, allergy_history", "patients") == [
        ("inpatient orders only", "not in this export")
    ]


def test_a_billing_diagnosis_has_not_resolved(untidy):
    assert untidy.rows("DISTINCT stop, status", "conditions") == [(None, "unknown")]


def test_a_diluent_is_no_drug_but_a_fluid_alone_is_and_a_sliding_scale_has_no_dose(untidy):
    assert untidy.rows("description, dose, route, frequency", "medications") == [
        ("Insulin", None, "SC", None),
        ("Lactated Ringers", 1000, "IV", None),
        ("Vancomycin", 1000, "IV", "q12h"),
    ]
    assert untidy.left_out("medications") == {"that are the diluent or container of another drug": 2}


def test_each_lab_item_has_its_own_name_and_a_bound_or_a_range_is_no_number(untidy):
    assert untidy.rows("description, value, value_text", "observations WHERE code_system = 'MIMIC-lab'") == [
        ("Lactate (Blood, Chemistry)", None, "<0.5"),
        ("Lactate (Blood, Chemistry)", None, ">20"),
        ("Lactate (Blood, Chemistry, item 2)", 1.5, None),
        ("WBC (Urine)", None, "3-5"),
    ]


def test_only_vital_signs_are_read_of_the_icu_chart(untidy):
    charted = "observations WHERE code_system = 'MIMIC-chart'"
    assert untidy.rows("description, value, unit, encounter_id", charted) == [("Heart Rate", 88, "bpm", "20000001")]
    assert untidy.left_out("observations") == {"charted in the ICU that are no vital sign": 1}


def test_a_cancelled_culture_grew_nothing_and_a_pending_result_is_none(untidy):
    assert untidy.rows("organism, susceptibility", "microbiology") == [("PROTEUS", None)]


def test_an_unknown_kind_of_component_is_refused(tmp_path):
    export = copy_of("mimic", tmp_path)
    header = "subject_id,hadm_id,starttime,stoptime,drug,drug_type"
    write_table(export / "hosp" / "prescriptions.csv", header, "10000001,20000001,,,Dextrose,DILUENT")
    with pytest.raises(EhrError, match="line 2: DRUGTYPE 'DILUENT' is not MAIN, BASE or ADDITIVE"):
        read(export, tmp_path)
