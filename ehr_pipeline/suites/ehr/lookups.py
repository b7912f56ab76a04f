"""Steps that many reference solutions take through the curated tools."""

from collections.abc import Generator
from datetime import date
from typing import Any, TypeVar

from ehr_pipeline.questions.question import Call
from ehr_pipeline.questions.template import Parameters, Rows

T = TypeVar("T")
Row = dict[str, Any]
Step = Generator[Call, Row, T]


def ask(tool: str, p: Parameters, **arguments: Any) -> Call:
    """A call about the question's patient."""
    return Call(tool, {"patient_id": p["patient_id"], **arguments})


def latest(p: Parameters, lab: str) -> Step[float | None]:
    labs = (yield ask("get_labs", p, code=lab))["labs"]
    return labs[0]["value"] if labs else None


def diagnosis(p: Parameters, code: str) -> Step[Row | None]:
    found = (yield ask("get_diagnoses", p, include_findings=True))["conditions"]
    return next((each for each in found if each["code"] == code), None)


def prescription(p: Parameters) -> Step[Row | None]:
    return next(iter((yield ask("get_medications", p, name=p["drug"]))["medications"]), None)


def visit(encounter_id: str) -> Call:
    return Call("get_encounter_detail", {"encounter_id": encounter_id})


def descriptions(rows: Rows) -> list[str]:
    return [row["description"] for row in rows]


def days(first: str, second: str) -> int:
    return (date.fromisoformat(second[:10]) - date.fromisoformat(first[:10])).days
