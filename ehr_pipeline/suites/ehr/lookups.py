"""The lookups that many reference solutions make through the curated tools."""

from datetime import date
from typing import Any

from ehr_pipeline.questions.question import Call, Lookup
from ehr_pipeline.questions.template import NamedRows, Parameters
from ehr_pipeline.tools.codes import concept_key

Row = dict[str, Any]


def ask(tool: str, p: Parameters, **arguments: Any) -> Call:
    """A call about the question's patient."""
    return Call(tool, {"patient_id": p["patient_id"], **arguments})


def latest(p: Parameters, lab: str) -> Lookup[float | None]:
    """The patient's latest value of a lab."""
    labs = (yield ask("get_labs", p, code=lab))["labs"]
    return labs[0]["value"] if labs else None


def diagnosis(p: Parameters, key: str) -> Lookup[Row | None]:
    """When and at which encounter a condition was first recorded."""
    reply = yield ask("get_diagnoses", p, include_findings=True)
    found = next((each for each in reply["conditions"] if concept_key(each) == key), None)
    if found or not reply["truncated"]:
        return found
    first = (yield ask("get_temporal_relation", p, event_a=f"condition: {key}", event_b=p["as_of"]))["a"]
    return first and {"first_start": first["date"], "first_encounter_id": first["encounter_id"]}


def prescription(p: Parameters) -> Lookup[Row | None]:
    """The patient's prescriptions of the question's drug, summed up in one row."""
    return next(iter((yield ask("get_medications", p, name=p["drug"]))["medications"]), None)


def visit(encounter_id: str) -> Call:
    return Call("get_encounter_detail", {"encounter_id": encounter_id})


def whole(reply: Row, name: str) -> NamedRows | None:
    """One of a reply's lists, or None if it was cut: no answer is better than one from a part."""
    return reply[name] if len(reply[name]) == reply["totals"][name] else None


def descriptions(reply: Row, name: str) -> list[str] | None:
    """The descriptions in one of a reply's lists, or None if it was cut."""
    rows = whole(reply, name)
    return None if rows is None else [row["description"] for row in rows]


def days(first: str, second: str) -> int:
    """The calendar days from one ISO date or timestamp to another."""
    return (date.fromisoformat(second[:10]) - date.fromisoformat(first[:10])).days
