"""OMOP CDM, on the two persons of `invented/omop`."""

import duckdb
import pytest

from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline_tests.records.reading import INVENTED, copy_of, edit, read, zipped

ADA = "-9007199254740993"  # a double cannot hold it


@pytest.fixture(scope="module")
def omop(tmp_path_factory):
    return read(INVENTED / "omop", tmp_path_factory.mktemp("omop"))


def test_a_person_keeps_their_id_and_gets_no_invented_birthday(omop):
    assert omop.records.format == "omop"
    assert omop.rows("id, birth_date, birth_year, death_date, gender, race, city", "patients") == [
        (ADA, "1950-07-14", 1950, None, "F", "white", "Boston"),
        ("65", None, 1961, "2021-05-31", "M", None, None),
    ]


def test_a_visits_time_counts_only_on_its_date(omop):
    assert omop.rows("id, encounter_class, start, provider_id, organization_id", "encounters") == [
        ("10", "inpatient", "2020-03-14 08:00:00", "4", "3"),
        ("11", "outpatient", "2021-02-20", None, None),
    ]


def test_a_concept_is_the_standard_one_then_the_sources_then_the_text(omop):
    assert omop.rows("code, code_system, description, encounter_id, status", "conditions") == [
        ("282825002", "SNOMED", "Paroxysmal atrial fibrillation", "10", "active"),
        ("401.9", "ICD9CM", "Essential hypertension", "11", "ended"),
        ("sore knee", "text", "Sore knee", None, "unknown"),
    ]
    assert omop.rows("code, code_system, stop", "medications") == [("855332", "RxNorm", "2020-04-15")]
    assert omop.rows("code, code_system, stop", "procedures") == [("93656", "CPT4", "2020-03-17")]


def test_untidy_rows_are_counted(omop):
    assert omop.left_out("conditions") == {"of no known patient": 1}
    assert omop.remarks("conditions") == {
        "that stop before they start": 1,
        "whose encounter is not in the data, or not their own": 1,
        "not known to go on or to have ended": 1,
    }


def test_measurements_observations_allergies_and_notes_are_told_apart(omop):
    assert omop.rows("description, value, value_text, unit", "observations") == [
        ("CRP", None, "<5", "mg/L"),
        ("HbA1c", 7.5, None, "%"),
        ("Smoking", None, "Never smoked", None),
    ]
    assert omop.rows("patient_id, description", "allergies") == [("65", "Penicillin G")]
    assert omop.rows("encounter_id, text", "notes") == [("11", 'Knee is "better",\nhe says.')]


def test_version_5_3_with_no_vocabulary_is_read_by_its_source_values(tmp_path):
    export = copy_of("omop", tmp_path)
    for table in ("concept", "note", "provider"):
        (export / f"{table}.csv").unlink()
    edit(export / "procedure_occurrence.csv", "procedure_end_date,", "")
    edit(export / "procedure_occurrence.csv", "2020-03-17,", "")
    bare = read(export, tmp_path)
    assert bare.rows("code, code_system", "conditions") == [
        ("401.9", "local"),
        ("I48.0", "local"),
        ("sore knee", "text"),
    ]
    assert bare.rows("code", "medications") == [("00056017270",)]
    assert bare.rows("code, code_system, stop", "procedures") == [("501", "OMOP", None)]
    assert bare.rows("code, unit", "observations WHERE value = 7.5") == [("A1C", "pct")]
    assert bare.records.profile.missing == ["providers", "notes", "microbiology"]


def test_a_zip_of_typed_parquet_in_parts_gives_the_same_records(omop, tmp_path):
    with duckdb.connect() as db:
        for path in (INVENTED / "omop").iterdir():
            folder = tmp_path / "export" / path.stem.upper()
            folder.mkdir(parents=True)
            db.read_csv(str(path)).limit(1).write_parquet(str(folder / "part-0.parquet"))
            db.read_csv(str(path)).limit(100, offset=1).write_parquet(str(folder / "part-1.parquet"))
    assert read(zipped(tmp_path / "export"), tmp_path).tables() == omop.tables()


def test_the_vocabulary_is_read_as_ohdsi_ships_it_with_tabs_and_no_quoting(tmp_path):
    vocabulary = copy_of("omop", tmp_path) / "concept.csv"
    edit(vocabulary, ",", "\t")
    edit(vocabulary, "Ablation", '"Maze" ablation')
    edit(vocabulary, "Warfarin 5 MG", '"Warfarin')
    edit(vocabulary, "Smoking", 'Smoking a 4"')
    edit(vocabulary, "Essential hypertension", '"The ""silent"" one"')
    names = read(vocabulary.parent, tmp_path).rows("description", "concepts")
    assert {'"Maze" ablation', '"Warfarin', "HbA1c", 'Smoking a 4"', 'The "silent" one'} <= {name for (name,) in names}


def test_thousands_points_a_row_of_totals_and_no_last_line_break_change_no_record(omop, tmp_path):
    export = copy_of("omop", tmp_path)
    edit(export / "person.csv", "8532,1950", "8.532,1.950")
    edit(export / "person.csv", ",0,\n", ",0,\nTotal,17039,3911,,,,,\n")
    edit(export / "measurement.csv", "CRP\n", "")
    again = read(export, tmp_path)
    assert again.tables() == omop.tables()
    assert again.left_out("patients") == {"that hold only totals": 1}


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        (ADA, "-9.0072E+15", r"person.csv, line 2: PERSONID '-9.0072E\+15' is a code that a spreadsheet rewrote"),
        (ADA, "65", "person.csv, line 3: PERSONID '65' is also the id of an earlier, different row"),
        (",1950,", ",about 1950,", "person.csv, line 2: YEAROFBIRTH 'about 1950' is not a whole number"),
        ("year_of_birth", "born", "person.csv, line 1: the header has no YEAROFBIRTH column"),
    ],
)
def test_what_would_make_answers_wrong_is_refused(tmp_path, old, new, told):
    edit(copy_of("omop", tmp_path) / "person.csv", old, new)
    with pytest.raises(EhrError, match=told):
        read(tmp_path / "export", tmp_path)


def test_where_all_drugs_belong_to_stays_home_medications_are_not_known(tmp_path):
    export = copy_of("omop", tmp_path)
    edit(export / "drug_exposure.csv", "2020-03-15,2020-04-15", "2020-03-18,2020-03-18")
    found = read(export, tmp_path)
    assert found.rows("status, setting", "medications") == [("ended", "inpatient")]
    assert found.rows("DISTINCT medication_history", "patients") == [("inpatient orders only",)]
