"""The tables and macros that gold queries share. The rules against ambiguous questions live in them.

In a gold query, `code` and `reason_code` are a concept's key, and `bare_code` is its code with no system.
"""

from ehr_pipeline.questions.labs import UNRECORDED_LABS
from ehr_pipeline.questions.terms import CONTAINER, FLUID, SOCIAL_TAGS
from ehr_pipeline.records.absence import HISTORIES
from ehr_pipeline.records.schema import CODED_TABLES
from ehr_pipeline.records.tiers import Tier

SUBJECTS = 1_000
"""How many of a tier's first patients the patient questions are about. It bounds the cost of their gold."""

_VAGUE_WORDS = """unspecified other without acute chronic disease disorder tablet blood serum plasma chemistry
    hematology level"""

_KEYED = "* REPLACE (concept AS code), code AS bare_code"
_DATED = "start NOT NULL AND coalesce(date_precision, 'encounter') = 'encounter' AS dated"
_VIEWS = {
    "encounters": f"*, {_DATED}",
    "conditions": f"{_KEYED}, {_DATED}",
    "medications": f"* REPLACE (concept AS code, reason_concept AS reason_code), code AS bare_code, {_DATED}",
    "observations": f"{_KEYED}, date NOT NULL AND date_precision IS NULL AS dated",
    "concepts": _KEYED,
}
"""Each view's columns. `dated` says that a record's day is known. A diagnosis or a drug may take its encounter's."""

_SHARED = f"""
    CREATE MACRO long_words(text) AS
        list_filter(regexp_extract_all(lower(text), '[a-z]{{5,}}'), lambda word: word NOT IN {_VAGUE_WORDS.split()});
    CREATE MACRO alike(recorded, asked) AS
        lower(recorded) = lower(asked) OR list_has_any(long_words(recorded), long_words(asked));
    CREATE MACRO in_unit(recorded, usual) AS coalesce(recorded, '') = usual;
    CREATE MACRO clinical(text) AS NOT regexp_matches(text, '\\(({"|".join(SOCIAL_TAGS)})\\)$');
    -- ICD's last chapters are not illnesses: "Do not resuscitate", "Accidents occurring in residential institution".
    CREATE MACRO is_illness(key) AS NOT regexp_matches(key, '^(ICD9CM[|][EV]|ICD10(CM)?[|][V-Z])');
    CREATE MACRO is_drug(text) AS NOT regexp_matches(lower(text), '^{CONTAINER}$|{FLUID}');
    CREATE MACRO years(born, day) AS (strftime(day, '%Y%m%d')::INT - strftime(born, '%Y%m%d')::INT) // 10000;
    -- Whether so many records fit in one reply of a tool.
    CREATE MACRO fits(records) AS records <= 100;
    CREATE TABLE labs (lab VARCHAR, unit VARCHAR, high DOUBLE, stands_for VARCHAR);
    CREATE TABLE people AS
        SELECT *, concat_ws(' ', first_name, last_name) AS name, vital_status = 'living' AS living,
               years(birth_date, coalesce(death_date, as_of)) AS age
        FROM patients;
"""

_CHARTS = """
    -- A day's value of a lab. It is null, and so never asked for, if the day has two or one in doubt, or if the patient
    -- has two units or a value with no exact date. An eGFR's unit may or may not go on with the body's surface.
    CREATE TABLE readings AS
        SELECT patient_id, lab, date::DATE AS day, list(id) AS ids,
               CASE WHEN count(value) = count(*) AND min(value) = max(value) AND bool_and(usable AND doubt IS NULL)
                    THEN min(value) END
                   AS value
        FROM (SELECT o.*, lab, count(DISTINCT coalesce(o.unit, '')) OVER series = 1
                               AND (in_unit(o.unit, labs.unit) OR (stands_for = '33914-3' AND o.unit ^@ 'mL/min'))
                               AND bool_and(dated) OVER series AS usable
              FROM observations o JOIN labs ON lab = code WINDOW series AS (PARTITION BY patient_id, lab))
        GROUP BY ALL;
    CREATE TABLE latest AS
        FROM readings QUALIFY day = max(day) OVER (PARTITION BY patient_id, lab) AND value NOT NULL;

    -- The first record of each condition and of each drug, where one record alone is the first. Its visit is left out
    -- if a part of that visit has records of its own, which a reader might or might not count.
    CREATE TABLE split_visits AS
        SELECT DISTINCT part_of AS id FROM encounters WHERE part_of NOT NULL AND id IN (
            SELECT encounter_id FROM medications UNION SELECT encounter_id FROM procedures
            UNION SELECT encounter_id FROM observations);
    CREATE MACRO whole(visit) AS if(visit IN (SELECT id FROM split_visits), NULL, visit);
    CREATE TABLE first_diagnoses AS
        SELECT id, patient_id, whole(encounter_id) AS encounter_id, code AS condition, start AS day
        FROM conditions WHERE clinical(description) AND is_illness(code) AND clear
        QUALIFY count(*) OVER (PARTITION BY patient_id, code ORDER BY start) = 1;
    CREATE TABLE first_prescriptions AS
        SELECT id, patient_id, whole(encounter_id) AS encounter_id, code AS drug, start::DATE AS day
        FROM medications WHERE clear AND is_drug(description)
        QUALIFY count(*) OVER (PARTITION BY patient_id, code ORDER BY start::DATE) = 1;

    -- A visit and a lab, where the lab has a value on the visit's days that is not filed under the visit.
    CREATE VIEW measured_beside AS
        SELECT DISTINCT e.id || ' ' || lab
        FROM observations o JOIN labs ON lab = o.code JOIN encounters e USING (patient_id)
        WHERE o.encounter_id IS NULL
          AND o.date::DATE BETWEEN e.start::DATE AND coalesce(e.stop, e.start)::DATE;

    -- The last visit of each class, where it is the only one of its day.
    CREATE TABLE last_visits AS
        FROM encounters QUALIFY count(*) OVER (PARTITION BY patient_id, encounter_class ORDER BY start::DATE DESC) = 1
                            AND bool_and(dated) OVER (PARTITION BY patient_id, encounter_class);

    -- The hospital stays that have ended and share no day with another, as the two halves of a transfer would.
    CREATE TABLE stays AS
        SELECT id, patient_id, start, stop, start::DATE AS admitted, stop::DATE AS discharged FROM encounters s
        WHERE encounter_class = 'inpatient' AND dated AND stop NOT NULL AND NOT EXISTS (
            FROM encounters o WHERE o.patient_id = s.patient_id AND o.id <> s.id AND o.encounter_class = 'inpatient'
            AND (NOT o.dated OR o.start::DATE <= s.stop::DATE AND coalesce(o.stop, o.start)::DATE >= s.start::DATE));

    -- Patients who spent two nights in hospital at an encounter of another class, which many would call a stay.
    CREATE VIEW with_other_stays AS
        SELECT DISTINCT patient_id FROM encounters
        WHERE encounter_class IN ('emergency', 'observation', 'outpatient') AND stop::DATE - start::DATE >= 2;
"""

# A patient's records of a concept are `clear` if all have exact dates, none is in doubt or stops before it starts, no
# other concept of the patient's has the same name, and the concept is not `renamed`.
_LASTING = """
    -- What the patient may have had before under another code, as when a hospital moves from ICD-9 to ICD-10. Within
    -- one of the listed systems, another code is another thing.
    CREATE TABLE renamed_{table} AS
        WITH words AS (
            SELECT patient_id, code, split_part(code, '|', 1) AS system, began, unnest(long_words(description)) AS word
            FROM (SELECT patient_id, code, description, min(start)::DATE AS began FROM all_{table}
                  WHERE patient_id IN (SELECT id FROM subjects) GROUP BY ALL))
        SELECT DISTINCT patient_id, later.code FROM words later JOIN words earlier USING (patient_id, word)
        WHERE earlier.began < later.began
          AND (earlier.system <> later.system
               OR later.system NOT IN ('SNOMED', 'RxNorm', 'ICD9CM', 'ICD10CM', 'ICD10'));

    CREATE TABLE {table} AS
        SELECT r.*, status = 'active' AS active,
               bool_and(dated AND doubt IS NULL AND coalesce(stop >= start, true)) OVER (PARTITION BY patient_id, code)
               AND count(DISTINCT code) OVER (PARTITION BY patient_id, lower(description)) = 1
               AND renamed.code IS NULL AS clear
        FROM all_{table} r JOIN subjects s ON s.id = patient_id
        LEFT JOIN renamed_{table} renamed USING (patient_id, code);

    -- What is active, for the living who have no record that may or may not be, is in doubt or
    -- stops within two days, and whose list is known.
    CREATE TABLE current_{table} AS
        SELECT r.* FROM {table} r JOIN subjects s ON s.id = patient_id WHERE living AND {history} IS NULL
        QUALIFY active
            AND NOT bool_or(status = 'unknown'
                            OR (active AND (doubt NOT NULL OR stop::DATE <= as_of + 2) IS TRUE))
                OVER (PARTITION BY patient_id)
            AND fits(count_if(active) OVER (PARTITION BY patient_id));
"""

# A stranger must look like a patient and be no one in a larger tier. So a short number lies well beyond the greatest
# id, and a name joins the surnames of two patients. A surname that ends in a number, as in "Ada101 Stone202", gets
# another, and a pseudonym, such as "Patient_1041", gets one digit more.
_ABSENCES = rf"""
    CREATE VIEW strangers AS
        SELECT CASE WHEN NOT regexp_full_match(id, '-?\d+') THEN md5(id)::UUID::VARCHAR
                    WHEN length(id) > 12 THEN id[:-7] || (100000 + md5_number_lower(id) % 900000)
                    ELSE (5 * greatest_id + 10 + row_number() OVER turn + md5_number_lower(id) % 100 * count(*) OVER ())
                         ::VARCHAR END AS patient_id,
               CASE WHEN name = '' THEN ''
                    WHEN first_name NOT NULL AND regexp_matches(last_name, '\pL\d{{1,3}}$')
                        THEN first_name || ' ' || regexp_replace(lead(last_name) OVER turn, '\d+', '')
                             || (100 + md5_number_lower(id) % 900)
                    WHEN first_name NOT NULL AND last_name NOT NULL
                        THEN first_name || ' ' || lead(last_name) OVER turn || '-' || lead(last_name, 2) OVER turn
                    WHEN regexp_matches(name, '\d$') THEN name || md5_number_lower(id) % 10
                    ELSE name || '-' || lead(last_name) OVER turn END AS patient_name
        FROM subjects, (SELECT max(abs(try_cast(id AS HUGEINT))) AS greatest_id FROM people WHERE length(id) <= 12)
        WINDOW turn AS (ORDER BY md5(id)) QUALIFY patient_name NOT NULL;

    -- The tests that a patient may lack: the labs of local codes and, where LOINC is used, tests that nobody has.
    CREATE VIEW tests_to_miss AS
        WITH asked AS (
            SELECT lab, description, code_system FROM labs JOIN concepts ON kind = 'observation' AND code = lab)
        SELECT lab, description FROM asked WHERE code_system <> 'LOINC'
        UNION ALL
        SELECT 'LOINC|' || key, value FROM (SELECT unnest(map_entries(MAP {UNRECORDED_LABS}), recursive := true))
        WHERE 'LOINC' IN (SELECT code_system FROM asked) AND 'LOINC|' || key NOT IN (SELECT code FROM concepts);
    CREATE VIEW unmeasured AS
        WITH similar_names AS MATERIALIZED (
            SELECT lab, r.description FROM tests_to_miss t, (SELECT DISTINCT description FROM observations) r
            WHERE alike(r.description, t.description))
        SELECT s.id AS patient_id, lab FROM subjects s, tests_to_miss
        EXCEPT SELECT patient_id, lab FROM observations JOIN similar_names USING (description);
"""

COHORTS = """
    CREATE TABLE diagnosed AS SELECT DISTINCT patient_id, code AS condition, bare_code, description FROM conditions;
    CREATE TABLE prescribed AS SELECT DISTINCT patient_id, code AS drug, bare_code, description FROM medications;
    CREATE TABLE common_conditions AS
        SELECT condition, count(*) AS patients FROM diagnosed WHERE clinical(description) AND is_illness(condition)
        GROUP BY ALL HAVING patients >= 3 ORDER BY patients DESC, condition LIMIT 30;
    CREATE TABLE latest AS
        SELECT l.*
        FROM (SELECT patient_id, code AS lab, unnest(max({'date': date, 'id': id, 'value': value, 'unit': unit}))
              FROM observations
              WHERE value NOT NULL AND date NOT NULL AND doubt IS NULL
                AND code IN (SELECT lab FROM labs WHERE high NOT NULL)
              GROUP BY patient_id, code) l
        JOIN labs USING (lab) WHERE in_unit(l.unit, labs.unit);
"""
"""The statements that make the tables which cohort questions share."""


def shared(tier: Tier) -> str:
    """The statements that every gold query needs. They leave `labs` to be filled."""
    views = [
        f"ALTER VIEW {table} RENAME TO stored_{table}; CREATE VIEW {table} AS SELECT {selected} FROM stored_{table};"
        for table, selected in _VIEWS.items()
    ]
    shifted = f"CREATE MACRO has_shifted_dates() AS {tier.shifted_dates};"
    return "\n".join([*views, shifted, _SHARED])


def charts() -> str:
    """The statements that cut the tables to the patients who are asked about."""
    statements = [f"CREATE TABLE subjects AS FROM people ORDER BY md5(id), id LIMIT {SUBJECTS};"]
    for table in ("encounters", *CODED_TABLES):
        statements.append(f"ALTER VIEW {table} RENAME TO all_{table};")
        if table in ("conditions", "medications"):
            statements.append(_LASTING.format(table=table, history=HISTORIES[table]))
        else:
            statements.append(
                f"CREATE TABLE {table} AS FROM all_{table} WHERE patient_id IN (SELECT id FROM subjects);"
            )
    return "\n".join([*statements, _CHARTS, _ABSENCES])
