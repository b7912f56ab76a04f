"""The course that every reference solution takes: find the patients, fetch what the template reads, apply its rule."""

from datetime import date
from typing import Any, Protocol

from ehr_pipeline.questions.question import Lookup, Solution
from ehr_pipeline.questions.template import Parameters
from ehr_pipeline.records.patient_names import folded
from ehr_pipeline.suites.clinic.reading.chart import Chart, Record
from ehr_pipeline.suites.clinic.template import Template
from ehr_pipeline.suites.clinic.value_sets import SETS

Row = dict[str, Any]
Fetched = list[tuple[str, Record]]
"""Records, each with its patient's id."""

_MOST_CALLS = 19
"""The most calls that a solution makes, which is as many as a cell has turns for by default."""


class OutOfReachError(Exception):
    """The approach's tools cannot give all the records that are needed. No answer is better than one from a part."""


class Fetcher(Protocol):
    """One approach's way to the records. A patient is a row with the columns of the table `patients`."""

    def patients(self, who: Parameters) -> Lookup[list[Row]]:
        """Fetch at least the patients who fit `who`, which has an `id`, a `clinic`, or a `surname` and `born`."""

    def notes(self, ids: list[str]) -> Lookup[Fetched]:
        """Fetch all of these patients' notes, since a search for words would miss the misspelt ones."""

    def records(self, ids: list[str], table: str, subjects: list[str]) -> Lookup[Fetched]:
        """Fetch at least the table's records of these subjects."""


def solve(template: Template, parameters: Parameters, fetcher: Fetcher) -> Solution:
    """A question's reference solution. It has no answer if a call is refused or the records are out of reach."""
    steps = _answer(template, parameters, fetcher)
    try:
        call = next(steps)
        for _ in range(_MOST_CALLS):
            reply = yield call
            if "error" in reply:
                break
            call = steps.send(reply)
    except StopIteration as done:
        return done.value
    except OutOfReachError:
        pass
    return None


def _answer(template: Template, parameters: Parameters, fetcher: Fetcher) -> Solution:
    who, subjects = parameters["who"], template.subjects(parameters)
    charts = yield from _charts_of(who, fetcher)
    if not template.total:
        if len(charts) != 1:
            return None
        for link in charts[0].said("belongs_to"):
            charts = yield from _charts_of({"id": link.who}, fetcher)
    by_id = {chart.id: chart for chart in charts}
    by_second_id = {str(link.who): chart for chart in charts for link in chart.said("also_filed")}
    by_table: dict[str, list[str]] = {}
    for subject in subjects:
        by_table.setdefault(SETS[subject].table if subject in SETS else "encounters", []).append(subject)
    for table, wanted in by_table.items() if charts else ():
        holders = by_id | by_second_id if table == "observations" else by_id  # only results are filed under both
        for patient_id, record in (yield from fetcher.records(sorted(holders), table, wanted)):
            holders[patient_id].records[table].append(record)
    return template.conclude(charts, parameters)


def _charts_of(who: Parameters, fetcher: Fetcher) -> Lookup[list[Chart]]:
    """The charts of those who are meant, with their notes."""
    charts = {row["id"]: _chart(row) for row in (yield from fetcher.patients(who)) if fits(row, who)}
    if charts:
        for patient_id, note in (yield from fetcher.notes(sorted(charts))):
            charts[patient_id].records["notes"].append(note)
    return list(charts.values())


def fits(patient: Row, who: Parameters) -> bool:
    """Whether a patient has the name and the year or day of birth that a question gives."""
    if "surname" not in who:
        return True
    name, born = folded(patient["name"] or ""), str(patient["birth_date"] or patient.get("birth_year"))
    given = folded(f"{who.get('first_name', '')} {who['surname']}")
    return born.startswith(who["born"]) and name[-len(given) :] == given


def _chart(row: Row) -> Chart:
    today = date.fromisoformat(row["as_of"])
    if row["birth_date"]:
        born = date.fromisoformat(row["birth_date"])
        age = today.year - born.year - ((today.month, today.day) < (born.month, born.day))
    else:
        age = today.year - int(row["birth_year"] or today.year)
    return Chart(row["id"], row["name"] or row["id"], row["gender"] == "F", age, today)
