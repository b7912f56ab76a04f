"""Fetching one patient's records through the curated tools. They cannot list a clinic's patients."""

from ehr_pipeline.questions.question import Call, Lookup
from ehr_pipeline.questions.template import Parameters
from ehr_pipeline.suites.clinic.reference.queries import as_record
from ehr_pipeline.suites.clinic.reference.solution import Fetched, OutOfReachError, Row, fits
from ehr_pipeline.suites.clinic.value_sets import memberships

_MOST_NAMESAKES = 100


class CuratedFetcher:
    """The `Fetcher` of the approach `graph`."""

    def patients(self, who: Parameters) -> Lookup[list[Row]]:
        if "clinic" in who:
            raise OutOfReachError
        ids = [who.get("id")]
        if "surname" in who:
            reply = yield Call("search_patients", {"query": who["surname"], "limit": _MOST_NAMESAKES})
            ids = [row["id"] for row in _whole(reply, "patients") if not row["birth_date"] or fits(row, who)]
        found = []
        for patient_id in ids:
            found.append((yield _summary(str(patient_id), "demographics"))["patient"])
        return found

    def notes(self, ids: list[str]) -> Lookup[Fetched]:
        found = []
        for patient_id in ids:
            for note in _whole((yield _summary(patient_id, "encounters")), "notes"):
                found.append((patient_id, as_record({"description": note["text"], "start": note["date"]})))
        return found

    def records(self, ids: list[str], table: str, subjects: list[str]) -> Lookup[Fetched]:
        found = []
        for patient_id in ids:
            rows = yield from _FETCHERS[table](patient_id, subjects)
            found += [(patient_id, as_record(row)) for row in rows]
        return found


def _summary(patient_id: str, scope: str) -> Call:
    return Call("get_patient_summary", {"patient_id": patient_id, "scope": scope})


def _whole(reply: Row, name: str) -> list[Row]:
    """One of a reply's lists. Raises OutOfReachError if it was cut."""
    rows = reply.get(name, [])
    if len(rows) < reply["totals"].get(name, 0):
        raise OutOfReachError
    return rows


def _wanted(reply: Row, name: str, table: str, subjects: list[str]) -> list[Row]:
    """The rows of a reply's list that belong to one of these value sets."""
    rows = _whole(reply, name)
    return [row for row in rows if any(each.subject in subjects for each in memberships(table, row["description"]))]


def _code(row: Row) -> str:
    return f"{row['code_system']}|{row['code']}"


def _observations(patient_id: str, subjects: list[str]) -> Lookup[list[Row]]:
    rows = []
    for test in _wanted((yield _summary(patient_id, "labs")), "labs", "observations", subjects):
        for lab in _whole((yield Call("get_labs", {"patient_id": patient_id, "code": _code(test)})), "labs"):
            if not isinstance(lab["value"], str) and _code(lab) == _code(test):
                rows.append(
                    {
                        "description": test["description"],
                        "start": lab["date"],
                        "value": lab["value"],
                        "unit": lab["unit"],
                    }
                )
    return rows


def _medications(patient_id: str, subjects: list[str]) -> Lookup[list[Row]]:
    """A patient's prescriptions. Where a product has several, only the tool for adherence gives each of them."""
    rows = []
    reply = yield Call("get_medications", {"patient_id": patient_id})
    for product in _wanted(reply, "medications", "medications", subjects):
        fills = [{"start": product["first_start"], "stop": product["last_stop"]}]
        if product["records"] > 1:
            history = yield Call(
                "get_medication_adherence", {"patient_id": patient_id, "medication_code": _code(product)}
            )
            fills = [fill for fill in _whole(history, "prescriptions") if fill["code"] == product["code"]]
        known = {"description": product["description"], "status": "active" if product["active"] else "ended"}
        rows += [known | {"start": fill["start"], "stop": fill["stop"]} for fill in fills]
    return rows


def _conditions(patient_id: str, subjects: list[str]) -> Lookup[list[Row]]:
    reply = yield Call("get_diagnoses", {"patient_id": patient_id, "include_findings": True})
    found = _wanted(reply, "conditions", "conditions", subjects)
    return [{"description": row["description"], "start": row["first_start"]} for row in found]


def _procedures(patient_id: str, subjects: list[str]) -> Lookup[list[Row]]:
    found = _wanted((yield Call("get_procedures", {"patient_id": patient_id})), "procedures", "procedures", subjects)
    return [{"description": row["description"], "start": row["start"]} for row in found]


def _allergies(patient_id: str, subjects: list[str]) -> Lookup[list[Row]]:
    found = _wanted((yield _summary(patient_id, "allergies")), "allergies", "allergies", subjects)
    return [{name: row[name] for name in ("description", "start", "status")} for row in found]


def _encounters(patient_id: str, subjects: list[str]) -> Lookup[list[Row]]:
    visits = _whole((yield _summary(patient_id, "encounters")), "encounters")
    return [
        {"description": visit["encounter_class"], "start": visit["start"], "stop": visit["stop"]}
        for visit in visits
        if visit["encounter_class"] in ("inpatient", "emergency")
    ]


_FETCHERS = {
    "observations": _observations,
    "medications": _medications,
    "conditions": _conditions,
    "procedures": _procedures,
    "allergies": _allergies,
    "encounters": _encounters,
}
CURATED = CuratedFetcher()
