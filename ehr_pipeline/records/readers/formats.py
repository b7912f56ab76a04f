"""Telling an export's format by its content."""

import os
from pathlib import Path

from ehr_pipeline.files.encodings import SavedFile, zip_members
from ehr_pipeline.records.readers.fhir.files import resource_files
from ehr_pipeline.records.readers.fhir.reader import FhirReader
from ehr_pipeline.records.readers.mimic import MimicReader
from ehr_pipeline.records.readers.omop import OmopReader
from ehr_pipeline.records.readers.own_tables import OwnTablesReader
from ehr_pipeline.records.readers.reader import Reader
from ehr_pipeline.records.readers.synthea import OWN_HEADERS, SyntheaLayoutReader, SyntheaReader
from ehr_pipeline.records.readers.table_files import folder_of, opened, table_of
from ehr_pipeline.records.schema import FACTS, PATIENT_TABLES
from ehr_pipeline.records.source_table import headers_of
from ehr_pipeline.workspace.errors import EhrError

FORMATS = "Synthea's CSVs, FHIR R4 in JSON, OMOP CDM, MIMIC-IV, or the tables that docs/formats.md describes"
_DEEPEST = 6  # physionet.org/files/mimiciv/3.1/hosp/patients.csv.gz
_TELLING_HEADERS = ("id", "first", "last", "birthdate", "gender", "subject_id", "patient", "patient_id", "code")


def find_reader(export: Path) -> Reader:
    """The reader of a folder, a zip or one FHIR file. Tables come before FHIR, since Synthea writes both."""
    files = export_files(export)
    patients = _patients_file(export, files)
    if patients is None:
        return _fhir_reader(export, files)
    if table_of(patients) == "person":
        return OmopReader(files)
    headers = _headers(patients)
    if "SUBJECTID" in headers and "ID" not in headers:
        return MimicReader(files)
    beside = [file for file in files if folder_of(file) == folder_of(patients)]
    if headers >= OWN_HEADERS:
        return SyntheaReader(beside)
    return (SyntheaLayoutReader if _has_synthea_layout(headers, beside) else OwnTablesReader)(beside)


def export_files(export: Path) -> list[SavedFile]:
    """The files of a folder or a zip, without hidden ones and those of a workspace."""
    if not export.exists():
        raise EhrError(f"{export} does not exist. Give --data a folder or a zip of {FORMATS}.")
    if export.is_file():
        if export.suffix.lower() == ".zip":
            return [SavedFile(export, name) for name in zip_members(export)]
        if table_of(SavedFile(export)):
            raise EhrError(f"{export} is neither a folder nor a zip. Give --data the folder of all the tables.")
        return [SavedFile(export)]
    paths = []
    for folder, folders, names in os.walk(export, followlinks=True):
        if "workspace.json" in names and Path(folder) != export:
            folders.clear()
            continue
        is_deepest = len(Path(folder).relative_to(export).parts) + 1 >= _DEEPEST
        folders[:] = [] if is_deepest else [name for name in folders if not name.startswith(".")]
        paths += [Path(folder, name) for name in names if not name.startswith(".")]
    return [SavedFile(path) for path in sorted(paths) if path.is_file()]


def _patients_file(export: Path, files: list[SavedFile]) -> SavedFile | None:
    """The table of patients that lies highest in the export."""
    found = [file for file in files if table_of(file) in ("patients", "person")]
    if not found:
        return None
    highest = min(folder_of(file).count("/") for file in found)
    found = [file for file in found if folder_of(file).count("/") == highest]
    folders = sorted({folder_of(file) for file in found})
    if len(folders) > 1:
        raise EhrError(f"{export} holds several exports ({', '.join(folders[:3])}). Give --data one of them.")
    return min(found, key=lambda file: (table_of(file), len(file.name.name)))


def _fhir_reader(export: Path, files: list[SavedFile]) -> Reader:
    """The reader of an export with no table of patients. If it is not FHIR either, the error says what it lacks."""
    if resources := resource_files(files):
        return FhirReader(export, resources)
    tables = {table_of(file) for file in files}
    if tables & {"visit_occurrence", "condition_occurrence", "drug_exposure"}:
        raise EhrError(f"{export} has no person.csv, so its records belong to nobody. Export that table too.")
    if tables & {*FACTS, "admissions", "icustays"}:
        raise EhrError(f"{export} has no patients.csv, so its records belong to nobody. Export that table too.")
    if zips := [file for file in files if file.name.suffix.lower() == ".zip"]:
        raise EhrError(f"{export} holds no records, unless they are in {zips[0]}. Give --data that zip, or unpack it.")
    raise EhrError(f"{export} holds no records in a known format. Give --data a folder or a zip of {FORMATS}.")


def _has_synthea_layout(patients_headers: set[str], files: list[SavedFile]) -> bool:
    if patients_headers & {"FIRST", "LAST"}:
        return True
    records = (file for file in files if table_of(file) in PATIENT_TABLES)
    return any("PATIENT" in _headers(file) for file in records)


def _headers(file: SavedFile) -> set[str]:
    return set(headers_of(opened(file), _TELLING_HEADERS))
