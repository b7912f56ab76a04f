"""Observations: one for the value of a resource, and one for each of its components."""

from ehr_pipeline.records.readers.fhir.fields import VALUES
from ehr_pipeline.records.readers.fhir.macros import OWNER, coded, disowned, resolved

_HAS_VALUE = " OR ".join(f"{name} NOT NULL" for name in VALUES if name.startswith("value"))

_SPECIMENS = "SELECT id AS specimen_id, words_of(concept_in(type)) AS specimen_type FROM Specimen"

# An observation with a focus is about something else, such as a fetus or a donor.
_RESOURCES = f"""
    SELECT id, {OWNER}, coalesce(effectiveDateTime, effectiveInstant, effectivePeriod.start, issued) AS date,
           CASE WHEN status = 'preliminary' THEN 'unconfirmed' END AS doubt,
           coalesce({disowned("status", "cancelled", "registered")},
                    CASE WHEN len([each FOR each IN focus IF name_in(each) IS DISTINCT FROM name_in(subject)]) > 0
                         THEN 'that are not about the patient' END) AS no_fact,
           name_in(specimen) AS specimen_id,
           coalesce([words_of(concept_in(part.type)) FOR part IN contained
                     IF '#' || part.id = specimen.reference][1], specimen.display) AS stated_specimen,
           category, note, hasMember, derivedFrom, component, {", ".join(VALUES)}
    FROM Observation"""
_WITH_SPECIMENS = f"""
    SELECT * EXCLUDE (specimen_id, specimen_type, stated_specimen), coalesce(specimen_type, stated_specimen) AS specimen
    FROM ({resolved(_RESOURCES, specimen_id="Specimen")}) LEFT JOIN ({_SPECIMENS}) USING (specimen_id)"""

# A panel is a value too only if it has one of its own.
_VALUES = f"""
    SELECT * EXCLUDE (component, {", ".join(VALUES)}), false AS is_component,
           {", ".join(VALUES)}, coalesce(len(hasMember), len(component), 0) > 0 AND NOT ({_HAS_VALUE}) AS only_groups
    FROM ({_WITH_SPECIMENS})
    UNION ALL
    SELECT * EXCLUDE (component, {", ".join(VALUES)}), true, unnest(component, max_depth := 2), false
    FROM ({_WITH_SPECIMENS}) WHERE component NOT NULL"""


def _written(quantity: str) -> str:
    """SQL for the number of a quantity in JSON, after its comparator."""
    return f"coalesce({quantity} ->> 'comparator', '') || numeral({quantity} ->> 'value')"


_LOW, _HIGH = _written("(valueRange -> 'low')"), _written("(valueRange -> 'high')")
_TEXT = f"""coalesce(
    coalesce(valueQuantity.comparator, '') || numeral(valueQuantity.value),
    words_of(valueCodeableConcept), valueString, valueInteger, valueBoolean, valueTime, valueDateTime,
    {_LOW} || '-' || {_HIGH}, '>=' || {_LOW}, '<=' || {_HIGH},
    {_written("(valueRatio -> 'numerator')")} || ':' || {_written("(valueRatio -> 'denominator')")},
    (valuePeriod ->> 'start') || coalesce(' to ' || (valuePeriod ->> 'end'), ''), words_of(interpretation[1]))"""

# A lab may send a number as a string.
_NUMBER = r"""try_cast(coalesce(
    CASE WHEN valueQuantity.comparator IS NULL THEN valueQuantity.value END, valueInteger,
    CASE WHEN trim(valueString) SIMILAR TO '-?\d*\.?\d+' THEN valueString END) AS DOUBLE)"""

_GRADES = ["S", "I", "R", "SDD", "NS"]
_GRADE = f"""[
    coding.code FOR coding IN flatten([each.coding FOR each IN list_prepend(valueCodeableConcept, interpretation)])
    IF coding.code IN {_GRADES} AND regexp_matches(coding.system, '(?i)interpretation|0078')][1]"""

RESULTS = coded(
    f"""SELECT * EXCLUDE ({", ".join(VALUES)}), code AS concept, {_NUMBER} AS number, {_TEXT} AS value_text,
               coalesce(valueQuantity.unit, valueQuantity.code, valueRange ->> '$.low.unit',
                        valueRange ->> '$.high.unit') AS unit,
               valueCodeableConcept NOT NULL AS is_coded, {_GRADE} AS grade,
               dataAbsentReason NOT NULL OR valueCodeableConcept NOT NULL AS says_why_absent
        FROM ({_VALUES})"""
)
"""Each value, with all that says whether it is microbiology."""

IS_ORGANISM = "code_system LIKE '%/mimic-microbiology-organism'"
"""MIMIC-IV on FHIR gives an organism as the code of an observation. Others give it as a culture's value."""
IS_SUSCEPTIBILITY = """(grade NOT NULL OR code_system LIKE '%/mimic-microbiology-antibiotic'
                        OR (description ILIKE '%[susceptibility]%' AND NOT only_groups))"""

# Outside LOINC, a test has one name in blood and in urine.
_NAME = """CASE
    WHEN code_system IS DISTINCT FROM 'LOINC' AND NOT regexp_matches(specimen, '(?i)blood|serum|plasma')
     AND NOT contains(lower(description), lower(specimen))
    THEN description || ' (' || specimen || ')' ELSE description END"""

OBSERVATIONS = f"""
    SELECT patient_id, encounter_id, date, code, code_system, {_NAME} AS description, value_text, unit, doubt,
           CASE WHEN isfinite(number) THEN number END AS value, source_file, source_row,
           coalesce(no_fact, CASE WHEN {IS_ORGANISM} OR {IS_SUSCEPTIBILITY} THEN 'that are read as microbiology'
                                  WHEN only_groups THEN 'that only group other values'
                                  WHEN value_text IS NULL AND says_why_absent THEN 'with no result' END) AS left_out
    FROM results WHERE is_component OR NOT only_groups OR hasMember NOT NULL"""
