"""What all formats share: being told by content, and reading no more patients than the tiers need."""

import csv
import json
import shutil

import duckdb
import pytest

from ehr_pipeline.records.export import format_of
from ehr_pipeline.records.schema import FACTS
from ehr_pipeline.records.tidy_rules import NOT_NEEDED
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline_tests.records.reading import INVENTED, copy_of, read, zipped

PATIENTS = range(1, 231)


@pytest.mark.parametrize("name", ["fhir", "omop", "mimic", "tables"])
def test_the_format_is_told_by_the_content_of_a_folder_or_a_zip(name, tmp_path):
    export = copy_of(name, tmp_path)
    assert format_of(export) == format_of(zipped(export)) == name


@pytest.mark.parametrize(
    ("name", "patients"), [("omop", "person.csv"), ("mimic", "hosp/patients.csv"), ("tables", "patients.csv")]
)
def test_records_with_no_patients_are_refused(name, patients, tmp_path):
    (copy_of(name, tmp_path) / patients).unlink()
    with pytest.raises(EhrError, match="its records belong to nobody"):
        format_of(tmp_path / "export")


def test_two_exports_in_one_folder_or_none_are_refused(tmp_path):
    with pytest.raises(EhrError, match="holds no records in a known format"):
        format_of(tmp_path)
    for name in ("omop", "tables"):
        shutil.copytree(INVENTED / name, tmp_path / name)
    with pytest.raises(EhrError, match="holds several exports"):
        format_of(tmp_path)


@pytest.mark.parametrize("name", ["fhir", "omop", "mimic", "tables"])
def test_every_record_names_the_file_and_the_row_or_resource_that_it_came_from(name, tmp_path):
    found = read(INVENTED / name, tmp_path)
    for table in FACTS.keys() - {"providers"}:  # MIMIC has no table of them
        owner = "patient_id" if "patient_id" in FACTS[table] else "id"
        for owner_id, file, row in found.rows(f"{owner}, source_file, source_row", table):
            text = (INVENTED / name / file).read_text(encoding="utf-8")
            if name == "fhir":
                assert all(part in text for part in row.split("/"))
            else:
                assert owner_id in list(csv.reader(text.splitlines()))[int(row)]


def test_the_build_command_prints_the_profile(project):
    told = project.here("build").stderr.splitlines()
    assert "patients: 4 read, 4 kept." in told
    assert any(line.startswith("medications: ") and line.endswith(" RxNorm.") for line in told)


def many_in_tables(export):
    (export / "patients.csv").write_text("id\n" + "".join(f"{number}\n" for number in PATIENTS))
    rows = "".join(f"{number},2020-01-31,Gout\n" for number in PATIENTS)
    (export / "conditions.csv").write_text(f"patient_id,start,description\n{rows}")


def many_in_omop_parquet(export):
    people = "SELECT range AS person_id, 1950 AS year_of_birth FROM range(1, 231)"
    gout = "0 AS condition_concept_id, DATE '2020-01-31' AS condition_start_date, 'M10' AS condition_source_value"
    with duckdb.connect() as db:
        db.sql(people).write_parquet(str(export / "person.parquet"))
        db.sql(f"SELECT person_id, {gout} FROM ({people})").write_parquet(str(export / "condition_occurrence.parquet"))


def many_in_fhir(export):
    gout = {"resourceType": "Condition", "code": {"text": "Gout"}, "onsetDateTime": "2020-01-31"}
    with (export / "Patient.ndjson").open("w") as patients, (export / "Condition.ndjson").open("w") as conditions:
        for number in PATIENTS:
            print(json.dumps({"resourceType": "Patient", "id": str(number)}), file=patients)
            print(json.dumps(gout | {"subject": {"reference": f"Patient/{number}"}}), file=conditions)


@pytest.mark.parametrize("write", [many_in_tables, many_in_omop_parquet, many_in_fhir])
def test_patients_beyond_the_largest_tier_are_only_counted(write, tmp_path):
    (tmp_path / "export").mkdir()
    write(tmp_path / "export")
    some = read(tmp_path / "export", tmp_path, largest=210)
    first = some.rows("id", "(SELECT range::VARCHAR AS id FROM range(1, 231) ORDER BY md5(id) LIMIT 210)")
    assert some.rows("id", "patients") == some.rows("patient_id", "conditions") == first
    assert (some.records.patients, some.left_out("conditions")) == (230, {NOT_NEEDED: 20})
    if write is not many_in_fhir:  # the rows that are only counted keep their numbers
        assert some.rows("source_row", "conditions") == first


def test_rows_keep_their_numbers_in_a_file_that_is_read_on_several_cores(tmp_path):
    (tmp_path / "export").mkdir()
    many_in_tables(tmp_path / "export")
    rows = "".join(f"{row % 230 + 1},2020-01-31,Pulse,{row},{'x' * 4000}\n" for row in range(1, 10_000))
    (tmp_path / "export" / "observations.csv").write_text(f"patient_id,date,description,value,unread\n{rows}")
    some = read(tmp_path / "export", tmp_path, largest=210)
    assert some.rows("DISTINCT source_row::INTEGER - value", "observations") == [(0,)]
