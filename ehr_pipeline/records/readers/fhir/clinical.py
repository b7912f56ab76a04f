"""A patient's records, from the views of `resources`. What was entered in error, refuted or not done is no fact."""

from ehr_pipeline.records.readers.fhir.fields import VALUES
from ehr_pipeline.records.readers.fhir.macros import REASON, resolved, with_concept, with_reason

_OWNER = "source_file, source_row, patient_id, name_in(encounter) AS encounter_id"
_NO_ALLERGY = ("716186003", "409137002", "429625007", "428607008", "428197003", "716184000", "160244002")
"""SNOMED's codes for "no known allergy", of any kind or of one."""


def _marked(status: str, *words: str) -> str:
    """SQL for the reason to leave a resource out, if its status is one of these words or says that it is an error."""
    return f"CASE WHEN {status} IN {['entered-in-error', *words]} THEN 'marked ' || {status} END"


def _coded(rows: str) -> str:
    """A query's records, with the id of their encounter and the code of their `concept`."""
    return with_concept(resolved(rows, encounter_id="Encounter"), "concept")


def _problems(kind: str) -> str:
    """A query for the resources of the type Condition or AllergyIntolerance, which have the same fields."""
    verified = "problem_status(verificationStatus)"
    return _coded(
        f"""SELECT {_OWNER}, code AS concept, coalesce(onsetDateTime, onsetPeriod.start, recordedDate) AS start,
                   coalesce(abatementDateTime, abatementPeriod."end", abatementPeriod.start) AS stop,
                   CASE WHEN problem_status(clinicalStatus) IN ('inactive', 'remission', 'resolved')
                          OR coalesce(abatementString, abatementAge::VARCHAR, abatementRange::VARCHAR) NOT NULL
                        THEN 'ended'
                        WHEN problem_status(clinicalStatus) IN ('active', 'recurrence', 'relapse') THEN 'active'
                   END AS status,
                   {_marked(verified, "refuted")} AS left_out,
                   concat_ws('|',
                       CASE WHEN {verified} IN ('unconfirmed', 'provisional', 'differential') THEN 'not confirmed' END,
                       CASE WHEN coalesce(onsetDateTime, onsetPeriod.start) IS NULL AND recordedDate NOT NULL
                            THEN 'dated by when they were recorded' END) AS remark
            FROM {kind}"""
    )


CONDITIONS = _problems("Condition")

ALLERGIES = f"""
    SELECT * REPLACE (
        coalesce(status, 'active') AS status,
        coalesce(left_out, CASE WHEN code IN {_NO_ALLERGY} OR description ILIKE 'no known %allerg%'
                                THEN 'that say that there is no allergy' END) AS left_out)
    FROM ({_problems("AllergyIntolerance")})"""

PROCEDURES = with_reason(
    _coded(
        f"""SELECT {_OWNER}, code AS concept, coalesce(performedDateTime, performedPeriod.start) AS start,
                   performedPeriod."end" AS stop, {REASON},
                   {_marked("status", "not-done", "preparation")} AS left_out
            FROM Procedure"""
    )
)

_INGREDIENTS = """
    SELECT id, coalesce(words_of(part.itemCodeableConcept), part.itemReference.display) AS name,
           name_in(part.itemReference) AS item
    FROM (SELECT id, unnest(ingredient) AS part FROM named WHERE name IS NULL)"""

# A Medication with no words of its own is named by an identifier, as in MIMIC-IV on FHIR, or by its ingredients.
_DRUGS = f"""
    WITH named AS (
        SELECT id, code, ingredient,
               coalesce(code.coding[1].display, code.text,
                        [each.value FOR each IN identifier IF each.system LIKE '%medication-name'][1]) AS name
        FROM Medication),
    ingredients AS ({resolved(_INGREDIENTS, item="Medication")}),
    mixtures AS (
        SELECT i.id, string_agg(coalesce(i.name, n.name), ' + ' ORDER BY coalesce(i.name, n.name)) AS name
        FROM ingredients i LEFT JOIN named n ON n.id = i.item GROUP BY 1)
    SELECT id AS drug_id, code.coding AS drug_codings, coalesce(named.name, mixtures.name) AS drug_name
    FROM named LEFT JOIN mixtures USING (id)"""

# Several dosages, as of a taper, give no one dose.
_REQUESTS_AND_STATEMENTS = """
    SELECT *, [each FOR each IN contained IF '#' || each.id = medicationReference.reference][1] AS inside,
           name_in(medicationReference) AS drug, coalesce(dosageInstruction, dosage) AS dosages,
           CASE WHEN len(dosages) = 1 THEN dosages[1] END AS given,
           CASE WHEN len(dosages) = 1 THEN dosages[1].doseAndRate[1].doseQuantity END AS amount
    FROM (FROM MedicationRequest UNION ALL FROM MedicationStatement)"""

# The end of a prescription's validity counts as its stop only if the prescription is no longer active.
_ORDERS = f"""
    SELECT patient_id, coalesce(name_in(encounter), name_in(context)) AS encounter_id, source_file, source_row,
           CASE WHEN amount.comparator IS NULL THEN try_cast(amount.value AS DOUBLE) END AS dose,
           coalesce(amount.unit, amount.code) AS dose_unit, words_of(given.route) AS route,
           words_of(given.timing.code) AS frequency,
           coalesce(effectiveDateTime, effectivePeriod.start, dosageInstruction[1].timing.repeat.boundsPeriod.start,
                    dispenseRequest.validityPeriod.start, authoredOn, dateAsserted) AS start,
           coalesce(effectivePeriod."end", dosageInstruction[-1].timing.repeat.boundsPeriod."end",
                    CASE WHEN status <> 'active' THEN dispenseRequest.validityPeriod."end" END) AS stop,
           CASE WHEN status = 'active' THEN 'active' WHEN status IN ('completed', 'stopped') THEN 'ended' END AS status,
           coalesce(medicationCodeableConcept, {{
               coding: coalesce(drug_codings, inside.code.coding),
               text: coalesce(drug_name, inside.code.text, medicationReference.display, nullif(array_to_string(
                   [words_of(each.itemCodeableConcept) FOR each IN inside.ingredient], ' + '), ''))}}) AS concept,
           {REASON},
           coalesce({_marked("status", "cancelled", "draft", "not-taken", "intended")},
                    CASE WHEN doNotPerform = 'true' THEN 'that forbid the drug'
                         WHEN intent IN ('proposal', 'option') THEN 'that are only proposed' END) AS left_out
    FROM ({resolved(_REQUESTS_AND_STATEMENTS, drug="Medication")}) LEFT JOIN ({_DRUGS}) ON drug_id = drug"""

MEDICATIONS = with_reason(_coded(_ORDERS))

_OBSERVED = f"""{_OWNER}, coalesce(effectiveDateTime, effectiveInstant, effectivePeriod.start, issued) AS date,
                {_marked("status", "cancelled")} AS marked"""
_VALUE_FIELDS = [name for name in VALUES if name != "code"]
_HAS_VALUE = " OR ".join(f"{name} NOT NULL" for name in _VALUE_FIELDS)

# Each component is a value. A panel is one too only if it has a value of its own.
_VALUES = f"""
    SELECT {_OBSERVED}, hasMember NOT NULL AND NOT ({_HAS_VALUE}) AS only_groups, {", ".join(VALUES)}
    FROM Observation WHERE coalesce(len(component), 0) = 0 OR {_HAS_VALUE}
    UNION ALL
    SELECT {_OBSERVED}, false, unnest(component, max_depth := 2) FROM Observation WHERE component NOT NULL"""

OBSERVATIONS = _coded(
    f"""SELECT patient_id, encounter_id, date, code AS concept, source_file, source_row,
               CASE WHEN valueQuantity.comparator IS NULL AND isfinite(number) THEN number END AS value,
               coalesce(coalesce(valueQuantity.comparator, '') || regexp_replace(valueQuantity.value, '[.]0$', ''),
                        words_of(valueCodeableConcept), valueString, valueBoolean, valueTime, valueDateTime,
                        CASE WHEN valueRange NOT NULL
                             THEN concat(valueRange ->> '$.low.value', '-', valueRange ->> '$.high.value') END,
                        (valueRatio ->> '$.numerator.value') || ':' || (valueRatio ->> '$.denominator.value'),
                        (valuePeriod ->> 'start') || coalesce(' to ' || (valuePeriod ->> 'end'), '')) AS value_text,
               coalesce(valueQuantity.unit, valueQuantity.code, valueRange ->> '$.low.unit') AS unit,
               coalesce(marked, CASE WHEN only_groups THEN 'that only group other values' END) AS left_out
        FROM (SELECT *, try_cast(coalesce(valueQuantity.value, valueInteger) AS DOUBLE) AS number FROM ({_VALUES}))"""
)

# Of a note's attachments, the first that is text is read, whether it holds its data or refers to a Binary.
_DOCUMENTS = resolved(
    """SELECT *, name_in(context.encounter[1]) AS encounter_id, url_name(attached.url) AS binary_id
       FROM (SELECT *, [each.attachment FOR each IN content IF is_text(each.attachment.contentType)][1] AS attached
             FROM DocumentReference)""",
    encounter_id="Encounter",
    binary_id="Binary",
)

NOTES = f"""
    SELECT patient_id, encounter_id, date, title, left_out, source_file, source_row,
           CASE WHEN media_type ILIKE '%html%' THEN without_tags(decoded(bytes)) ELSE decoded(bytes) END AS text
    FROM (SELECT patient_id, encounter_id, coalesce(date, context.period.start) AS date, source_file, source_row,
                 coalesce(type ->> '$.coding[0].display', type ->> 'text', description) AS title,
                 coalesce({_marked("status")}, {_marked("docStatus")}) AS left_out,
                 coalesce(attached.contentType, binary_type) AS media_type,
                 base64_bytes(coalesce(attached.data, binary_data)) AS bytes
          FROM ({_DOCUMENTS})
          LEFT JOIN (SELECT id AS binary_id, contentType AS binary_type, data AS binary_data FROM "Binary"
                     WHERE is_text(contentType)) USING (binary_id))"""
