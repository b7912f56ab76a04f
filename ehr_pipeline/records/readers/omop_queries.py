"""OMOP's tables as ours. The few concept ids named here are those that must be understood with no vocabulary."""

from collections.abc import Mapping

from ehr_pipeline.records import absence
from ehr_pipeline.records.readers.free_text import bound, dosage_in
from ehr_pipeline.records.reading import ALWAYS_READ
from ehr_pipeline.records.tidy import one_for_each_id

_VISIT_CLASSES = {
    "inpatient": (9201, 262, 8717, 38004515),
    "emergency": (9203, 8870, 581381),
    "outpatient": (9202, 8756, 8883, 581477, 38004207),
    "icu": (32037, 581379),
    "observation": (581385,),
    "urgentcare": (8782,),
    "home": (581476,),
    "virtual": (5083, 722455),
    "snf": (42898160, 8863, 8676),
}
_GENDERS = {"M": (8507,), "F": (8532,)}
_RACES = {"white": (8527,), "black": (8516,), "asian": (8515,), "native": (8657,), "hawaiian": (8557,)}
_ETHNICITIES = {"hispanic": (38003563,), "nonhispanic": (38003564,)}
_OPERATORS = {"<": (4171756,), "<=": (4171754,), ">": (4172704,), ">=": (4171755,)}
_ROUTES = {"PO": (4132161,), "IV": (4171047,), "SC": (4142048,), "IM": (4302612,)}
_STAYS = (*(id for kind in ("inpatient", "icu", "observation", "emergency") for id in _VISIT_CLASSES[kind]), 8883)
"""The visits in which a hospital gives drugs. The last is a surgical center's."""
_STILL_PATIENT = (32220,)
_CONDITION_TYPES = {
    "problem": (32840, 38000245),
    "billed": (32810, 32821, 32844, 32845, 32846, 32853, 32854, 32855, 32859, 32860, 32861, 32871, 32872, 32873),
}
_CONDITION_STATUSES = {"resolved": (32906,), "preliminary": (32899, 4033240, 32892)}
_DRUG_TYPES = {
    "given": (32818, 38000179, 38000180, 581373),
    "at home": (32825, 32830, 32857, 32865, 32869, 38000175, 38000176, 38000178, 44787730),
}
"""Administrations; and dispensings, medication lists and patients' reports. Other types are orders or say nothing."""
_ANSWERS = {"yes": (4188539, 45877994, 4181412, 9191), "no": (4188540, 45878245, 4132135, 9189)}
_HISTORY_OF = (1340204, 4214956)
_DRUG_ALLERGY = (439224,)
_ANY_ALLERGY = (*_DRUG_ALLERGY, 4169307, 43530807, 4188027, 40772948)
"""The concepts that leave the allergen to the observation's value. `_ANY_ALLERGY_NAME` finds the others."""
_CLASS = "(drug|medication|substance|food)s?"
_ANY_ALLERGY_NAME = (
    f"(history of )?(({_CLASS} )?allerg(y|ies)|allergic disposition|propensity to adverse reactions?)( to {_CLASS})?"
)
_ALLERGY_NAME = "(history of )?(allergy|propensity to adverse reactions?) to .*|.* allergy|no known .*allerg.*"
_NO_ALLERGY_NAME = r"\b(family|fh|maternal|paternal|risk|suspected|test|screening|for|about)\b"


def _is(column: str, concepts: tuple[int, ...]) -> str:
    """SQL for whether a column holds one of these concept ids."""
    return f"coalesce({column} IN {[str(concept) for concept in concepts]}, false)"


def _word(column: str, words: Mapping[str, tuple[int, ...]]) -> str:
    """SQL for our word for the concept id in a column, which is NULL for an id that `words` does not list."""
    cases = (f"WHEN '{concept}' THEN '{word}'" for word, concepts in words.items() for concept in concepts)
    return f"CASE {column} {' '.join(cases)} END"


def _name(column: str) -> str:
    """SQL for the vocabulary's name of the concept id in a column."""
    return f"(SELECT name FROM vocabulary WHERE vocabulary.id = {column})"


def _when(prefix: str) -> str:
    """SQL for an event's time. OMOP requires only the date, so the time is believed only if it falls on that date."""
    day, time = f"{prefix}_date", f"{prefix}_datetime"
    return f"CASE WHEN {day} IS NULL OR left({time}, 10) = left({day}, 10) THEN {time} ELSE left({day}, 10) END"


def _events(table: str, prefix: str) -> str:
    """A query for a table's rows with their code, system and description.

    These come from the first that a row has of its standard concept, its source concept, its source value and its bare
    concept id. A source value that stands for several source concepts, as a code of both ICDs does, gains their ids.
    """
    written, concept_id = f"{prefix}_source_value", f"nullif({prefix}_concept_id, '0')"
    source_id = f"nullif({prefix}_source_concept_id, '0')"
    return f"""
        SELECT *, person_id AS patient_id, visit_occurrence_id AS encounter_id, unnest(CASE
            WHEN standard.code NOT NULL THEN standard
            WHEN source.code NOT NULL THEN source
            WHEN contains({written}, ' ') THEN {{code: NULL, code_system: NULL, description: {written}}}
            WHEN {written} NOT NULL THEN {{
                code: concat({written}, CASE WHEN is_ambiguous THEN '#' || {source_id} END),
                code_system: 'local', description: NULL}}
            ELSE {{code: {concept_id}, code_system: 'OMOP', description: NULL}} END)
        FROM source_{table}
        LEFT JOIN (SELECT {written}, min({source_id}) <> max({source_id}) AS is_ambiguous
                   FROM source_{table} GROUP BY ALL) USING ({written})
        LEFT JOIN ({_CONCEPTS}) AS s(standard_id, standard) ON standard_id = {prefix}_concept_id
        LEFT JOIN ({_CONCEPTS}) AS o(source_id, source) ON source_id = {prefix}_source_concept_id"""


_CONCEPTS = "SELECT id, {code: code, code_system: system, description: name} FROM vocabulary"
_CODED = "patient_id, encounter_id, code, code_system, description, source_file, source_row"
_PLACES = "LEFT JOIN (SELECT location_id, min(city) AS city, min(state) AS state FROM source_location GROUP BY ALL)"
_UNIT = "coalesce((SELECT code FROM vocabulary WHERE vocabulary.id = unit_concept_id), unit_source_value)"

# Concept 0 says that nothing matched. A vocabulary with tabs is read without quoting, but may have quoted a name.
VOCABULARY = """
    SELECT concept_id AS id, min(vocabulary_id) AS system, min(concept_code) AS code,
           min(CASE WHEN regexp_full_match(concept_name, '"([^"]|"")*"') THEN replace(concept_name[2:-2], '""', '"')
                    ELSE concept_name END) AS name
    FROM source_concept WHERE concept_id <> '0' GROUP BY ALL"""

# Drugs are left to the terminology: ATC puts an ingredient in the classes of all its forms and combinations.
ANCESTRY = """
    SELECT kind, code_system, used.code,
           list_sort(list(DISTINCT concat_ws('|', above.system, above.code, above.name))) AS ancestors
    FROM (SELECT DISTINCT 'condition' AS kind, code_system, code FROM conditions
          UNION SELECT 'procedure', code_system, code FROM procedures) used
    JOIN vocabulary own ON (own.system, own.code) = (code_system, used.code)
    JOIN source_concept_ancestor ON descendant_concept_id = own.id AND ancestor_concept_id <> own.id
    JOIN vocabulary above ON above.id = ancestor_concept_id
    GROUP BY ALL"""

# A death of which only the year is known is put on 31 December. A time of day or a visit shows when that day is meant.
_DEATHS = """
    SELECT person_id, 'deceased' AS vital_status, min(death_date) FILTER (
        death_date[6:10] <> '12-31' OR moment(death_datetime)::TIME <> '00:00'
        OR (person_id, left(death_date, 10)) IN (
            SELECT (person_id, left(visit_end_date, 10)) FROM source_visit_occurrence)) AS death_date
    FROM source_death GROUP BY ALL"""

PATIENTS = f"""
    SELECT person_id AS id, year_of_birth AS birth_year, death_date, vital_status, city, state, source_file, source_row,
           coalesce(try(make_date(year_of_birth::INTEGER, month_of_birth::INTEGER, day_of_birth::INTEGER))::VARCHAR,
                    -- Where the day is unknown, the model's conventions fill in the first of a month or June 15.
                    CASE WHEN birth_datetime[9:10] <> '01' AND birth_datetime[6:10] <> '06-15'
                         THEN left(birth_datetime, 10) END) AS birth_date,
           coalesce({_word("gender_concept_id", _GENDERS)}, gender_source_value) AS gender,
           coalesce({_word("race_concept_id", _RACES)}, {_name("race_concept_id")}, race_source_value) AS race,
           coalesce({_word("ethnicity_concept_id", _ETHNICITIES)}, ethnicity_source_value) AS ethnicity
    FROM source_person
    LEFT JOIN ({_DEATHS}) USING (person_id)
    {_PLACES} USING (location_id)"""

# A visit that goes on has the day of the export as its end.
_VISIT_END = f"CASE WHEN NOT {_is('visit_type_concept_id', _STILL_PATIENT)} THEN {_when('visit_end')} END"
_OWN_VISIT = f"""
    LEFT JOIN (SELECT DISTINCT visit_occurrence_id, person_id, {_is("visit_concept_id", _STAYS)} AS is_stay,
                      moment({_VISIT_END})::DATE AS discharged
               FROM source_visit_occurrence) USING (visit_occurrence_id, person_id)"""

# Where a source has one date, the model lets it stand for the end too, and a claim ends with its visit.
_CONDITIONS = f"""
    SELECT {_CODED}, start,
           CASE WHEN type = 'problem' OR state = 'resolved' THEN condition_end_date
                WHEN type = 'billed' OR written_day(condition_end_date) IN (written_day(start), discharged) THEN NULL
                ELSE condition_end_date END AS stop,
           CASE WHEN state = 'resolved' THEN 'ended' WHEN type = 'problem' AND stop IS NULL THEN 'active' END AS status,
           CASE WHEN state = 'preliminary' THEN 'unconfirmed' END AS doubt,
           CASE WHEN stop IS NULL AND condition_end_date NOT NULL THEN 'whose end is only that of a visit or claim' END
               AS remark
    FROM (SELECT *, coalesce(condition_start_date, condition_start_datetime) AS start,
                 {_word("condition_type_concept_id", _CONDITION_TYPES)} AS type,
                 {_word("condition_status_concept_id", _CONDITION_STATUSES)} AS state
          FROM ({_events("condition_occurrence", "condition")}) {_OWN_VISIT})"""

_DRUG_TYPE = _word("drug_type_concept_id", _DRUG_TYPES)
# Whether the export is one of hospital orders, but for a stray row in a hundred. Those whom every tier reads decide it.
_IS_OF_STAYS = f"""(
    SELECT avg((is_stay IS TRUE AND {_DRUG_TYPE} IS DISTINCT FROM 'at home' AND coalesce(
        written_day(drug_exposure_end_date) <= greatest(discharged, written_day(drug_exposure_start_date)) + 1, true)
    )::INTEGER) >= 0.99
    FROM source_drug_exposure {_OWN_VISIT} WHERE person_id IN (SELECT id FROM everyone WHERE place <= {ALWAYS_READ}))"""

# The model requires an end. With none in the source it is the day of the start, or the last of 30 days, or that of the
# first supply. An order in a stay is for the stay unless it clearly outlasts it, as a prescription at discharge does.
_EXPOSURES = f"""
    SELECT *, {_DRUG_TYPE} AS type, try_cast(days_supply AS INTEGER) AS supply, {dosage_in("sig")} AS dosage,
           {_when("drug_exposure_start")} AS start, {_when("drug_exposure_end")} AS written_end,
           moment(start)::DATE AS first_day, moment(written_end)::DATE - first_day AS days,
           coalesce(type = 'given' OR code_system = 'CVX', false) AS was_given,
           coalesce(verbatim_end_date IS NULL AND refills > 0 AND supply > 0 AND days <= supply, false)
               AS has_refills,
           coalesce(verbatim_end_date IS NULL AND NOT was_given AND coalesce(supply, 0) <= 0 AND days IN (0, 29)
                    AND moment(written_end)::TIME IN (moment(start)::TIME, '00:00', '23:59:59'), false) AS has_no_end,
           is_stay AND type IS DISTINCT FROM 'at home' AND NOT has_refills AND CASE
               WHEN was_given THEN true
               WHEN days IS NULL OR has_no_end THEN {_IS_OF_STAYS} OR (days = 0 AND first_day < discharged)
               ELSE first_day + days::INTEGER <= discharged + 1 END AS is_inpatient
    FROM ({_events("drug_exposure", "drug")}) {_OWN_VISIT}"""
# `quantity` is all that was dispensed, which is the dose only of an administration.
_MEDICATIONS = f"""
    SELECT {_CODED}, start, CASE WHEN is_inpatient THEN 'inpatient' END AS setting,
           CASE WHEN has_refills OR (has_no_end AND is_inpatient IS NOT TRUE) THEN NULL
                WHEN left(verbatim_end_date, 10) = left(written_end, 10) THEN written_end
                ELSE coalesce(verbatim_end_date, written_end) END AS stop,
           CASE WHEN was_given OR stop_reason NOT NULL THEN 'ended' WHEN has_refills THEN 'active' END AS status,
           CASE WHEN has_refills THEN try(first_day + (supply * (refills + 1))::INTEGER)::VARCHAR END
               AS valid_until,
           CASE WHEN is_measured THEN quantity ELSE dosage.dose::DOUBLE END AS dose,
           CASE WHEN is_measured THEN dose_unit_source_value ELSE dosage.unit END AS dose_unit,
           dosage.frequency AS frequency,
           coalesce({_name("route_concept_id")}, route_source_value, {_word("route_concept_id", _ROUTES)}) AS route,
           CASE WHEN supply < 0 OR quantity < 0 THEN 'that reverse a claim' END AS left_out,
           CASE WHEN sig NOT NULL AND dosage IS NULL THEN 'whose sig gives no single dose' END AS remark
    FROM (SELECT *, type = 'given' AND quantity > 0 AND dose_unit_source_value NOT NULL AS is_measured
          FROM ({_EXPOSURES}))"""


def _results(rows: str, written: str, operator: str = "NULL") -> str:
    """A query for measurements or observations. A bound is a number with an operator, or shows only in the text."""
    return rf"""
        SELECT {_CODED}, date, {_UNIT} AS unit,
               CASE WHEN bound IS NULL THEN coalesce(value_as_number, CASE
                   WHEN answer IS NULL AND regexp_full_match({written}, '-?\d*\.?\d+') THEN {written}::DOUBLE END)
               END AS value,
               coalesce(bound, value_as_number_text, answer, {written}) AS value_text
        FROM (SELECT *, {_name("value_as_concept_id")} AS answer,
                     coalesce({operator} || regexp_replace(value_as_number::VARCHAR, '[.]0$', ''), {bound(written)})
                         AS bound
              FROM ({rows}))"""


# Version 5.3 may have the time of day in a column of its own.
_MEASURED = f"""
    SELECT *, CASE WHEN moment({_when("measurement")})::TIME = '00:00' AND try_cast(measurement_time AS TIME) NOT NULL
                   THEN left(measurement_date, 10) || ' ' || measurement_time::TIME
                   ELSE {_when("measurement")} END AS date
    FROM ({_events("measurement", "measurement")})"""

# The model keeps allergies among the observations: as "Allergy to X", as "Allergy to drug" with X as the value, or as
# a "History of" with the allergy as the value.
_OBSERVED = f"""
    SELECT *, {_when("observation")} AS date, coalesce(value_as_string, value_source_value) AS written,
           {_is("observation_concept_id", _HISTORY_OF)} AS is_history,
           lower(if(is_history, valued.description, description)) AS subject,
           {_is("observation_concept_id", _ANY_ALLERGY)}
               OR coalesce(regexp_full_match(subject, '{_ANY_ALLERGY_NAME}'), false) AS is_any_allergy,
           is_any_allergy OR coalesce(regexp_full_match(subject, '{_ALLERGY_NAME}')
                                      AND NOT regexp_matches(subject, '{_NO_ALLERGY_NAME}'), false) AS is_allergy
    FROM ({_events("observation", "observation")})
    LEFT JOIN ({_CONCEPTS}) AS v(valued_id, valued) ON valued_id = value_as_concept_id"""
_ALLERGIES = f"""
    SELECT patient_id, encounter_id, date AS start, 'active' AS status, source_file, source_row, unnest(CASE
               WHEN is_history THEN valued
               WHEN NOT is_any_allergy OR answer NOT NULL THEN observed
               WHEN valued NOT NULL THEN valued
               WHEN written NOT NULL THEN {{code: NULL, code_system: NULL, description: written}}
               WHEN value_as_concept_id <> '0'
                   THEN {{code: value_as_concept_id, code_system: 'OMOP', description: NULL}}
               ELSE observed END),
           CASE WHEN answer = 'no' AND is_any_allergy THEN CASE
               WHEN {_is("observation_concept_id", _DRUG_ALLERGY)} OR regexp_matches(subject, 'drug|medication')
                   THEN '{absence.NONE_TO_DRUGS}'
               WHEN contains(subject, 'food') IS NOT TRUE THEN '{absence.NONE_KNOWN}' END END AS absence,
           CASE WHEN answer = 'no' AND absence IS NULL THEN 'that were denied' END AS left_out
    FROM (SELECT *, {{code: code, code_system: code_system, description: description}} AS observed,
                 coalesce({_word("value_as_concept_id", _ANSWERS)}, CASE
                     WHEN said IN ('yes', 'y', 'true', 'present', 'positive') THEN 'yes'
                     WHEN said IN ('no', 'n', 'false', 'absent', 'negative', 'denied', 'denies') THEN 'no' END
                 ) AS answer
          FROM (SELECT *, lower(coalesce(valued.description, written)) AS said FROM ({_OBSERVED}) WHERE is_allergy))"""

QUERIES = {
    "organizations": one_for_each_id(f"""
        SELECT care_site_id AS id, care_site_name AS name, city, state, source_file, source_row
        FROM source_care_site {_PLACES} USING (location_id)"""),
    "providers": one_for_each_id(f"""
        SELECT provider_id AS id, nullif(care_site_id, '0') AS organization_id, provider_name AS name,
               {_word("gender_concept_id", _GENDERS)} AS gender,
               coalesce({_name("specialty_concept_id")}, specialty_source_value) AS specialty, source_file, source_row
        FROM source_provider"""),
    "encounters": f"""
        SELECT visit_occurrence_id AS id, person_id AS patient_id, nullif(provider_id, '0') AS provider_id,
               nullif(care_site_id, '0') AS organization_id, {_when("visit_start")} AS start,
               {_VISIT_END} AS stop, {_word("visit_concept_id", _VISIT_CLASSES)} AS encounter_class,
               coalesce({_name("visit_concept_id")}, {_name("visit_source_concept_id")}) AS description,
               CASE WHEN encounter_class IS NULL THEN 'of an unknown kind' END AS remark, source_file, source_row
        FROM source_visit_occurrence""",
    "conditions": _CONDITIONS,
    "medications": _MEDICATIONS,
    "procedures": f"""
        SELECT {_CODED}, {_when("procedure")} AS start, {_when("procedure_end")} AS stop
        FROM ({_events("procedure_occurrence", "procedure")})""",
    "observations": f"""
        {_results(_MEASURED, "value_source_value", _word("operator_concept_id", _OPERATORS))}
        UNION ALL BY NAME {_results(f"FROM ({_OBSERVED}) WHERE NOT is_allergy", "written")}""",
    "allergies": _ALLERGIES,
    "notes": f"""
        SELECT person_id AS patient_id, visit_occurrence_id AS encounter_id, {_when("note")} AS date,
               coalesce(note_title, {_name("note_class_concept_id")}) AS title, note_text AS text,
               source_file, source_row
        FROM source_note""",
}
