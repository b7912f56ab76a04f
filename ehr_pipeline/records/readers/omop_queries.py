"""OMOP's tables as ours. The few concept ids named here are those that must be understood with no vocabulary."""

from collections.abc import Mapping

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
_STATUSES = {"active": (32840, 38000245)}
"""The types of a problem list's entries, which go on until they end. Most other diagnoses are never given an end."""
_ALLERGY_IDS = "('439224', '4169307', '43530807', '4188027')"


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
    concept id.
    """
    written, concept_id = f"{prefix}_source_value", f"nullif({prefix}_concept_id, '0')"
    return f"""
        SELECT *, person_id AS patient_id, visit_occurrence_id AS encounter_id, unnest(CASE
            WHEN standard.code NOT NULL THEN standard
            WHEN source.code NOT NULL THEN source
            WHEN contains({written}, ' ') THEN {{code: NULL, code_system: NULL, description: {written}}}
            WHEN {written} NOT NULL THEN {{code: {written}, code_system: 'local', description: NULL}}
            ELSE {{code: {concept_id}, code_system: 'OMOP', description: NULL}} END)
        FROM source_{table}
        LEFT JOIN ({_CONCEPTS}) AS s(standard_id, standard) ON standard_id = {prefix}_concept_id
        LEFT JOIN ({_CONCEPTS}) AS o(source_id, source) ON source_id = {prefix}_source_concept_id"""


_CONCEPTS = "SELECT id, {code: code, code_system: system, description: name} FROM vocabulary"
_CODED = "patient_id, encounter_id, code, code_system, description, source_file, source_row"
_PLACES = "LEFT JOIN (SELECT location_id, min(city) AS city, min(state) AS state FROM source_location GROUP BY ALL)"
_UNIT = "coalesce((SELECT code FROM vocabulary WHERE vocabulary.id = unit_concept_id), unit_source_value)"

PATIENTS = f"""
    SELECT person_id AS id, year_of_birth AS birth_year, death_date, city, state, source_file, source_row,
           coalesce(try(make_date(year_of_birth::INTEGER, month_of_birth::INTEGER, day_of_birth::INTEGER))::VARCHAR,
                    -- Where the day is unknown, the model's conventions fill in the first of a month or June 15.
                    CASE WHEN birth_datetime[9:10] <> '01' AND birth_datetime[6:10] <> '06-15'
                         THEN left(birth_datetime, 10) END) AS birth_date,
           coalesce({_word("gender_concept_id", _GENDERS)}, gender_source_value) AS gender,
           coalesce({_word("race_concept_id", _RACES)}, {_name("race_concept_id")}, race_source_value) AS race,
           coalesce({_word("ethnicity_concept_id", _ETHNICITIES)}, ethnicity_source_value) AS ethnicity
    FROM source_person
    LEFT JOIN (SELECT person_id, min(death_date) AS death_date FROM source_death GROUP BY ALL) USING (person_id)
    {_PLACES} USING (location_id)"""

# A limit such as <5 is a number with an operator, or shows only in the source value.
_MEASUREMENTS = f"""
    SELECT {_CODED}, {_when("measurement")} AS date, {_UNIT} AS unit,
           CASE WHEN bound IS NULL THEN value_as_number END AS value,
           coalesce(bound, value_as_number_text, {_name("value_as_concept_id")}, value_source_value) AS value_text
    FROM (SELECT *, coalesce({_word("operator_concept_id", _OPERATORS)}
                                 || regexp_replace(value_as_number::VARCHAR, '[.]0$', ''),
                             CASE WHEN value_source_value[1] IN ('<', '>') THEN value_source_value END) AS bound
          FROM ({_events("measurement", "measurement")}))"""

# The model keeps allergies among the observations: as "Allergy to X", or as "Allergy to drug" with X as the value.
_OBSERVED = f"""
    SELECT *, {_when("observation")} AS date,
           coalesce(observation_concept_id IN {_ALLERGY_IDS} OR description ILIKE 'allergy to %', false) AS is_allergy
    FROM ({_events("observation", "observation")})"""
_ALLERGIES = f"""
    SELECT patient_id, encounter_id, date AS start, 'active' AS status, source_file, source_row, unnest(CASE
        WHEN observation_concept_id NOT IN {_ALLERGY_IDS} THEN observed
        WHEN substance NOT NULL THEN substance
        WHEN value_as_string NOT NULL THEN {{code: NULL, code_system: NULL, description: value_as_string}}
        ELSE observed END)
    FROM (SELECT *, {{code: code, code_system: code_system, description: description}} AS observed FROM ({_OBSERVED}))
    LEFT JOIN ({_CONCEPTS}) AS v(substance_id, substance) ON substance_id = value_as_concept_id
    WHERE is_allergy"""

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
               {_when("visit_end")} AS stop, {_word("visit_concept_id", _VISIT_CLASSES)} AS encounter_class,
               coalesce({_name("visit_concept_id")}, {_name("visit_source_concept_id")}) AS description,
               CASE WHEN encounter_class IS NULL THEN 'of an unknown kind' END AS remark, source_file, source_row
        FROM source_visit_occurrence""",
    "conditions": f"""
        SELECT {_CODED}, coalesce(condition_start_date, condition_start_datetime) AS start, condition_end_date AS stop,
               {_word("condition_type_concept_id", _STATUSES)} AS status
        FROM ({_events("condition_occurrence", "condition")})""",
    "medications": f"""
        SELECT {_CODED}, {_when("drug_exposure_start")} AS start, {_when("drug_exposure_end")} AS stop,
               coalesce(route_source_value, {_name("route_concept_id")}) AS route
        FROM ({_events("drug_exposure", "drug")})""",
    "procedures": f"""
        SELECT {_CODED}, {_when("procedure")} AS start, {_when("procedure_end")} AS stop
        FROM ({_events("procedure_occurrence", "procedure")})""",
    "observations": f"""
        {_MEASUREMENTS}
        UNION ALL BY NAME
        SELECT {_CODED}, date, {_UNIT} AS unit, value_as_number AS value,
               coalesce(value_as_number_text, value_as_string, {_name("value_as_concept_id")}, value_source_value)
                   AS value_text
        FROM ({_OBSERVED}) WHERE NOT is_allergy""",
    "allergies": _ALLERGIES,
    "notes": f"""
        SELECT person_id AS patient_id, visit_occurrence_id AS encounter_id, {_when("note")} AS date,
               coalesce(note_title, {_name("note_class_concept_id")}) AS title, note_text AS text,
               source_file, source_row
        FROM source_note""",
}
