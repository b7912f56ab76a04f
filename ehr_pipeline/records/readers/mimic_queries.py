"""MIMIC-IV's tables as ours."""

from ehr_pipeline.records.readers.free_text import bound
from ehr_pipeline.records.values import in_ascii_digits

VITAL_SIGNS = [
    *("220045", "220210", "220277"),  # heart rate, respiratory rate and oxygen saturation
    *("220050", "220051", "220052", "225309", "225310", "225312"),  # arterial blood pressure
    *("220179", "220180", "220181"),  # cuff blood pressure
    *("223761", "223762"),  # temperature
    *("224639", "226512", "226730"),  # weight and height
]
"""The items of `chartevents` that are read."""

# Every age over 89 is written as 91. Race is asked at each admission, in one field with ethnicity.
PATIENTS = """
    SELECT subject_id AS id, gender, coalesce(dod, died) AS death_date, ethnicity,
           (try_cast(anchor_year AS INTEGER) - if(is_over_89, 90, try_cast(anchor_age AS INTEGER)))::VARCHAR
               AS birth_year,
           CASE WHEN is_over_89 THEN 'or earlier' END AS birth_precision,
           CASE WHEN race ILIKE 'american indian%' THEN 'native' WHEN race ILIKE 'native hawaiian%' THEN 'hawaiian'
                ELSE regexp_replace(race, '(?i)^(white|black|asian).*', '\\1') END AS race,
           left(marital_status, 1) AS marital_status, source_file, source_row
    FROM (SELECT *, try_cast(anchor_age AS INTEGER) > 89 AS is_over_89 FROM source_patients) LEFT JOIN (
        SELECT subject_id, max(deathtime) AS died,
               arg_max(race, turn) FILTER (NOT regexp_matches(race, '(?i)^(unknown|unable|patient declined|hispanic)'))
                   AS race,
               max('hispanic') FILTER (race ILIKE 'hispanic%') AS ethnicity,
               arg_max(marital_status, turn) AS marital_status
        FROM (SELECT *, (moment(admittime), hadm_id) AS turn FROM source_admissions) GROUP BY ALL)
    USING (subject_id)"""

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

# A label that several items share, or that hides a fluid other than blood, is told apart by what follows it.
_LAB_NAMES = """
    SELECT itemid, label || coalesce(' (' || nullif(concat_ws(', ', specimen, number), '') || ')', '') AS name
    FROM (SELECT *, CASE WHEN row_number() OVER (PARTITION BY lower(label), specimen ORDER BY itemid) > 1
                         THEN 'item ' || itemid END AS number
          FROM (SELECT *, CASE WHEN count(*) OVER (PARTITION BY lower(label)) > 1
                                   THEN nullif(concat_ws(', ', fluid, category), '')
                               WHEN lower(fluid) <> 'blood' AND NOT contains(lower(label), lower(fluid))
                                   THEN fluid END AS specimen
                FROM (SELECT DISTINCT ON (itemid) * FROM source_d_labitems ORDER BY itemid, label)))"""

# `valuenum` also holds the number of a bound or a range. Where the value is withheld as ___, the comments may give it.
_LABS = rf"""
    SELECT subject_id AS patient_id, hadm_id AS encounter_id, charttime AS date, itemid AS code,
           'MIMIC-lab' AS code_system, name AS description, valueuom AS unit,
           CASE WHEN bound IS NULL AND coalesce(regexp_full_match(shown, '[-+]?[\d., ]+([eE][-+]?\d+)?[*%]?'), true)
                THEN valuenum END AS value,
           coalesce(bound, shown, valuenum_text, nullif(comments, '___')) AS value_text, source_file, source_row
    FROM (SELECT *, nullif(value, '___') AS shown, {bound("coalesce(nullif(value, '___'), comments)")} AS bound
          FROM source_labevents)
    LEFT JOIN ({_LAB_NAMES}) USING (itemid)"""

_ICU_VITAL_SIGNS = f"""
    SELECT subject_id AS patient_id, hadm_id AS encounter_id, charttime AS date, itemid AS code,
           'MIMIC-chart' AS code_system, label AS description, valuenum AS value, valuenum_text AS value_text,
           coalesce(valueuom, unitname) AS unit, source_file, source_row
    FROM source_chartevents LEFT JOIN (
        SELECT itemid, min(label) AS label, min(unitname) AS unitname FROM source_d_items GROUP BY ALL) USING (itemid)
    WHERE itemid IN {VITAL_SIGNS}"""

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

# A dose is free text, such as 0.5, 25,000 or the range 1-2, which is no number. A sliding scale's dose is written as 0.
# 1.000 is no number either: MIMIC pads no decimals, so a spreadsheet wrote it, and may have meant a thousand.
_DOSE = r"""nullif(CASE
    WHEN regexp_full_match(amount, '[1-9]\d{0,2}\.\d\d0') THEN NULL
    WHEN regexp_full_match(amount, '\d*\.?\d+([eE][-+]?\d\d?)?|[1-9]\d{0,2}([, ]\d{3})+(\.\d+)?')
        THEN translate(amount, ', ', '')::DOUBLE
    WHEN regexp_full_match(amount, '\d+,\d+') THEN replace(amount, ',', '.')::DOUBLE END, 0)"""

# An order has a row for each component. Its base is what the main drug comes in, or else a fluid in its own right.
_PRESCRIPTIONS = f"""
    SELECT subject_id AS patient_id, hadm_id AS encounter_id, starttime AS start, stoptime AS stop,
           'inpatient' AS setting, nullif(drug, '___') AS description, {_DOSE} AS dose, dose_unit_rx AS dose_unit,
           route, frequency, source_file, source_row,
           CASE WHEN upper(drug_type) = 'BASE'
                     AND (has_main_drug OR regexp_full_match(drug, '(?i)bag|vial|syringe|soln[.]?'))
                THEN 'that are the diluent or container of another drug' END AS left_out,
           CASE WHEN dose IS NULL AND dose_val_rx NOT NULL THEN 'with a dose that is no number' END AS remark
    FROM (SELECT *, {in_ascii_digits("dose_val_rx")} AS amount, bool_or(upper(drug_type) = 'MAIN')
                        OVER (PARTITION BY subject_id, coalesce(pharmacy_id, starttime)) AS has_main_drug
          FROM source_prescriptions)
    LEFT JOIN (SELECT pharmacy_id, min(frequency) AS frequency FROM source_pharmacy GROUP BY ALL) USING (pharmacy_id)"""

QUERIES = {
    "providers": "SELECT DISTINCT admit_provider_id AS id FROM source_admissions WHERE admit_provider_id NOT NULL",
    "encounters": _ENCOUNTERS,
    "conditions": _DIAGNOSES,
    "procedures": f"""
        SELECT subject_id AS patient_id, hadm_id AS encounter_id, chartdate AS start, icd_code AS code,
               long_title AS description, source_file, source_row,
               CASE icd_version WHEN '9' THEN 'ICD9Proc' WHEN '10' THEN 'ICD10PCS' END AS code_system
        FROM ({_TITLED.format("procedures")})""",
    "medications": _PRESCRIPTIONS,
    "observations": f"{_LABS} UNION ALL BY NAME {_OUTPATIENT_MEASURES} UNION ALL BY NAME {_ICU_VITAL_SIGNS}",
    "notes": """
        SELECT subject_id AS patient_id, hadm_id AS encounter_id, charttime AS date, text, source_file, source_row,
               title || if(upper(note_type) IN ('AD', 'AR'), ', addendum', '') AS title
        FROM (SELECT *, 'Discharge summary' AS title FROM source_discharge
              UNION ALL BY NAME SELECT *, 'Radiology report' AS title FROM source_radiology)""",
    "microbiology": """
        SELECT subject_id AS patient_id, hadm_id AS encounter_id, coalesce(charttime, chartdate) AS date,
               spec_type_desc AS specimen, test_name AS test, org_name AS organism, ab_name AS antibiotic,
               nullif(interpretation, 'P') AS susceptibility,  -- P is pending
               nullif(comments, '___') AS comment, source_file, source_row,
               CASE WHEN coalesce(org_name, comments) ILIKE 'test cancelled%' OR org_name ILIKE 'cancelled'
                    THEN 'that were cancelled' END AS left_out
        FROM source_microbiologyevents""",
}
