"""Conditions, allergies and procedures. What was entered in error, ruled out or not done is no fact."""

from ehr_pipeline.records.absence import NOT_ASKED
from ehr_pipeline.records.readers.fhir.codings import CATCH_ALLS
from ehr_pipeline.records.readers.fhir.fields import CONCEPT
from ehr_pipeline.records.readers.fhir.macros import NO_PROBLEM, OWNER, REASON, coded, disowned, with_reason

_BIRTH_YEARS = "LEFT JOIN (SELECT id AS patient_id, birth_year FROM everyone) USING (patient_id)"


def _began(field: str, otherwise: str = "NULL", is_vague: str = "false") -> str:
    """The columns `start` and `date_precision`, from the forms of a field such as onset[x].

    An age gives a year. An age or words never yield to the day of recording, which may be decades later.
    """
    stated = f"coalesce({field}DateTime, {field}Period.start, date_in({field}String))"
    in_words = f"coalesce({field}String, {field}Age.value, {field}Range::VARCHAR) NOT NULL"
    is_in_years = f"lower(coalesce({field}Age.code, {field}Age.unit, 'a')) SIMILAR TO 'a|y.*'"
    year = f"CASE WHEN {is_in_years} THEN try(birth_year + floor({field}Age.value::DOUBLE)::INTEGER)::VARCHAR END"
    return f"""coalesce({stated}, if({in_words}, {year}, {otherwise})) AS start,
               CASE WHEN ({stated} IS NULL AND {in_words}) OR {is_vague} THEN 'approximate' END AS date_precision"""


# An onset that is a period lies somewhere in it.
_ONSET = _began("onset", "recordedDate", 'left(onsetPeriod.start, 10) <> left(onsetPeriod."end", 10)')
_PROBLEM = f"""
    {OWNER}, {_ONSET},
    coalesce(abatementDateTime, abatementPeriod."end", abatementPeriod.start, date_in(abatementString)) AS stop,
    CASE WHEN problem_status(clinicalStatus) IN ('active', 'recurrence', 'relapse') THEN 'active'
         WHEN problem_status(clinicalStatus) IN ('inactive', 'remission', 'resolved')
           OR coalesce(abatementString, abatementAge::VARCHAR, abatementRange::VARCHAR) NOT NULL THEN 'ended'
    END AS status,
    CASE WHEN problem_status(verificationStatus) IN ('unconfirmed', 'provisional') THEN 'unconfirmed' END AS doubt,
    CASE WHEN start = recordedDate AND coalesce(onsetDateTime, onsetPeriod.start) IS NULL
         THEN 'dated by when they were recorded' END AS remark"""
"""The columns that a Condition and an AllergyIntolerance give in the same way."""

CONDITIONS = coded(f"SELECT {_PROBLEM}, code AS concept, {NO_PROBLEM} AS left_out FROM Condition {_BIRTH_YEARS}")

_EXTENSIONS = f"STRUCT(url VARCHAR, extension STRUCT(url VARCHAR, valueCodeableConcept {CONCEPT})[])[]"


def _exposure(part: str) -> str:
    """SQL for a part of the extension that states a substance, and whether it is a risk, in place of a code."""
    parts = f"""[each.extension FOR each IN from_json(extension, '"{_EXTENSIONS}"')
                 IF each.url LIKE '%/allergyintolerance-substanceExposureRisk'][1]"""
    return f"[part.valueCodeableConcept FOR part IN {parts} IF part.url = '{part}'][1]"


# An allergy with no allergen of its own is one to each substance that caused a reaction.
_ALLERGENS = f"""
    SELECT *, unnest(if((words_of(stated) IS NULL OR stated.coding[1].code IN {CATCH_ALLS}) AND len(substances) > 0,
                        substances, [stated])) AS concept
    FROM (SELECT *, coalesce({_exposure("substance")}, concept_in(code)) AS stated,
                 list_distinct([each.substance FOR each IN reaction]) AS substances
          FROM AllergyIntolerance)"""
_ALLERGIES = f"""
    SELECT {_PROBLEM}, concept,
           coalesce({NO_PROBLEM}, CASE WHEN status_in({_exposure("exposureRisk")}) = 'no-known-reaction-risk'
                                       THEN 'that say that a substance is no risk' END) AS left_out
    FROM ({_ALLERGENS}) {_BIRTH_YEARS}"""

# An allergy lasts unless the chart says otherwise. One to an unknown allergen leaves the allergies not known.
ALLERGIES = f"""
    SELECT * REPLACE (coalesce(status, 'active') AS status),
           CASE WHEN coalesce(code, description) IS NULL THEN '{NOT_ASKED}' END AS absence
    FROM ({coded(_ALLERGIES)})"""

PROCEDURES = with_reason(
    coded(
        f"""SELECT {OWNER}, code AS concept, {_began("performed")}, performedPeriod."end" AS stop, {REASON},
                   {disowned("status", "not-done", "preparation")} AS left_out
            FROM Procedure {_BIRTH_YEARS}"""
    )
)
