"""Patients, providers, organizations and encounters, from the views of `resources`."""

from ehr_pipeline.records.readers.fhir.codings import with_concept
from ehr_pipeline.records.readers.fhir.fields import CONCEPT, REFERENCE
from ehr_pipeline.records.readers.fhir.macros import REASON, resolved, with_reason

_ORIGINS = {
    "2106-3": "white",
    "2054-5": "black",
    "2028-9": "asian",
    "1002-5": "native",
    "2076-8": "hawaiian",
    "2131-1": "other",
    "2135-2": "hispanic",
    "2186-5": "nonhispanic",
}
_CLASSES = {
    "AMB": "ambulatory",
    "SS": "outpatient",
    "EMER": "emergency",
    "IMP": "inpatient",
    "ACUTE": "inpatient",
    "NONAC": "inpatient",
    "OBSENC": "observation",
    "HH": "home",
    "VR": "virtual",
}
_CLASS_WORDS = {
    "inpatient": "inpatient",
    "observation": "observation",
    "emergency": "emergency",
    "telemedicine": "virtual",
    "outpatient": "ambulatory",
    "office visit": "ambulatory",
    "admission": "inpatient",
}
"""A hospital's own words for a class. Of several, the first counts: an inpatient may have come as an emergency."""
_SEXES = {"248152002": "female", "248153007": "male", "F": "female", "M": "male"}
_EXTENSIONS = """[{"url": "VARCHAR", "valueCode": "VARCHAR", "valueCoding": {"code": "VARCHAR"},
                   "extension": [{"url": "VARCHAR", "valueCoding": {"code": "VARCHAR"}}]}]"""


def _in_us_core(name: str, value: str) -> str:
    """SQL for a value of US Core's extension of this name. `value` is SQL that calls the extension `each`."""
    return f"[{value} FOR each IN from_json(extension, '{_EXTENSIONS}') IF each.url LIKE '%/us-core-{name}'][1]"


def _origin(name: str) -> str:
    """SQL for the category in US Core's extension for race or for ethnicity."""
    parts = _in_us_core(name, "each.extension")
    return f"(MAP {_ORIGINS})[[part.valueCoding.code FOR part IN {parts} IF part.url = 'ombCategory'][1]]"


def _sex(name: str) -> str:
    """SQL for the sex in one of US Core's extensions, as a word of FHIR's `gender`."""
    code = _in_us_core(name, "coalesce(each.valueCoding.code, each.valueCode)")
    return f"(MAP {_SEXES})[{code}]"


# A patient of US Core may have no `gender`, and only an extension, whose name differs between its versions.
_GENDER = f"coalesce(gender, {_sex('individual-sex')}, {_sex('sex')}, {_sex('birthsex')})"

PATIENTS = f"""
    SELECT id, usual_name(name).first AS first_name, usual_name(name).last AS last_name, birthDate AS birth_date,
           deceasedDateTime AS death_date, CASE WHEN deceasedBoolean = 'true' THEN 'deceased' END AS vital_status,
           {_GENDER} AS gender, {_origin("race")} AS race, {_origin("ethnicity")} AS ethnicity,
           nullif(maritalStatus.coding[1].code, 'UNK') AS marital_status,
           usual_address(address).city AS city, usual_address(address).state AS state,
           source_file, source_row
    FROM Patient ANTI JOIN merged USING (id)"""

# MIMIC-IV calls everyone over 89 exactly 91, and its FHIR counts a day of birth back from that at their first stay.
HIDE_INVENTED_BIRTHS = """
    UPDATE everyone SET birth_date = NULL, birth_year = birth_year + 1, birth_precision = 'or earlier'
    FROM (SELECT patient_id, min(written_day(period.start)) AS first_day FROM Encounter
          WHERE identifier[1].system LIKE '%/mimic/identifier/encounter-%' GROUP BY 1)
    WHERE id = patient_id AND first_day >= birth_date + INTERVAL 90 YEAR"""

ORGANIZATIONS = """
    SELECT id, name ->> '$' AS name, usual_address(address).city AS city, usual_address(address).state AS state,
           source_file, source_row
    FROM Organization"""

_ROLES = resolved(
    """SELECT id AS role_id, name_in(practitioner) AS practitioner_id, name_in(organization) AS organization_id,
              words_of(specialty[1]) AS specialty
       FROM PractitionerRole""",
    practitioner_id="Practitioner",
    organization_id="Organization",
)

PROVIDERS = f"""
    SELECT id, concat_ws(' ', usual_name(name).first, usual_name(name).last) AS name, gender,
           role.organization_id, role.specialty, source_file, source_row
    FROM Practitioner LEFT JOIN (
        FROM ({_ROLES}) QUALIFY row_number() OVER (PARTITION BY practitioner_id ORDER BY role_id) = 1
    ) role ON practitioner_id = id"""

# The one who attends or performs comes before one who refers or admits.
_CLINICIAN = """list_min([
    {is_other: status_in(each.type[1]) NOT IN ('atnd', 'pprf') IS NOT FALSE, place: place,
     name: name_in(each.individual)}
    FOR each, place IN participant IF name_in(each.individual) NOT LIKE 'RelatedPerson/%']).name"""

_TYPES = f"""from_json(type, '"{CONCEPT}[]"')"""
_CLASS_IN_WORDS = f"""{list(_CLASS_WORDS.values())}[list_min([
    list_position({list(_CLASS_WORDS)}, lower(words))
    FOR words IN list_append([words_of(kind) FOR kind IN {_TYPES}], class.display)])]"""

# MIMIC-IV on FHIR gives an admission the class of its urgency, and tells stays apart by their identifiers.
# Epic's class is a code of its own, and the patient's class is among the types.
_CLASS = f"""CASE
    WHEN identifier[1].system LIKE '%/mimic/identifier/encounter-hosp' THEN 'inpatient'
    WHEN identifier[1].system LIKE '%/mimic/identifier/encounter-icu' THEN 'icu'
    ELSE coalesce((MAP {_CLASSES})[upper(class.code)], {_CLASS_IN_WORDS},
                  CASE WHEN NOT is_null_flavour(class) THEN coalesce(class.display, class.code) END) END"""

_VISITS = resolved(
    f"""SELECT id, patient_id, period.start AS start, period."end" AS stop, {_CLASS} AS stated_class,
               {_CLINICIAN} AS clinician, clinician AS role_id, name_in(serviceProvider) AS organization_id,
               name_in(from_json(partOf, '"{REFERENCE}"')) AS part_of,
               {_TYPES}[1] AS concept, {REASON}, source_file, source_row,
               CASE WHEN status IN ('entered-in-error', 'cancelled', 'planned') THEN 'marked ' || status END AS left_out
        FROM Encounter""",
    clinician="Practitioner",
    role_id="PractitionerRole",
    organization_id="Organization",
    part_of="Encounter",
)

# A part of a hospital stay is not another stay.
ENCOUNTERS = f"""
    WITH visits AS MATERIALIZED ({with_reason(with_concept(_VISITS, "concept"))})
    SELECT *, coalesce(practitioner_id, clinician) AS provider_id,
           CASE WHEN stated_class = 'inpatient' AND part_of IN (SELECT id FROM visits WHERE stated_class = 'inpatient')
                THEN if(regexp_matches(description, '(?i)intensive care|\\bICU\\b'), 'icu', 'ward')
                ELSE stated_class END AS encounter_class
    FROM visits LEFT JOIN (SELECT role_id, practitioner_id FROM ({_ROLES})) USING (role_id)"""
