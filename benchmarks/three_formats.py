"""The MIMIC-IV demo's 100 patients as we read them from CSV, beside the same from FHIR and from OMOP.

    uv run python benchmarks/three_formats.py CSV_FOLDER FHIR_FOLDER OMOP_FOLDER [--examples 3]

Each fact is compared as a multiset of rows, so a record that is read twice shows as well as one that is lost.
docs/formats.md explains the differences.
"""

import argparse
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from ehr_pipeline.records import engine
from ehr_pipeline.records.ingest import ingest
from ehr_pipeline.workspace.folder import Workspace

# FHIR and OMOP also hold emergency and outpatient visits. An admission is whatever ends when one of the CSVs' does.
ADMISSIONS = "encounters r SEMI JOIN admitted USING (subject, stop) WHERE part_of IS NULL"
DIAGNOSES = f"""(SELECT c.subject, e.stop, c.code, c.status
                 FROM conditions c JOIN (FROM {ADMISSIONS}) e ON e.id = c.encounter_id)"""
FACTS = {
    "patients: sex, year of birth": ("patients", "gender, birth_year"),
    "patients: day of death": ("patients", "death_date"),
    "patients: home medications not known": ("patients", "medication_history"),
    "admissions: discharge": (ADMISSIONS, "stop"),
    "admissions: and start": (ADMISSIONS, "stop, start"),
    "admissions: and first day": (ADMISSIONS, "stop, start::DATE"),
    "admissions: and class": (ADMISSIONS, "stop, encounter_class"),
    "diagnoses: admission, code": (DIAGNOSES, "stop, code"),
    "diagnoses: and status": (DIAGNOSES, "stop, code, status"),
    "orders: start": ("medications", "start"),
    "orders: start, stop": ("medications", "start, stop"),
    "orders: start, status": ("medications", "start, status"),
    "orders: start, name": ("medications", "start, lower(description)"),
    "orders: start, route": ("medications", "start, route"),
    "orders: start, dose": ("medications", "start, dose, CASE WHEN dose NOT NULL THEN lower(dose_unit) END"),
    "orders: start, frequency": ("medications", "start, frequency"),
    "microbiology: susceptibility": ("microbiology WHERE antibiotic NOT NULL", "organism, antibiotic, susceptibility"),
}


def facts_of(export: Path, home: Path, subjects: str, admitted: list[tuple[str, str]] | None) -> dict[str, Counter]:
    """Read an export and count each kind of fact. `subjects` is a query for each patient's `id` and MIMIC's own."""
    with engine.connect(ingest(Workspace(home), export).folder) as db:
        db.execute(f"CREATE TABLE subjects AS FROM ({subjects}) t(patient, subject)")
        for table in ("patients", "encounters", "conditions", "medications", "microbiology"):
            owner = "id" if table == "patients" else "patient_id"
            db.execute(f"""ALTER VIEW {table} RENAME TO read_{table};
                           CREATE TABLE {table} AS FROM read_{table} JOIN subjects ON patient = {owner}""")
        db.execute("CREATE TABLE admitted (subject VARCHAR, stop TIMESTAMP)")
        if admitted is None:
            db.execute("INSERT INTO admitted SELECT subject, stop FROM encounters WHERE part_of IS NULL")
        else:
            engine.insert(db, "admitted", admitted)
        return {
            name: Counter(
                db.execute(f"SELECT COLUMNS(*)::VARCHAR FROM (SELECT subject, {columns} FROM {rows})").fetchall()
            )
            for name, (rows, columns) in FACTS.items()
        }


def compare(csv: Path, fhir: Path, omop: Path, examples: int) -> None:
    persons = f"read_csv({engine.exact_path(next(omop.glob('person.csv*')))}, all_varchar = true)"
    others = {
        "FHIR": (fhir, "SELECT id, replace(last_name, 'Patient_', '') FROM patients"),
        "OMOP": (omop, f"SELECT person_id, person_source_value FROM {persons}"),
    }
    with TemporaryDirectory() as home:
        ours = facts_of(csv, Path(home), "SELECT id, id FROM patients", None)
        for label, (export, subjects) in others.items():
            theirs = facts_of(export, Path(home), subjects, list(ours["admissions: discharge"]))
            print(f"\n{'':40}{'agree':>8}{'only CSV':>12}{'only ' + label:>12}")
            for name in FACTS:
                only = {"CSV": ours[name] - theirs[name], label: theirs[name] - ours[name]}
                counts = "".join(f"{rows.total():>12,}" for rows in only.values())
                print(f"{name:40}{(ours[name] & theirs[name]).total():>8,}{counts}")
                for side, rows in only.items():
                    for row in sorted(rows, key=str)[:examples]:
                        print(f"    {side}: {row}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for folder in ("csv", "fhir", "omop"):
        parser.add_argument(folder, type=Path)
    parser.add_argument("--examples", type=int, default=0, help="how many differing rows to print of each kind")
    compare(**vars(parser.parse_args()))
