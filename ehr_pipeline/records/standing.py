"""Whether a condition, medication or allergy is active, has ended or is not known to be either.

The rule runs once, when the records are read. Every store, tool, prompt and gold then reads `status` and nothing else.
"""

from collections.abc import Iterable
from typing import Literal

Status = Literal["active", "ended", "unknown"]


def settled(table: str, rows: str) -> str:
    """A query for `rows` with the source's status replaced by the standing on the patient's `as_of`.

    A stop includes its day only where the source says that the record is active. Death ends every medication and
    whatever was active, but says nothing of a diagnosis that was never known to go on. What was stopped early did not
    reach its planned stop, and what has yet to start is not active.
    """
    return f"""
        SELECT r.* REPLACE (CASE
            WHEN r.status = 'ended' OR r.stop < r.start OR r.stop::DATE < p.as_of THEN 'ended'
            WHEN r.stop::DATE = p.as_of AND r.status IS DISTINCT FROM 'active' AND r.stop_precision IS NULL THEN 'ended'
            WHEN r.stop_precision = 'encounter' THEN 'ended'
            WHEN p.vital_status = 'deceased'
                 AND ({table == "medications"} OR r.status = 'active' OR r.stop NOT NULL) THEN 'ended'
            WHEN r.status = 'unknown' OR r.valid_until < p.as_of OR r.start::DATE > p.as_of THEN 'unknown'
            WHEN r.status = 'active' OR (r.stop NOT NULL AND r.stop_precision IS NULL) THEN 'active'
            ELSE 'unknown' END AS status,
            CASE WHEN r.status = 'ended' AND r.stop::DATE > p.as_of AND r.stop_precision IS NULL THEN NULL
                 ELSE r.stop END AS stop)
        FROM ({rows}) r JOIN patients p ON p.id = r.patient_id"""


def of_several(statuses: Iterable[Status]) -> Status:
    """The standing of a concept with these records: active if one is, and ended only if all are."""
    found = set(statuses)
    if "active" in found:
        return "active"
    return "unknown" if "unknown" in found else "ended"
