"""MIMIC-IV 2 and 3 as PhysioNet ships them: the `hosp` module, ICU stays and vital signs, and the notes module."""

from ehr_pipeline.files.encodings import SavedFile
from ehr_pipeline.records import tidy
from ehr_pipeline.records.readers.mimic_queries import PATIENTS, QUERIES, VITAL_SIGNS
from ehr_pipeline.records.readers.reader import Format
from ehr_pipeline.records.readers.table_files import TableReader
from ehr_pipeline.records.reading import Reading
from ehr_pipeline.records.source_table import table

_OWNER = "subject_id:integer hadm_id:integer"
_PATIENTS = table("patients", "subject_id:integer anchor_age:integer anchor_year:integer", "gender dod:date")
_ADMISSIONS = table(
    "admissions",
    f"{_OWNER} admittime:timestamp dischtime:timestamp",
    "deathtime:timestamp admission_type admit_provider_id:id marital_status race",
)
_ICU_STAYS = table("icustays", f"{_OWNER} stay_id:integer intime:timestamp outtime:timestamp", "first_careunit")
_ICD = "icd_code:id icd_version:integer"
_DICTIONARIES = (
    table("d_icd_diagnoses", f"{_ICD} long_title"),
    table("d_icd_procedures", f"{_ICD} long_title"),
    table("d_labitems", "itemid:integer label", "fluid category"),
    table("d_items", "itemid:integer label", "unitname"),
)
_PHARMACY = table("pharmacy", "subject_id:integer pharmacy_id:integer frequency")
_NOTE = f"{_OWNER} charttime:timestamp text"
_KNOWN_DRUG_TYPE = (
    "drug_type",
    "upper(drug_type) NOT IN ('MAIN', 'BASE', 'ADDITIVE')",
    "is not MAIN, BASE or ADDITIVE. Correct it.",
)
_RECORDS = {
    table("diagnoses_icd", f"{_OWNER} {_ICD}", "seq_num:integer"): "conditions",
    table("procedures_icd", f"{_OWNER} {_ICD}", "chartdate:date"): "procedures",
    table(
        "prescriptions",
        f"{_OWNER} starttime:timestamp stoptime:timestamp drug",
        "pharmacy_id:integer drug_type dose_val_rx dose_unit_rx route",
        _KNOWN_DRUG_TYPE,
    ): "medications",
    table(
        "labevents", f"{_OWNER} itemid:integer charttime:timestamp value valuenum:number valueuom", "comments"
    ): "observations",
    table("chartevents", f"{_OWNER} itemid:integer charttime:timestamp valuenum:number", "valueuom"): "observations",
    table("omr", "subject_id:integer chartdate:date result_name result_value:number"): "observations",
    table(
        "microbiologyevents",
        f"{_OWNER} chartdate:date spec_type_desc",
        "charttime:timestamp test_name org_name ab_name interpretation comments",
    ): "microbiology",
    table("discharge", _NOTE, "note_type"): "notes",
    table("radiology", _NOTE, "note_type"): "notes",
}
"""Each table of a patient's records, with the table of ours that it fills."""
_UNUSED = """datetimeevents diagnosis drgcodes edstays emar hcpcsevents ingredientevents inputevents
    outputevents poe procedureevents services transfers"""


class MimicReader(TableReader):
    format: Format = "mimic"

    def __init__(self, files: list[SavedFile]) -> None:
        sources = [_PATIENTS, _ADMISSIONS, _ICU_STAYS, _PHARMACY, *_DICTIONARIES, *_RECORDS]
        super().__init__(files, sources, _UNUSED.split())

    def write_tables(self, reading: Reading) -> None:
        self.start(reading)
        reading.shifted_dates = True
        for name, key in (("patients", "subject_id"), ("admissions", "hadm_id"), ("icustays", "stay_id")):
            self.read(reading, name, key=key)
        tidy.choose_patients(reading, PATIENTS)
        for source in _DICTIONARIES:
            self.read(reading, source.name)
        for source, ours in _RECORDS.items():
            self.read(reading, source.name, patient="subject_id", counts_as=ours)
        self.read(reading, "pharmacy", patient="subject_id")
        others = reading.count(f"source_chartevents WHERE itemid NOT IN {VITAL_SIGNS}")
        reading.profile.of("observations").leave_out("charted in the ICU that are no vital sign", others)
        tidy.write_tables(reading, QUERIES)
