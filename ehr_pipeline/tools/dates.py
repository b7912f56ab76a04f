"""Ages, and the order of records in time. A record may have no date, and a patient no birth date."""

from collections.abc import Iterable
from datetime import date, datetime

from ehr_pipeline.tools.replies import Row
from ehr_pipeline.workspace.errors import RefusalError


def day(moment: date) -> date:
    return moment.date() if isinstance(moment, datetime) else moment


def when(record: Row) -> date | None:
    """A record's date or start, whichever its kind has."""
    return record["date"] if "date" in record else record["start"]


def in_order(records: Iterable[Row]) -> list[Row]:
    """The records in order of time, with the undated first and ties by id, so that the last is the latest."""
    return sorted(records, key=lambda record: (when(record) is not None, when(record), record["id"]))


def dated(records: list[Row]) -> list[Row]:
    return [record for record in records if when(record) is not None]


def first_dated(records: list[Row]) -> Row:
    """Of records that are in order, the earliest with a date, or the first if none has one."""
    return (dated(records) or records)[0]


def last_stop(records: list[Row]) -> date | None:
    """The latest stop, or None if a record has no stop."""
    stops = [record["stop"] for record in records]
    return None if None in stops else max(stops, default=None)


def within(records: list[Row], first: date | None, last: date | None) -> list[Row]:
    """The records from the first day to the last, both included. With neither, the undated are kept too."""
    if first and last and first > last:
        raise RefusalError(f"start_date {first} is after end_date {last}.")
    if not first and not last:
        return records
    kept = []
    for record in records:
        moment = when(record)
        if moment is not None and (first or date.min) <= day(moment) <= (last or date.max):
            kept.append(record)
    return kept


def is_living(patient: Row) -> bool:
    """Whether a patient is alive. Real records may say that a patient has died, and not when."""
    return patient["vital_status"] == "living"


def age(patient: Row) -> int | None:
    """The age at death, or else on the patient's own "now"."""
    return age_on(patient, patient["death_date"] or patient["as_of"])


def age_on(patient: Row, on: date) -> int | None:
    """A patient's age in whole years on a day. With only a year of birth, it is the age reached in that year."""
    birth = patient["birth_date"]
    if birth is not None:
        is_before_birthday = (on.month, on.day) < (birth.month, birth.day)
        return on.year - birth.year - int(is_before_birthday)
    if patient["birth_year"] is not None:
        return on.year - patient["birth_year"]
    return None
