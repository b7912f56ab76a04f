"""The rules that several templates apply to the rows which their solutions fetch."""

from ehr_pipeline.questions.question import Value
from ehr_pipeline.questions.template import NamedRows, Parameters

YES_OR_NO = ("yes", "no")


def yes_or_no(is_so: object) -> str:
    return "yes" if is_so else "no"


def is_recorded(rows: NamedRows, p: Parameters) -> Value:
    return yes_or_no(rows)


def names(rows: NamedRows, p: Parameters) -> Value:
    return [row["description"] for row in rows]


def first_start(rows: NamedRows, p: Parameters) -> Value:
    return min((row["first_start"] for row in rows), default=None)


def last_start(rows: NamedRows, p: Parameters) -> Value:
    return rows[0]["start"] if rows else None


def last_value(rows: NamedRows, p: Parameters) -> Value:
    return rows[0]["value"] if rows else None


def how_many(rows: NamedRows, p: Parameters) -> Value:
    return len(rows)
