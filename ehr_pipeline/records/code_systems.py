"""One spelling for each code system, however a source names it, and the shapes by which a code shows its system."""

import re

from ehr_pipeline.workspace.quoting import sql_string

SNOMED = r"\d{6,18}"
LOINC = r"X?\d{1,6}-\d{1,2}"
RXNORM = r"\d{1,8}"
CDT = r"D\d{4}"
ICD10 = r"[A-UW-Z]\d\d(\.\w{1,4})?"
"""The shape of an ICD-10 code. It leaves out V codes and longer codes with no point, which ICD-9 has too."""

_NAMES = {
    "LOINC": ("loinc.org", "2.16.840.1.113883.6.1"),
    "RxNorm": ("www.nlm.nih.gov/research/umls/rxnorm", "2.16.840.1.113883.6.88"),
    "SNOMED": ("SNOMED-CT", "SCT", "snomed.info/sct", "2.16.840.1.113883.6.96"),
    "ICD9CM": (
        "ICD-9",
        "hl7.org/fhir/sid/icd-9-cm",
        "2.16.840.1.113883.6.103",
        "mimic.mit.edu/fhir/mimic/CodeSystem/mimic-diagnosis-icd9",
    ),
    "ICD10CM": (
        "hl7.org/fhir/sid/icd-10-cm",
        "2.16.840.1.113883.6.90",
        "mimic.mit.edu/fhir/mimic/CodeSystem/mimic-diagnosis-icd10",
    ),
    "ICD10": ("hl7.org/fhir/sid/icd-10", "2.16.840.1.113883.6.3"),
    "ICD9Proc": ("2.16.840.1.113883.6.104", "mimic.mit.edu/fhir/mimic/CodeSystem/mimic-procedure-icd9"),
    "ICD10PCS": (
        "www.cms.gov/Medicare/Coding/ICD10",
        "2.16.840.1.113883.6.4",
        "mimic.mit.edu/fhir/mimic/CodeSystem/mimic-procedure-icd10",
    ),
    "CPT4": ("CPT", "www.ama-assn.org/go/cpt", "2.16.840.1.113883.6.12"),
    "HCPCS": ("www.cms.gov/Medicare/Coding/HCPCSReleaseCodeSets", "2.16.840.1.113883.6.285"),
    "NDC": (
        "hl7.org/fhir/sid/ndc",
        "2.16.840.1.113883.6.69",
        "mimic.mit.edu/fhir/mimic/CodeSystem/mimic-medication-ndc",
    ),
    "CVX": ("hl7.org/fhir/sid/cvx", "2.16.840.1.113883.12.292"),
    "CDT": ("www.ada.org/cdt", "2.16.840.1.113883.6.13"),
    "MIMIC-lab": ("mimic.mit.edu/fhir/mimic/CodeSystem/mimic-d-labitems",),
    "local": ("unknown",),
    "text": (),
}
"""The systems, in the order in which one of a record's several codes is chosen, each with its other names."""

STANDARD = [system for system in _NAMES if system not in ("local", "text")]
_NOISE = r"^https?://|^urn:oid:|[^a-z0-9.]"


def _spellings() -> str:
    """A SQL map from each name of a system, without its `_NOISE`, to our name for it."""
    pairs = (
        f"{sql_string(re.sub(_NOISE, '', name.lower()))}: '{system}'"
        for system, names in _NAMES.items()
        for name in (system, *names)
    )
    return f"MAP {{{', '.join(pairs)}}}"


MACROS = f"""
    CREATE MACRO system_name(name) AS CASE name
        WHEN 'http://loinc.org' THEN 'LOINC'  -- the commonest, spared the search below
        WHEN 'http://snomed.info/sct' THEN 'SNOMED'
        ELSE coalesce({_spellings()}[regexp_replace(lower(name), '{_NOISE}', '', 'g')], name) END;

    -- The system that a code's shape shows. A SNOMED code has a fixed digit in the last place but one.
    CREATE MACRO system_by_shape(kind, code) AS CASE
        WHEN kind <> 'medication' AND regexp_full_match(code, '\\d{{3,15}}[01]0\\d') THEN 'SNOMED'
        WHEN kind = 'observation' AND regexp_full_match(code, '{LOINC}') THEN 'LOINC'
        WHEN kind = 'condition' AND regexp_full_match(code, '{ICD10}') THEN 'ICD10'
        ELSE 'local' END;

    -- The system that a table states, unless the code cannot be of that system.
    CREATE MACRO likely_system(kind, stated, code) AS CASE
        WHEN stated IS NULL THEN system_by_shape(kind, code)
        WHEN system_name(stated) = 'SNOMED' AND NOT regexp_full_match(code, '{SNOMED}')
            THEN system_by_shape(kind, code)
        ELSE system_name(stated) END;
"""
