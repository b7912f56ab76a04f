"""The lookups that many reference solutions make through the curated tools."""

from datetime import date
from typing import Any

from ehr_pipeline.questions.question import Call, Lookup
from ehr_pipeline.questions.template import NamedRows, Parameters

Row = dict[str, Any]


def ask(tool: str, p: Parameters, **arguments: Any) -> Call:
    """A call about the question's patient."""
    return Call(tool, {"patient_id": p["patient_id"], **arguments})


def read(call: Call, *path: str | int) -> Lookup[Any]:
    """The value at a path in one call's reply."""
    value: Any = yield call
    for step in path:
        value = value[step]
    return value


def latest(p: Parameters, lab: str) -> Lookup[float | None]:
    """The patient's latest value of a lab."""
    labs = (yield ask("get_labs", p, code=lab, limit=1))["labs"]
    return labs[0]["value"] if labs else None


def every(call: Call, name: str) -> Lookup[NamedRows]:
    """The whole of one of a reply's lists, from as many calls as it takes."""
    reply = yield call
    rows = list(reply[name])
    while len(rows) < reply["totals"][name] and reply[name]:
        reply = yield Call(call.tool, call.arguments | {"offset": len(rows)})
        rows += reply[name]
    return rows


def names(call: Call, name: str) -> Lookup[list[str]]:
    """The descriptions in the whole of one of a reply's lists."""
    return [row["description"] for row in (yield from every(call, name))]


def diagnosis(p: Parameters, key: str) -> Lookup[Row | None]:
    """When and at which encounter a condition was first recorded."""
    return next(iter((yield ask("get_diagnoses", p, name=key))["conditions"]), None)


def prescription(p: Parameters) -> Lookup[Row | None]:
    """The patient's prescriptions of the question's drug, summed up in one row."""
    return next(iter((yield ask("get_medications", p, name=p["drug"]))["medications"]), None)


def summary(p: Parameters, scope: str, **narrowed: str) -> Call:
    return ask("get_patient_summary", p, scope=scope, **narrowed)


def visit(encounter_id: str, scope: str) -> Call:
    return Call("get_encounter_detail", {"encounter_id": encounter_id, "scope": scope})


def days(first: str, second: str) -> int:
    """The calendar days from one ISO date or timestamp to another."""
    return (date.fromisoformat(second[:10]) - date.fromisoformat(first[:10])).days
