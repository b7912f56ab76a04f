"""A patient's records, from the views of `resources`. What was entered in error, refuted or not done is no fact."""

from ehr_pipeline.records.readers.fhir.fields import VALUES
from ehr_pipeline.records.readers.fhir.macros import resolved, with_concept
from ehr_pipeline.records.readers.fhir.people import REASON

_OWNER = f"patient_id, {resolved('Encounter', 'name_in(encounter)')} AS encounter_id"
_NO_ALLERGY = ("716186003", "409137002", "429625007", "428607008", "428197003", "716184000", "160244002")
"""SNOMED's codes for "no known allergy", of any kind or of one."""


def _marked(status: str, *words: str) -> str:
    """The reason for leaving a resource out, if its status is one of these words or says that it is an error."""
    return f"CASE WHEN {status} IN {['entered-in-error', *words]} THEN 'marked ' || {status} END"


def _problems(kind: str) -> str:
    """Conditions and allergies have the same fields."""
    verified = "status_in(verificationStatus)"
    return with_concept(
        f"""SELECT {_OWNER}, code AS concept, coalesce(onsetDateTime, onsetPeriod.start, recordedDate) AS start,
                   coalesce(abatementDateTime, abatementPeriod."end", abatementPeriod.start) AS stop,
                   CASE WHEN status_in(clinicalStatus) IN ('inactive', 'remission', 'resolved')
                          OR coalesce(abatementString, abatementAge::VARCHAR, abatementRange::VARCHAR) NOT NULL
                        THEN 'ended'
                        WHEN status_in(clinicalStatus) IN ('active', 'recurrence', 'relapse') THEN 'active'
                   END AS status,
                   {_marked(verified, "refuted")} AS left_out,
                   concat_ws('|',
                       CASE WHEN {verified} IN ('unconfirmed', 'provisional', 'differential') THEN 'not confirmed' END,
                       CASE WHEN coalesce(onsetDateTime, onsetPeriod.start) IS NULL AND recordedDate NOT NULL
                            THEN 'dated by when they were recorded' END) AS remark
            FROM {kind}""",
        "concept",
    )


CONDITIONS = _problems("Condition")

ALLERGIES = f"""
    SELECT * REPLACE (
        coalesce(status, 'active') AS status,
        coalesce(left_out, CASE WHEN code IN {_NO_ALLERGY} OR description ILIKE 'no known %allerg%'
                                THEN 'that say that there is no allergy' END) AS left_out)
    FROM ({_problems("AllergyIntolerance")})"""

PROCEDURES = with_concept(
    with_concept(
        f"""SELECT {_OWNER}, code AS concept, coalesce(performedDateTime, performedPeriod.start) AS start,
                   performedPeriod."end" AS stop, {REASON} AS reason,
                   {_marked("status", "not-done", "preparation")} AS left_out
            FROM Procedure""",
        "concept",
    ),
    "reason",
    "reason_",
)

# A Medication with no words of its own is named by an identifier, as in MIMIC-IV on FHIR, or by its ingredients.
_DRUGS = f"""
    WITH named AS (
        SELECT id, code, ingredient,
               coalesce(code.coding[1].display, code.text,
                        [each.value FOR each IN identifier IF each.system LIKE '%medication-name'][1]) AS name
        FROM Medication),
    ingredients AS (
        SELECT id, coalesce(words_of(part.itemCodeableConcept), part.itemReference.display) AS name,
               {resolved("Medication", "name_in(part.itemReference)")} AS item
        FROM (SELECT id, unnest(ingredient) AS part FROM named WHERE name IS NULL)),
    mixtures AS (
        SELECT i.id, string_agg(coalesce(i.name, n.name), ' + ' ORDER BY coalesce(i.name, n.name)) AS name
        FROM ingredients i LEFT JOIN named n ON n.id = i.item GROUP BY 1)
    SELECT id AS drug_id, code.coding AS drug_codings, coalesce(named.name, mixtures.name) AS drug_name
    FROM named LEFT JOIN mixtures USING (id)"""

# How long a prescription may be filled says when the treatment ended only once that is known to be over.
_ORDERS = f"""
    SELECT patient_id,
           {resolved("Encounter", "coalesce(name_in(encounter), name_in(context))")} AS encounter_id,
           coalesce(effectiveDateTime, effectivePeriod.start, dosageInstruction[1].timing.repeat.boundsPeriod.start,
                    dispenseRequest.validityPeriod.start, authoredOn, dateAsserted) AS start,
           coalesce(effectivePeriod."end", dosageInstruction[-1].timing.repeat.boundsPeriod."end",
                    CASE WHEN status <> 'active' THEN dispenseRequest.validityPeriod."end" END) AS stop,
           CASE WHEN status = 'active' THEN 'active' WHEN status IN ('completed', 'stopped') THEN 'ended' END AS status,
           coalesce(medicationCodeableConcept, {{
               coding: coalesce(drug_codings, inside.code.coding),
               text: coalesce(drug_name, inside.code.text, medicationReference.display, nullif(array_to_string(
                   [words_of(each.itemCodeableConcept) FOR each IN inside.ingredient], ' + '), ''))}}) AS concept,
           {REASON} AS reason,
           coalesce({_marked("status", "cancelled", "draft", "not-taken", "intended")},
                    CASE WHEN doNotPerform = 'true' THEN 'that forbid the drug'
                         WHEN intent IN ('proposal', 'option') THEN 'that are only proposed' END) AS left_out
    FROM (SELECT *, [each FOR each IN contained IF '#' || each.id = medicationReference.reference][1] AS inside,
                 {resolved("Medication", "name_in(medicationReference)")} AS drug
          FROM (FROM MedicationRequest UNION ALL FROM MedicationStatement))
    LEFT JOIN ({_DRUGS}) ON drug_id = drug"""

MEDICATIONS = with_concept(with_concept(_ORDERS, "concept"), "reason", "reason_")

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

OBSERVATIONS = with_concept(
    f"""SELECT patient_id, encounter_id, date, code AS concept,
               CASE WHEN valueQuantity.comparator IS NULL AND isfinite(number) THEN number END AS value,
               coalesce(coalesce(valueQuantity.comparator, '') || regexp_replace(valueQuantity.value, '[.]0$', ''),
                        words_of(valueCodeableConcept), valueString, valueBoolean, valueTime, valueDateTime,
                        CASE WHEN valueRange NOT NULL
                             THEN concat(valueRange ->> '$.low.value', '-', valueRange ->> '$.high.value') END,
                        (valueRatio ->> '$.numerator.value') || ':' || (valueRatio ->> '$.denominator.value'),
                        (valuePeriod ->> 'start') || coalesce(' to ' || (valuePeriod ->> 'end'), '')) AS value_text,
               coalesce(valueQuantity.unit, valueQuantity.code, valueRange ->> '$.low.unit') AS unit,
               coalesce(marked, CASE WHEN only_groups THEN 'that only group other values' END) AS left_out
        FROM (SELECT *, try_cast(coalesce(valueQuantity.value, valueInteger) AS DOUBLE) AS number FROM ({_VALUES}))""",
    "concept",
)

# Of a note's attachments, the first that is text is read, whether it holds its data or refers to a Binary.
NOTES = f"""
    SELECT patient_id, encounter_id, date, title, left_out,
           CASE WHEN media_type ILIKE '%html%' THEN without_tags(written) ELSE written END AS text
    FROM (SELECT patient_id, {resolved("Encounter", "name_in(context.encounter[1])")} AS encounter_id,
                 coalesce(date, context.period.start) AS date,
                 coalesce(type ->> '$.coding[0].display', type ->> 'text', description) AS title,
                 coalesce({_marked("status")}, {_marked("docStatus")}) AS left_out,
                 coalesce(attached.contentType, binary_type) AS media_type,
                 decoded(try(from_base64(translate(coalesce(attached.data, binary_data), e' \\r\\n', '')))) AS written
          FROM (SELECT *, [each.attachment FOR each IN content IF is_text(each.attachment.contentType)][1] AS attached
                FROM DocumentReference)
          LEFT JOIN (SELECT id AS binary_id, contentType AS binary_type, data AS binary_data FROM "Binary"
                     WHERE is_text(contentType))
          ON binary_id = {resolved("Binary", "url_name(attached.url)")})"""
