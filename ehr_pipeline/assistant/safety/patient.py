"""What is known of a patient apart from the conversation: one header, for the drafter, the reviewer and the gate."""

import re
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Literal

from ehr_pipeline.assistant.safety import lists, prose
from ehr_pipeline.assistant.safety.mentions import RECORD, Mention
from ehr_pipeline.assistant.safety.table import DrugTable
from ehr_pipeline.assistant.safety.verdict import Situation
from ehr_pipeline.records import absence, dosage
from ehr_pipeline.records.partial_dates import as_known
from ehr_pipeline.terminology import labs
from ehr_pipeline.terminology.units import unit_named
from ehr_pipeline.tools.chart import DOSAGE, Chart
from ehr_pipeline.tools.codes import concept_key
from ehr_pipeline.tools.dates import day, in_order, is_living, when
from ehr_pipeline.tools.replies import Row
from ehr_pipeline.tools.terms import KINDS

FactKind = Literal["drug", "stopped", "allergy", "condition"]

NOT_KNOWN = "not known"
_TESTS = {
    "weight": ("weight", 730),
    "estimated glomerular filtration rate": ("eGFR", 365),
    "creatinine": ("creatinine", 365),
    "potassium": ("potassium", 90),
    "international normalized ratio": ("INR", 30),
    "alanine aminotransferase": ("ALT", 90),
    "aspartate aminotransferase": ("AST", 90),
    "total bilirubin": ("bilirubin", 90),
}
"""The header's tests by their names in the terminology, with a short name and the days for which a result is fresh."""
_BOUND = re.compile(r"(?P<sign>[<>≤≥]=?) ?(?P<number>\d+(?:\.\d+)?)")
_INJECTED = ("IV", "IM", "SC")
_RECENT_DAYS, _LINGERING_DAYS = 90, 14


@dataclass(frozen=True)
class Fact:
    """A drug, an allergy or a condition of the patient, as it is written. A result or an age counts as a condition."""

    kind: FactKind
    text: str
    doubt: str = ""
    is_remote: bool = False

    def mentions(self, table: DrugTable, source: str) -> list[Mention]:
        if self.kind == "condition":
            found = lists.condition(table, self.text, source)
        elif self.kind == "allergy":
            found = list(lists.allergy(table, self.text, source))
        else:
            found = list(lists.drug(table, self.text, source, "taken" if self.kind == "drug" else "stopped"))
        return [replace(each.doubted(self.doubt), is_remote=self.is_remote) for each in found]

    def __str__(self) -> str:
        return f"{self.kind.capitalize()}: {self.text}" + (f" ({self.doubt})" if self.doubt else "")


@dataclass(frozen=True)
class PatientFacts:
    """A patient's record, as the gate reads it."""

    current: Situation = field(default_factory=Situation)
    past_drugs: tuple[str, ...] = ()
    uncertain: tuple[Fact, ...] = ()
    """What may not hold any longer: a drug or a condition whose end is not known, or an old result."""
    notes: tuple[tuple[str, str], ...] = ()
    """The title and the text of each note that is the patient's."""
    similar: tuple[tuple[str, str], ...] = ()
    """The title and the text of each document that a search found, which may be about someone else."""
    header: Row = field(default_factory=dict)
    """The same facts as a model or a clinician reads them, with their dates and ids."""
    gaps: tuple[str, ...] = ()
    """A sentence on each of the chart's lists that is empty or partial for a reason."""
    rows: dict[str, Row] = field(default_factory=dict)
    """Every record of the chart, by its id."""

    def past(self, table: DrugTable) -> list[Mention]:
        return [each for text in self.past_drugs for each in lists.drug(table, text, RECORD, "stopped")]

    def mentions(self, table: DrugTable) -> list[Mention]:
        """The mentions in the record's lists, in its notes, and in the documents that a search found."""
        found = [each for fact in self.uncertain for each in fact.mentions(table, RECORD)]
        found += lists.of_situation(table, self.current, RECORD)
        ended = {each.name for each in self.past(table)}
        for title, text in self.notes:
            for each in prose.corrected(prose.read(table, text, f"the note {title}", True).mentions):
                if each.kind == "drug" and each.name in ended:
                    each = each.doubted("the record has it as stopped")
                if each.kind != "measure":  # a note's values are not dated, so they cannot stand in for the latest
                    found.append(each.doubted("a note only names it") if each.status == "unread" else each)
        for title, text in self.similar:
            mentions = prose.read(table, text, f"the document {title}", True).mentions
            doubt = "the document may be about someone else"
            found += [each.doubted(doubt) for each in mentions if each.kind != "measure"]
        return found


def record_of(chart: Chart, table: DrugTable) -> PatientFacts:
    """Read the chart directly, because a tool's reply may be cut and the gate must see every row."""
    rows = {kind: chart.records(kind) for kind in KINDS}
    drugs, conditions = (latest_of_each(chart, rows[kind]) for kind in ("medication", "condition"))
    allergies, results = latest_of_each(chart, rows["allergy"]), _latest_results(rows["observation"])
    last_ended = _last_ended(chart, drugs)
    facts = [_of_drug(chart, row) for row in drugs if chart.may_be_active(row) or row in last_ended]
    facts += [Fact("drug", row["description"]) for row in drugs if _was_open_at_death(chart, row)]
    held = [row for row in conditions if chart.may_be_active(row) or _was_open_at_death(chart, row)]
    facts += [_of_condition(chart, table, row) for row in held]
    facts += [Fact("allergy", row["description"]) for row in allergies]
    facts += [fact for row in chart.allergy_diagnoses() for fact in _diagnosed_allergies(table, row)]
    facts += _of_results(chart, results)

    def listed(own: list[Row], state: bool | None) -> list[str]:
        return [_line(row) for row in own if chart.is_active(row) is state]

    pregnancies = [
        row["description"]
        for row in conditions
        if chart.may_be_active(row)
        and any(
            (each.name, each.status) == ("pregnancy", "present")
            for each in lists.condition(table, row["description"], RECORD)
        )
    ]
    absent = {name: absence.in_words(chart.patient, name) for name in absence.HISTORIES}
    header = {
        "today": str(chart.as_of),
        "age": NOT_KNOWN if chart.patient["age"] is None else chart.patient["age"],
        "sex": chart.patient["gender"] or NOT_KNOWN,
        "died": chart.patient["death_date"] and str(chart.patient["death_date"]),
        "pregnancy": pregnancies or "none recorded",
        "allergies": [*map(_line, allergies), *filter(None, [absent["allergies"]])] or "none recorded",
        "problems": listed(conditions, True) or absent["conditions"] or "none recorded as active",
        "problems, not known whether ended": listed(conditions, None),
        "drugs": [*listed(drugs, True), *filter(None, [absent["medications"]])] or "none recorded as current",
        "drugs, not known whether ended": listed(drugs, None),
        "drugs that ended last": list(map(_line, last_ended)),
        **{name: _line(results[name]) if name in results else NOT_KNOWN for name, _ in _TESTS.values()},
        "eGFR from creatinine (CKD-EPI 2021)": _estimated_gfr(chart, results),
    }
    certain = [
        [each.text for each in facts if each.kind == kind and not each.doubt]
        for kind in ("drug", "allergy", "condition")
    ]
    return PatientFacts(
        current=Situation(*map(tuple, certain)),
        uncertain=tuple(each for each in facts if each.doubt),
        past_drugs=tuple(dict.fromkeys(with_dose(row) for row in rows["medication"] if not chart.is_active(row))),
        notes=tuple((note["title"] or note["id"], note["text"] or "") for note in chart.notes()),
        header={name: value for name, value in header.items() if value not in (None, [])},
        gaps=tuple(f"{name.capitalize()}: {why}." for name, why in absent.items() if why),
        rows={row["id"]: row for own in rows.values() for row in own},
    )


def latest_of_each(chart: Chart, records: list[Row]) -> list[Row]:
    """One record of each concept: its latest active one, or else the latest that may be, or else the last to stop."""

    def rank(record: Row) -> tuple[int, str]:
        state = chart.is_active(record)
        return {False: 0, None: 1, True: 2}[state], "" if state is not False else str(record["stop"] or "")

    return list({concept_key(record): record for record in sorted(records, key=rank)}.values())


def with_dose(record: Row) -> str:
    """A record's description, with the dose, route and frequency that a medication has."""
    directions = dosage.in_words(*(record.get(name) for name in DOSAGE))
    return f"{record['description']}, {directions}" if directions else record["description"]


def _line(record: Row) -> str:
    value = with_dose(record)
    if "value" in record:
        value = f"{record['sign']}{record['value']} {record['unit'] or ''}".strip()
    stop = f" to {day(record['stop'])}" if record.get("stop") else ""
    return f"{value}, {as_known(when(record), record.get('date_precision'))}{stop} ({record['id']})"


def _days_since(chart: Chart, moment: date | None) -> int:
    return (chart.as_of - day(moment)).days if moment else 0


def _was_open_at_death(chart: Chart, row: Row) -> bool:
    """Whether only a death ended the record. It still counts, so that a wrongly recorded death clears no drug."""
    died = chart.patient["death_date"] or chart.as_of
    return not is_living(chart.patient) and (not row["stop"] or day(row["stop"]) > day(died))


def _last_ended(chart: Chart, drugs: list[Row]) -> list[Row]:
    """The ended drugs that may still act or still be taken.

    They ended in the last two weeks or, where home medications are not known, with the last stay and were not injected.
    """
    days = {
        row["id"]: _days_since(chart, row["stop"]) for row in drugs if chart.is_active(row) is False and row["stop"]
    }
    at_discharge = (
        min(days.values(), default=0) + 1 if chart.patient["medication_history"] == absence.INPATIENT_ONLY else 0
    )
    return [
        row
        for row in drugs
        if row["id"] in days
        and days[row["id"]] <= max(_LINGERING_DAYS, 0 if row["route"] in _INJECTED else at_discharge)
    ]


def _of_drug(chart: Chart, row: Row) -> Fact:
    if chart.is_active(row):
        return Fact("drug", row["description"])
    if chart.may_be_active(row):
        doubt = f"it was ordered on {as_known(row['start'])}, and its end is not known"
        return Fact("drug", row["description"], doubt, _days_since(chart, row["start"]) > _RECENT_DAYS)
    return Fact("drug", row["description"], f"the record has it until {day(row['stop'])}", is_remote=True)


def _diagnosed_allergies(table: DrugTable, row: Row) -> list[Fact]:
    """The allergy in a diagnosis such as "Allergy status to penicillin"."""
    named = lists.allergy(table, row["description"], RECORD)
    return [Fact("allergy", each.name, "only a class is diagnosed" * each.is_class) for each in named if each.substance]


def _of_condition(chart: Chart, table: DrugTable, row: Row) -> Fact:
    """A condition whose end is not known still counts, unless it is of a kind that passes."""
    text = row["description"]
    names = {each.name for each in lists.condition(table, text, RECORD)}
    is_passing = names <= table.passing or ("acute" in text.lower() and "chronic" not in text.lower())
    if chart.is_active(row) or not is_passing:
        return Fact("condition", text)
    doubt = f"it was recorded on {as_known(row['start'])}, and may have passed"
    return Fact("condition", text, doubt, _days_since(chart, row["start"]) > _RECENT_DAYS)


def _latest_results(observations: list[Row]) -> dict[str, Row]:
    """The latest number of each of the header's tests, in the terminology's unit. A bound, as in "<15", has a sign."""
    found, numbers = {}, {}
    for row in (row for row in observations if row.get("doubt") != "implausible"):
        if isinstance(row["value"], float):
            numbers[concept_key(row)] = row | {"sign": ""}
        elif bound := _BOUND.match(row["value"] or ""):
            numbers[concept_key(row)] = row | {"sign": bound["sign"], "value": float(bound["number"])}
    for row in in_order(numbers.values()):
        for test in labs.recorded_as(row["code_system"], row["code"], row["description"]):
            given, wanted = unit_named(row["unit"] or ""), unit_named(test.unit)
            value = labs.converted(row["value"], given, wanted, test) if given and wanted else row["value"]
            if test.names[0] in _TESTS and value is not None:
                unit = test.unit if given and wanted else row["unit"]
                found[_TESTS[test.names[0]][0]] = row | {"value": round(value, 2), "unit": unit}
    return found


def _estimated_gfr(chart: Chart, results: dict[str, Row]) -> int | None:
    """An adult's eGFR by the CKD-EPI equation of 2021, unless the record has a later eGFR than creatinine."""
    creatinine, reported, age = results.get("creatinine"), results.get("eGFR"), chart.patient["age"]
    if not creatinine or creatinine["value"] <= 0 or age is None or age < 18:
        return None
    if reported and _days_since(chart, reported["date"]) < _days_since(chart, creatinine["date"]):
        return None
    kappa, alpha, factor = (0.9, -0.302, 1) if chart.patient["gender"] == "M" else (0.7, -0.241, 1.012)
    ratio = creatinine["value"] / kappa
    return round(142 * min(ratio, 1) ** alpha * max(ratio, 1) ** -1.2 * 0.9938**age * factor)


def _of_results(chart: Chart, results: dict[str, Row]) -> list[Fact]:
    """The age and the results, in the words that the gate reads in any list of conditions."""
    facts = {}
    for name, fresh_days in _TESTS.values():
        if row := results.get(name):
            doubt = "the result is old" if _days_since(chart, row["date"]) > fresh_days else ""
            text = f"{name} {row['sign']}{row['value']:g}{' kg' * (name == 'weight')} on {as_known(row['date'])}"
            facts[name] = Fact("condition", text, doubt)
    if (estimate := _estimated_gfr(chart, results)) is not None:
        of_creatinine, creatinine = facts.pop("creatinine"), results["creatinine"]
        text = f"eGFR {estimate}, estimated from a result of {creatinine['sign']}{creatinine['value']:g} mg/dL"
        if "eGFR" in results and _days_since(chart, results["eGFR"]["date"]) == _days_since(chart, creatinine["date"]):
            facts["creatinine"] = Fact("condition", text, "the eGFR that was reported with it differs", is_remote=True)
        else:
            facts["eGFR"] = replace(of_creatinine, text=text)
    elif "eGFR" in facts:
        facts.pop("creatinine", None)
    age = chart.patient["age"]
    return [*facts.values(), *([] if age is None else [Fact("condition", f"aged {age}")])]
