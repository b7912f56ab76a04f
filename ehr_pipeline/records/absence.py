"""Why a patient's list of conditions, medications or allergies is empty or partial. Unknown is not none."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # listing the tools imports this module, and must import no engine
    from ehr_pipeline.records.reading import Reading

NONE_KNOWN = "none known"
NONE_TO_DRUGS = "none known to drugs"
NOT_ASKED = "not asked"
NOT_EXPORTED = "not in this export"
INPATIENT_ONLY = "inpatient orders only"

NOT_KNOWN = (NOT_ASKED, NOT_EXPORTED, INPATIENT_ONLY)
"""The values that leave open what the patient has."""

HISTORIES = {"conditions": "condition_history", "medications": "medication_history", "allergies": "allergy_history"}
"""For each of these tables, the column of `patients` that holds one of the values above, or NULL."""

MEANINGS = {
    NONE_KNOWN: "the chart says that none is known",
    NONE_TO_DRUGS: "the chart says that no drug allergy is known",
    NOT_ASKED: "not known, since the patient was not asked or could not say",
    NOT_EXPORTED: "not known, since this export has no such records for any patient",
    INPATIENT_ONLY: "only inpatient orders are recorded, so home and current medications are not known",
}

_LISTS = r"(allerg(y|ies)|medications?|meds|problems?|conditions?|diagnos[ei]s)"
_STATEMENTS = {
    NONE_TO_DRUGS: (
        ["409137002", "no-known-medication-allergies"],
        r"nk[dm]a|no known (drug|medication|medicine) allerg(y|ies)|no known allerg(y|ies) to (drugs?|medications?)",
    ),
    NONE_KNOWN: (
        ["716186003", "160244002", "787481004", "160245001"]
        + [f"no-known-{each}" for each in ("allergies", "medications", "problems")],
        rf"nka|none( known)?|nil known|no (known |current |active |home )*{_LISTS}( or disability)?",
    ),
    NOT_ASKED: (
        ["1631000175102", "no-allergy-info", "no-medication-info", "no-problem-info"],
        rf"(patient )?not asked|unable to (assess|obtain)|{_LISTS} unknown|({_LISTS} )?not on file"
        rf"|no information about {_LISTS}|no {_LISTS} information( available)?",
    ),
    "none of one kind": (
        [
            "429625007",
            "428607008",
            "428197003",
            "716184000",
            "no-known-food-allergies",
            "no-known-environmental-allergies",
        ],
        r"nkfa|no known .*allerg.*",
    ),
}
"""The codes (SNOMED's and the International Patient Summary's) and the words of entries that stand for no record."""


def stated_by(code: str, description: str) -> str:
    """SQL for what an entry with this code and description says is absent. It is NULL for an ordinary record."""
    tag = r"( \(\w+\))?\.?"
    cases = (
        f"WHEN {code} IN {codes} OR regexp_full_match({description}, '(?i)({words}){tag}') THEN '{absence}'"
        for absence, (codes, words) in _STATEMENTS.items()
    )
    return f"CASE {' '.join(cases)} END"


def with_histories(reading: "Reading", patients: str) -> str:
    """A query for `patients` with the columns of `HISTORIES` filled, from the tables that `tidy` has checked.

    A statement that there is nothing gives way to any record that has not ended.
    """
    for table, column in HISTORIES.items():
        rows = f"checked_{table}"
        is_exported = reading.count(rows) or reading.profile.of(table).read
        others = "NULL" if is_exported else f"'{NOT_EXPORTED}'"
        inpatient = "setting = 'inpatient'" if table == "medications" else "false"
        all_inpatient = f"bool_and(({inpatient}) IS TRUE) FILTER (left_out IS NULL)"
        if reading.count(f"(SELECT {all_inpatient} AS is_so FROM {rows}) WHERE is_so"):
            others = f"'{INPATIENT_ONLY}'"
        said = f"""
            SELECT patient_id, {all_inpatient} AS all_inpatient,
                   bool_or(left_out IS NULL AND ({inpatient}) IS NOT TRUE
                           AND status IS DISTINCT FROM 'ended') AS is_contradicted,
                   arg_max(absence, (start NOT NULL, start, absence))
                       FILTER (absence IN {list(MEANINGS)} AND status IS DISTINCT FROM 'ended') AS stated
            FROM {rows} GROUP BY ALL"""
        patients = f"""
            SELECT p.* REPLACE (CASE WHEN stated NOT NULL AND NOT is_contradicted THEN stated
                                     WHEN all_inpatient THEN '{INPATIENT_ONLY}' ELSE {others} END AS {column})
            FROM ({patients}) p LEFT JOIN ({said}) ON patient_id = p.id"""
    return patients


def in_words(patient: Mapping[str, Any], table: str) -> str | None:
    """What a reader of one of the patient's lists must be told about it, if anything."""
    return MEANINGS.get(patient[HISTORIES[table]])
