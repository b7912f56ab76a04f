"""Medications, from requests and statements: which drug, how it is taken, and whether it still is."""

from ehr_pipeline.records.readers.fhir.fields import CONCEPT
from ehr_pipeline.records.readers.fhir.macros import REASON, coded, disowned, resolved, with_reason

_IS_MIMIC = "coalesce(identifier[1].system LIKE '%/mimic/%', false)"

# MIMIC-IV on FHIR names a drug by an identifier, and gives one package's code to several drugs.
_NAMED = """
    SELECT id, ingredient, [each.value FOR each IN identifier IF each.system LIKE '%medication-name'][1] AS known_name,
           if(known_name IS NULL, concept_in(code), {coding: NULL, text: known_name}) AS named,
           identifier[1].system LIKE '%/mimic/identifier/medication-mix' AS has_base
    FROM Medication"""

# The second part of a mixture in MIMIC-IV is its base: the fluid or the container, such as "Bag".
_PARTS = """
    SELECT id, place, name_in(part.itemReference) AS item,
           coalesce(words_of(part.itemCodeableConcept), part.itemReference.display) AS name
    FROM (SELECT id, has_base, unnest(ingredient) AS part, generate_subscripts(ingredient, 1) AS place FROM named)
    WHERE part.isActive IS DISTINCT FROM 'false' AND (has_base AND place = 2) IS NOT TRUE"""

_DRUGS = f"""
    WITH named AS ({_NAMED}),
    mixtures AS (
        SELECT part.id, string_agg(coalesce(part.name, words_of(item.named)), ' + ' ORDER BY place) AS mixture
        FROM ({resolved(_PARTS, item="Medication")}) part LEFT JOIN named item ON item.id = part.item GROUP BY 1)
    SELECT id AS drug, named, mixture, has_base FROM named LEFT JOIN mixtures USING (id)"""

_CONTAINED_MIXTURE = """nullif(array_to_string([
    coalesce(words_of(part.itemCodeableConcept), part.itemReference.display,
             [words_of(other.code) FOR other IN contained IF '#' || other.id = part.itemReference.reference][1])
    FOR part IN inside.ingredient IF part.isActive IS DISTINCT FROM 'false'], ' + '), '')"""

# A reference's display and the ingredients name a drug whose own concept has no text.
_DRUG = f"""{{
    coding: stated.coding,
    text: coalesce(text_of(stated), medicationReference.display,
                   CASE WHEN [each.display FOR each IN stated.coding IF is_code(each)][1] IS NULL
                        THEN coalesce(mixture, {_CONTAINED_MIXTURE}) END)}}"""


def _span(field: str) -> str:
    """SQL for a number of a dosage's timing, or its range, such as 4-6."""
    return f"numeral(given.timing.repeat.{field}) || coalesce('-' || numeral(given.timing.repeat.{field}Max), '')"


_TIMING = f"""coalesce(
    words_of(given.timing.code), CASE WHEN given.timing.repeat.count = '1' THEN 'once' END,
    coalesce({_span("frequency")}, '1') || ' per ' || {_span("period")} || ' ' || given.timing.repeat.periodUnit)"""
_FREQUENCY = f"""nullif(concat_ws(' ', {_TIMING}, CASE
    WHEN (given.asNeededBoolean = 'true' OR given.asNeededCodeableConcept NOT NULL)
     AND NOT regexp_matches(coalesce({_TIMING}, ''), '(?i)prn|as needed') THEN 'PRN' END), '')"""

# Beside the dose that was ordered, Epic gives one that it calculated and a number of tablets.
_AMOUNT = """coalesce([amount FOR amount IN given.doseAndRate IF status_in(amount.type) = 'ordered'][1],
                      given.doseAndRate[1])"""


def _common(value: str) -> str:
    """SQL for the value on which all dosages agree. The steps of a taper have one route, and no one dose."""
    values = f"[{value} FOR given IN dosages]"
    return f"list_reduce(nullif({values}, []), lambda one, other: CASE WHEN one = other THEN one END)"


_RESOURCES = f"""
    SELECT *, [each FOR each IN contained IF '#' || each.id = medicationReference.reference][1] AS inside,
           name_in(medicationReference) AS drug, coalesce(dosageInstruction, dosage) AS dosages,
           [given.timing.repeat.boundsPeriod FOR given IN dosages] AS bounds,
           has_code(from_json(if(json_type(category) = 'ARRAY', category, json_array(category)), '"{CONCEPT}[]"'),
                    'inpatient') OR {_IS_MIMIC} AS is_inpatient
    FROM (FROM MedicationRequest UNION ALL FROM MedicationStatement)"""

# A prescription's validity says when it may be dispensed, not when it is taken. In a hospital the two are one.
# MIMIC-IV on FHIR takes a mixture's dose from any of its parts, and the unit from any other, so neither is read.
_ORDERS = f"""
    SELECT patient_id, coalesce(name_in(encounter), name_in(context)) AS encounter_id, source_file, source_row,
           {_DRUG} AS concept, {REASON},
           CASE WHEN is_inpatient THEN 'inpatient'
                WHEN resourceType = 'MedicationStatement' THEN 'reported' END AS setting,
           CASE WHEN quantity.comparator IS NULL THEN try_cast(quantity.value AS DOUBLE) END AS dose,
           coalesce(quantity.unit, quantity.code) AS dose_unit,
           {_common("words_of(given.route)")} AS route, {_common(_FREQUENCY)} AS frequency,
           coalesce(effectiveDateTime, effectivePeriod.start, list_min([each.start FOR each IN bounds]),
                    dispenseRequest.validityPeriod.start, authoredOn, dateAsserted) AS start,
           coalesce(effectivePeriod."end", bounds[-1]."end",
                    CASE WHEN is_inpatient THEN dispenseRequest.validityPeriod."end" END) AS stop,
           dispenseRequest.validityPeriod."end" AS valid_until,
           CASE WHEN status = 'active' THEN 'active' WHEN status IN ('completed', 'stopped') THEN 'ended'
                WHEN status = 'on-hold' THEN 'unknown' END AS status,
           CASE WHEN dose IS NULL AND len(flatten([given.doseAndRate FOR given IN dosages])) > 0
                THEN 'with no one number for a dose' END AS remark,
           coalesce({disowned("status", "cancelled", "draft", "not-taken", "intended")},
                    CASE WHEN doNotPerform = 'true' THEN 'that forbid the drug'
                         WHEN intent IN ('proposal', 'option') THEN 'that are only proposed' END) AS left_out
    FROM (SELECT *, coalesce(medicationCodeableConcept, named, inside.code) AS stated,
                 CASE WHEN has_base IS NOT TRUE THEN {_common(f"{_AMOUNT}.doseQuantity")} END AS quantity
          FROM ({resolved(_RESOURCES, drug="Medication")}) LEFT JOIN ({_DRUGS}) USING (drug))"""

MEDICATIONS = with_reason(coded(_ORDERS))
