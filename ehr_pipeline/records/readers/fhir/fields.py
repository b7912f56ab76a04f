"""The types of resource that are read, and the fields that are read of them, with their DuckDB types."""

DELETION = "Deletion"
"""Our own type for a bundle's request to delete a resource. Its `fullUrl` names the resource."""

RECORD_TYPES = {
    "Condition": "conditions",
    "MedicationRequest": "medications",
    "MedicationStatement": "medications",
    "Observation": "observations",
    "Procedure": "procedures",
    "AllergyIntolerance": "allergies",
    "DocumentReference": "notes",
}
"""The resources that are a patient's records, each with the table of ours that it fills."""
TYPES = RECORD_TYPES | {
    "Patient": "patients",
    "Encounter": "encounters",
    "Practitioner": "providers",
    "Organization": "organizations",
    "PractitionerRole": "",
    "Medication": "",
    "Specimen": "",
    "Binary": "",
    DELETION: "",
}
"""Every type that is read, with the table that it fills. A type that only helps to fill others has none."""

_CODING = "STRUCT(system VARCHAR, code VARCHAR, display VARCHAR)"
CONCEPT = f"STRUCT(coding {_CODING}[], text VARCHAR)"
_STATUS = "STRUCT(coding STRUCT(code VARCHAR)[], text VARCHAR)"
_IDENTIFIER = "STRUCT(system VARCHAR, value VARCHAR)"
_REFERS = f"reference VARCHAR, identifier {_IDENTIFIER}"
REFERENCE = f"STRUCT({_REFERS})"
_NAMED_REFERENCE = f"STRUCT({_REFERS}, display VARCHAR)"
_PERIOD = 'STRUCT(start VARCHAR, "end" VARCHAR)'
_QUANTITY = "STRUCT(value VARCHAR, comparator VARCHAR, unit VARCHAR, code VARCHAR)"
_INGREDIENTS = f"STRUCT(itemCodeableConcept {CONCEPT}, itemReference {_NAMED_REFERENCE}, isActive VARCHAR)[]"
_REPEAT = f"""STRUCT(boundsPeriod {_PERIOD}, count VARCHAR, frequency VARCHAR, frequencyMax VARCHAR, period VARCHAR,
                     periodMax VARCHAR, periodUnit VARCHAR)"""
_DOSAGES = f"""STRUCT(timing STRUCT(repeat {_REPEAT}, code {CONCEPT}), route {CONCEPT}, asNeededBoolean VARCHAR,
                      asNeededCodeableConcept {CONCEPT},
                      doseAndRate STRUCT(type {CONCEPT}, doseQuantity {_QUANTITY})[])[]"""

VALUES = {
    "code": "JSON",  # a CodeableConcept, which `with_concept` takes apart once for all the records that share it
    "valueQuantity": _QUANTITY,
    "valueCodeableConcept": CONCEPT,
    **dict.fromkeys(("valueString", "valueBoolean", "valueInteger", "valueTime", "valueDateTime"), "VARCHAR"),
    **dict.fromkeys(("valueRange", "valueRatio", "valuePeriod"), "JSON"),
    "interpretation": f"{CONCEPT}[]",
    "dataAbsentReason": _STATUS,
}
"""What an Observation and each of its components have in common."""

_TEXTS = """status docStatus intent doNotPerform gender deceasedBoolean onsetString abatementString performedString
    description contentType data"""
_DAYS = """birthDate deceasedDateTime onsetDateTime abatementDateTime recordedDate authoredOn dateAsserted
    effectiveDateTime effectiveInstant issued performedDateTime date"""
_PERIODS = "period onsetPeriod abatementPeriod effectivePeriod performedPeriod"
DATES = [*_DAYS.split(), *(f'{name}."{end}"' for name in _PERIODS.split() for end in ("start", "end"))]
"""SQL for each date of a resource."""

FIELDS = {
    "id": "VARCHAR",
    "fullUrl": "VARCHAR",  # of the bundle's entry
    "meta": "STRUCT(lastUpdated VARCHAR, versionId VARCHAR)",
    "identifier": f"{_IDENTIFIER}[]",
    **dict.fromkeys(_TEXTS.split() + _DAYS.split(), "VARCHAR"),
    **dict.fromkeys(_PERIODS.split(), _PERIOD),
    **dict.fromkeys(("subject", "patient", "encounter", "serviceProvider"), REFERENCE),
    **dict.fromkeys(("practitioner", "organization", "custodian"), REFERENCE),
    **dict.fromkeys(("reasonReference", "hasMember", "derivedFrom", "focus"), f"{REFERENCE}[]"),
    **dict.fromkeys(("onsetAge", "performedAge"), _QUANTITY),
    **dict.fromkeys(("onsetRange", "performedRange", "abatementAge", "abatementRange"), "JSON"),
    "specimen": _NAMED_REFERENCE,
    "modifierExtension": "STRUCT(valueBoolean VARCHAR)[]",
    "link": f"STRUCT(other {REFERENCE}, type VARCHAR)[]",
    "relatesTo": f"STRUCT(code VARCHAR, target {REFERENCE})[]",
    "reaction": f"STRUCT(substance {CONCEPT})[]",
    # These are of one shape in one type of resource, and of another in the next.
    **dict.fromkeys(("name", "type", "partOf", "extension", "category", "note"), "JSON"),
    "context": f"STRUCT({_REFERS}, encounter {REFERENCE}[], period {_PERIOD})",
    "address": "STRUCT(city VARCHAR, state VARCHAR, use VARCHAR)[]",
    "maritalStatus": _STATUS,
    **dict.fromkeys(("clinicalStatus", "verificationStatus"), "VARCHAR"),  # as JSON, or a bare word before R4
    "class": _CODING,
    "participant": f"STRUCT(type {_STATUS}[], individual {REFERENCE})[]",
    "specialty": f"{CONCEPT}[]",
    "reasonCode": f"{CONCEPT}[]",
    "medicationCodeableConcept": CONCEPT,
    "medicationReference": _NAMED_REFERENCE,
    "ingredient": _INGREDIENTS,
    "contained": f"STRUCT(id VARCHAR, code {CONCEPT}, ingredient {_INGREDIENTS}, type JSON)[]",
    **dict.fromkeys(("dosageInstruction", "dosage"), _DOSAGES),
    "dispenseRequest": f"STRUCT(validityPeriod {_PERIOD})",
    **VALUES,
    "component": f"STRUCT({', '.join(f'{name} {kind}' for name, kind in VALUES.items())})[]",
    "content": "STRUCT(attachment STRUCT(contentType VARCHAR, data VARCHAR, url VARCHAR))[]",
}
