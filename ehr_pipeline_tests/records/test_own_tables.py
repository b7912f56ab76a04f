"""Our own tables as a warehouse exports them, on the two patients of `invented/tables`."""

import re
import shutil

import pytest

from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline_tests.conftest import TINY
from ehr_pipeline_tests.records.reading import INVENTED, copy_of, edit, read


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    return read(INVENTED / "tables", tmp_path_factory.mktemp("tables"))


def test_ids_and_codes_stay_as_they_are_written(own):
    assert own.records.format == "tables"
    assert own.rows("patient_id, code, code_system, start, date_precision, status", "conditions") == [
        ("007", "428.0", "ICD9CM", "2015-01-01", "year", "ended"),
        ("007", "I48.0", "ICD10CM", "2020-03-14", None, "active"),
        ("65", "428.0", "ward-list", "2021-02-20", "encounter", "unknown"),
    ]
    assert own.rows("reason_code, reason_code_system", "medications") == [("I48.0", "ICD10CM")]


def test_a_value_is_a_number_or_stays_text(own):
    assert own.rows("code, code_system, value, value_text", "observations") == [
        ("4548-4", "LOINC", 7.5, None),
        ("CRP", "local", None, "<5"),
        ("PLT", "local", 1250.25, None),
    ]
    assert own.rows("encounter_id, text", "notes") == [("e1", "Went home, well.")]


def test_full_width_digits_and_a_typeset_minus_are_numbers(tmp_path):
    export = copy_of("tables", tmp_path)
    edit(export / "observations.csv", "7.5", "７．５")
    edit(export / "observations.csv", "1250.25", "\N{MINUS SIGN}2.4")
    assert read(export, tmp_path).rows("code, value", "observations") == [("4548-4", 7.5), ("CRP", None), ("PLT", -2.4)]


def test_the_profile_says_what_became_of_every_row(own):
    lines = own.records.profile.lines()
    assert lines[2].startswith("conditions: 4 read, 3 kept. Left out: 1 of no known patient. Of those kept: 1 dated")
    assert lines[3] == (
        "medications: 1 read, 1 kept. Of those kept: 1 that stop before they start. Code systems: 1 text."
    )
    assert lines[-1] == "The data has no organizations, providers, procedures, allergies, microbiology."


def test_a_spreadsheets_way_of_saving_gives_the_same_records(own, tmp_path):
    export = copy_of("tables", tmp_path)
    for name in ("patients.csv", "observations.csv"):
        text = (export / name).read_text(encoding="utf-8").replace(",", ";")
        text = re.sub(r"(\d{4})-(\d\d)-(\d\d)", r"\3.\2.\1", re.sub(r"(\d)\.(\d)", r"\1,\2", text))
        (export / name).write_text(f"Export of ward 3\n\n{text};;;\n", encoding="cp1252", newline="\r\n")
    assert read(export, tmp_path).tables() == own.tables()


def test_other_codes_in_syntheas_layout_keep_their_system(tmp_path):
    edit(shutil.copytree(TINY, tmp_path / "export") / "conditions.csv", "49436004", "I48.0")
    converted = read(tmp_path / "export", tmp_path)
    assert converted.records.format == "synthea-layout"
    assert converted.rows("code, code_system", "conditions WHERE code ^@ 'I'") == [("I48.0", "ICD10")]


def test_a_status_that_may_mean_no_fact_is_refused(tmp_path):
    edit(copy_of("tables", tmp_path) / "conditions.csv", "unknown", "ruled out")
    with pytest.raises(EhrError, match=r"conditions\.csv, line 4: STATUS 'ruled out' is none of active"):
        read(tmp_path / "export", tmp_path)


def test_doses_and_microbiology_are_read(tmp_path):
    export = copy_of("tables", tmp_path)
    (export / "medications.csv").write_text(
        "patient_id;description;Dose;Dose unit;Route;Frequency\n007;Warfarin;2,5;mg;PO;daily\n007;Senna;1-2;tab;PO;\n"
    )
    (export / "microbiology.csv").write_text(
        "patient_id,date,specimen,organism,antibiotic,susceptibility\n007,2020-03-14,Urine,E. coli,Ampicillin,R\n"
    )
    found = read(export, tmp_path)
    assert found.rows("description, dose, dose_unit, route, frequency", "medications") == [
        ("Senna", None, "tab", "PO", None),
        ("Warfarin", 2.5, "mg", "PO", "daily"),
    ]
    assert found.remarks("medications")["with a dose that is no number"] == 1
    assert found.rows("organism, antibiotic, susceptibility", "microbiology") == [("E. coli", "Ampicillin", "R")]
