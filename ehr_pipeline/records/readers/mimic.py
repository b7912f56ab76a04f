"""MIMIC-IV 2 and 3 as PhysioNet ships them: the `hosp` module, ICU stays, and the notes module."""

from dataclasses import dataclass
from typing import Self

from ehr_pipeline.files.encodings import SavedFile
from ehr_pipeline.records import tidy
from ehr_pipeline.records.readers.reader import Format
from ehr_pipeline.records.readers.table_files import TableFiles
from ehr_pipeline.records.reading import Reading
from ehr_pipeline.records.source_table import count_ids, read_table, table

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
)
_NOTE = f"{_OWNER} charttime:timestamp text"
_RECORDS = {
    table("diagnoses_icd", f"{_OWNER} {_ICD}", "seq_num:integer"): "conditions",
    table("procedures_icd", f"{_OWNER} {_ICD}", "chartdate:date"): "procedures",
    table(
        "prescriptions", f"{_OWNER} starttime:timestamp stoptime:timestamp drug", "dose_val_rx dose_unit_rx route"
    ): "medications",
    table(
        "labevents", f"{_OWNER} itemid:integer charttime:timestamp value valuenum:number valueuom", "comments"
    ): "observations",
    table("omr", "subject_id:integer chartdate:date result_name result_value:number"): "observations",
    table(
        "microbiologyevents",
        f"{_OWNER} chartdate:date spec_type_desc",
        "charttime:timestamp test_name org_name ab_name interpretation comments",
    ): "microbiology",
    table("discharge", _NOTE): "notes",
    table("radiology", _NOTE): "notes",
}
"""Each table of a patient's records, with the table of ours that it fills."""
_UNUSED = """chartevents datetimeevents diagnosis drgcodes edstays emar hcpcsevents ingredientevents inputevents
    outputevents pharmacy poe procedureevents services transfers"""

_PATIENT_ROWS = """
    SELECT subject_id AS id, gender, coalesce(dod, died) AS death_date, race,
           (try_cast(anchor_year AS INTEGER) - try_cast(anchor_age AS INTEGER))::VARCHAR AS birth_year,
           left(marital_status, 1) AS marital_status, source_file, source_row
    FROM source_patients LEFT JOIN (
        SELECT subject_id, max(deathtime) AS died, arg_max(race, (moment(admittime), hadm_id)) AS race,
               arg_max(marital_status, (moment(admittime), hadm_id)) AS marital_status
        FROM source_admissions GROUP BY ALL) USING (subject_id)"""

_TITLED = """
    SELECT * FROM source_{0}_icd LEFT JOIN (
        SELECT icd_code, icd_version, min(long_title) AS long_title FROM source_d_icd_{0} GROUP BY ALL)
    USING (icd_code, icd_version)"""
_DIAGNOSES = f"""
    SELECT subject_id AS patient_id, hadm_id AS encounter_id, icd_code AS code, long_title AS description, seq_num,
           CASE icd_version WHEN '9' THEN 'ICD9CM' WHEN '10' THEN 'ICD10CM' END AS code_system, source_file, source_row
    FROM ({_TITLED.format("diagnoses")})"""

# An admission's reason is the diagnosis that was billed first.
_ENCOUNTERS = f"""
    SELECT hadm_id AS id, subject_id AS patient_id, admit_provider_id AS provider_id, admittime AS start,
           dischtime AS stop, 'inpatient' AS encounter_class,
           concat('Hospital admission', ' (' || lower(admission_type) || ')') AS description,
           main.code AS reason_code, main.description AS reason_description, main.code_system AS reason_code_system,
           admission.source_file, admission.source_row
    FROM source_admissions admission LEFT JOIN (
        FROM ({_DIAGNOSES}) WHERE seq_num = '1' QUALIFY row_number() OVER (PARTITION BY encounter_id ORDER BY code) = 1
    ) main ON main.encounter_id = hadm_id
    UNION ALL BY NAME
    SELECT stay_id AS id, subject_id AS patient_id, intime AS start, outtime AS stop, 'icu' AS encounter_class,
           concat('ICU stay', ': ' || first_careunit) AS description, hadm_id AS part_of, source_file, source_row
    FROM source_icustays"""

# Several lab items share a name. A result that is not a number is often only in the comments, and ___ is withheld.
_LABS = """
    SELECT subject_id AS patient_id, hadm_id AS encounter_id, charttime AS date, itemid AS code,
           'MIMIC-lab' AS code_system, name AS description, valueuom AS unit,
           CASE WHEN value[1] IN ('<', '>') THEN NULL ELSE valuenum END AS value,
           coalesce(nullif(value, '___'), valuenum_text, nullif(comments, '___')) AS value_text, source_file, source_row
    FROM source_labevents LEFT JOIN (
        SELECT itemid, min(name) AS name FROM (
            SELECT itemid, CASE WHEN count(*) OVER (PARTITION BY lower(label)) > 1 AND fluid NOT NULL
                                THEN label || ' (' || concat_ws(', ', fluid, category) || ')' ELSE label END AS name
            FROM source_d_labitems)
        GROUP BY ALL) USING (itemid)"""

# A blood pressure such as 110/70 is two values, and a name such as "Weight (Lbs)" ends in its unit.
_OUTPATIENT_MEASURES = r"""
    SELECT patient_id, date, 'MIMIC-omr' AS code_system, measure.name AS code, measure.name AS description,
           measure.value, measure.text AS value_text, measure.unit, source_file, source_row
    FROM (SELECT subject_id AS patient_id, chartdate AS date, source_file, source_row, unnest(CASE
              WHEN result_name ^@ 'Blood Pressure' AND regexp_full_match(result_value_text, '\d+/\d+')
              THEN [{name: ['Systolic ', 'Diastolic '][part] || result_name,
                     value: split_part(result_value_text, '/', part)::DOUBLE, text: NULL, unit: 'mmHg'}
                    FOR part IN [1, 2]]
              ELSE [{name: result_name, value: result_value, text: result_value_text,
                     unit: nullif(regexp_extract(result_name, '\((Lbs|Inches|kg/m2)\)$', 1), '')}] END) AS measure
          FROM source_omr)"""

# A dose is free text, such as 0.5, 25,000 or the range 1-2, which is no number.
_PRESCRIPTIONS = r"""
    SELECT subject_id AS patient_id, hadm_id AS encounter_id, starttime AS start, stoptime AS stop,
           nullif(drug, '___') AS description, dose_unit_rx AS dose_unit, route, source_file, source_row,
           CASE WHEN regexp_full_match(dose_val_rx, '\d*\.?\d+|[1-9]\d{0,2}(,\d{3})+')
                THEN replace(dose_val_rx, ',', '')::DOUBLE END AS dose,
           CASE WHEN dose IS NULL AND dose_val_rx NOT NULL THEN 'with a dose that is no number' END AS remark
    FROM source_prescriptions"""

_QUERIES = {
    "providers": "SELECT DISTINCT admit_provider_id AS id FROM source_admissions WHERE admit_provider_id NOT NULL",
    "encounters": _ENCOUNTERS,
    "conditions": _DIAGNOSES,
    "procedures": f"""
        SELECT subject_id AS patient_id, hadm_id AS encounter_id, chartdate AS start, icd_code AS code,
               long_title AS description, source_file, source_row,
               CASE icd_version WHEN '9' THEN 'ICD9Proc' WHEN '10' THEN 'ICD10PCS' END AS code_system
        FROM ({_TITLED.format("procedures")})""",
    "medications": _PRESCRIPTIONS,
    "observations": f"{_LABS} UNION ALL BY NAME {_OUTPATIENT_MEASURES}",
    "notes": """
        SELECT subject_id AS patient_id, hadm_id AS encounter_id, charttime AS date, title, text,
               source_file, source_row
        FROM (SELECT *, 'Discharge summary' AS title FROM source_discharge
              UNION ALL BY NAME SELECT *, 'Radiology report' AS title FROM source_radiology)""",
    "microbiology": """
        SELECT subject_id AS patient_id, hadm_id AS encounter_id, coalesce(charttime, chartdate) AS date,
               spec_type_desc AS specimen, test_name AS test, org_name AS organism, ab_name AS antibiotic,
               interpretation AS susceptibility, nullif(comments, '___') AS comment, source_file, source_row
        FROM source_microbiologyevents""",
}


@dataclass(frozen=True)
class MimicReader:
    found: TableFiles
    format: Format = "mimic"

    @classmethod
    def among(cls, files: list[SavedFile]) -> Self:
        used = [source.name for source in (_PATIENTS, _ADMISSIONS, _ICU_STAYS, *_DICTIONARIES, *_RECORDS)]
        return cls(TableFiles.among(files, used, _UNUSED.split()))

    @property
    def files(self) -> dict[str, SavedFile]:
        return self.found.by_name()

    def count_patients(self, reading: Reading) -> int:
        return count_ids(reading, self.found["patients"], _PATIENTS)

    def write_tables(self, reading: Reading) -> None:
        self.count_patients(reading)
        reading.shifted_dates = True
        reading.profile.unread = self.found.unread
        for source, key in ((_PATIENTS, "subject_id"), (_ADMISSIONS, "hadm_id"), (_ICU_STAYS, "stay_id")):
            read_table(reading, self.found[source.name], source, key=key)
        tidy.choose_patients(reading, _PATIENT_ROWS)
        for source in _DICTIONARIES:
            read_table(reading, self.found[source.name], source)
        for source, ours in _RECORDS.items():
            read_table(reading, self.found[source.name], source, patient="subject_id", counts_as=ours)
        tidy.write_tables(reading, _QUERIES)
