"""One patient's chart as a careful reader has it: the tables, tidied, and amended by what the notes say."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date, datetime, time
from functools import cached_property
from typing import NamedTuple

from ehr_pipeline.suites.clinic.reading.notes import Statement, statements
from ehr_pipeline.suites.clinic.value_sets import CLASS_OF, SCALES, memberships


def days_in(months: int) -> int:
    return int(months * 30.4375 + 0.5)


class Record(NamedTuple):
    """A row of any table. For an encounter `description` is its class, and for a note it is the text."""

    description: str
    start: datetime
    stop: datetime | None = None
    status: str | None = None
    value: float | None = None
    unit: str | None = None


class Result(NamedTuple):
    day: date
    value: float


class Fill(NamedTuple):
    drug: str
    start: date
    stop: date | None
    """The day on which the supply ends, or None while it has no end."""


class Span(NamedTuple):
    start: date
    stop: date

    @property
    def days(self) -> int:
        return (self.stop - self.start).days


@dataclass
class Chart:
    """A patient's fetched records, with the questions that the templates' rules ask of them."""

    id: str
    name: str
    is_female: bool
    age: int
    today: date
    records: dict[str, list[Record]] = field(default_factory=lambda: defaultdict(list))
    """By table, the rows that have been fetched."""

    def in_past(self, day: date, months: int) -> bool:
        return (self.today - day).days <= days_in(months)

    def said(self, kind: str, *subjects: str) -> list[Statement]:
        """The notes' statements of one kind, less those that were withdrawn. The notes must have been fetched."""
        return [each for each in self._statements if each.kind == kind and (not subjects or each.subject in subjects)]

    @cached_property
    def _statements(self) -> list[Statement]:
        return statements({note.start.date(): note.description for note in self.records["notes"]})

    def _filed(self, table: str, subject: str) -> list[tuple[Record, str]]:
        """The rows that are surely of a value set, each with its ingredient if it has one."""
        return [
            (row, member.drug or "")
            for row in self.records[table]
            for member in memberships(table, row.description)
            if member.subject == subject and member.is_sure
        ]

    def results(self, test: str, months: int | None = None) -> list[Result]:
        """A test's results, oldest first, each once and in the usual unit. With `months`, only those that recent."""
        conversions = SCALES[test].conversions()
        as_filed, converted = set[tuple[datetime, float]](), set[tuple[datetime, float]]()
        for row, _ in self._filed("observations", test):
            factor, offset = conversions.get((row.unit or "").lower(), (None, 0.0))
            if factor and row.value is not None:
                (as_filed if factor == 1 else converted).add((row.start, row.value * factor + offset))
        moments = {moment for moment, _ in as_filed}
        found = as_filed | {(moment, value) for moment, value in converted if moment not in moments}
        void = {each.day for each in self.said("void", test)}
        amended = {each.day: each.value for each in self.said("corrected", test)}
        found = {(moment, amended.get(moment.date()) or value) for moment, value in found if moment.date() not in void}
        for each in self.said("result", test):
            if each.day and each.value:
                found.add((datetime.combine(each.day, time(12)), each.value))
        results = [Result(moment.date(), value) for moment, value in sorted(found)]
        return [each for each in results if months is None or self.in_past(each.day, months)]

    def latest(self, test: str, months: int | None = None) -> float | None:
        found = self.results(test, months)
        return found[-1].value if found else None

    def fills(self, name: str) -> list[Fill]:
        """The prescriptions of a class or of one ingredient, oldest first."""
        drug_class = CLASS_OF.get(name, name)
        missed = {(each.subject, each.day) for each in self.said("uncollected")}
        found = []
        for row, drug in self._filed("medications", drug_class):
            is_open = row.stop is None and row.status == "active"
            stop = None if is_open else max(row.stop or row.start, row.start).date()
            if (drug, row.start.date()) not in missed:
                found.append(Fill(drug, row.start.date(), stop))
        for each in (*self.said("started"), *self.said("resumed")):
            if each.day and CLASS_OF[each.subject] == drug_class:
                found.append(Fill(each.subject, each.day, None))
        ended = {self._ended(fill) for fill in found if name in (drug_class, fill.drug)}
        return sorted(ended, key=lambda fill: (fill.start, fill.stop or date.max))

    def _ended(self, fill: Fill) -> Fill:
        """The fill, cut short by the first stop that a note tells of after its start."""
        told = [each.day for each in self.said("stopped", fill.drug, CLASS_OF[fill.drug]) if each.day]
        stops = [day for day in (*told, fill.stop) if day and day >= fill.start]
        return fill._replace(stop=min(stops, default=None))

    def taking(self, *classes: str, on: date | None = None) -> set[str]:
        """The ingredients of these classes that are being taken on a day, by default today."""
        day = on or self.today
        fills = [fill for name in classes for fill in self.fills(name)]
        return {fill.drug for fill in fills if fill.start <= day < (fill.stop or date.max)}

    def started(self, name: str) -> date | None:
        return min((fill.start for fill in self.fills(name)), default=None)

    def periods(self, name: str) -> list[Span]:
        """The unbroken times up to today in which a class or an ingredient was supplied."""
        return _merged([Span(fill.start, min(fill.stop or self.today, self.today)) for fill in self.fills(name)])

    def diagnosed(self, condition: str) -> date | None:
        """The day on which a condition was first diagnosed. None if it never was, or if a note refutes it."""
        days = [row.start.date() for row, _ in self._filed("conditions", condition)]
        days += [each.day for each in self.said("diagnosed", condition) if each.day]
        return None if self.said("refuted", condition) else min(days, default=None)

    def has(self, *conditions: str) -> bool:
        """Whether any of these was ever diagnosed."""
        return any(map(self.diagnosed, conditions))

    def events(self, event: str, months: int | None = None) -> list[date]:
        """The days of a procedure, or of emergency visits, oldest first."""
        days = {row.start.date() for row, _ in self._filed("procedures", event)}
        days |= {row.start.date() for row in self.records["encounters"] if row.description == event}
        days |= {each.day for kind in ("done", "attended") for each in self.said(kind, event) if each.day}
        return sorted(day for day in days if months is None or self.in_past(day, months))

    def stays(self, months: int | None = None) -> list[Span]:
        """The hospital stays, oldest first and with transfers joined. With `months`, only those that recent."""
        rows = [row for row in self.records["encounters"] if row.description == "inpatient"]
        spans = [Span(row.start.date(), (row.stop or row.start).date()) for row in rows]
        spans += [Span(each.day, each.until) for each in self.said("admitted") if each.day and each.until]
        return [stay for stay in _merged(spans) if months is None or self.in_past(stay.start, months)]

    def is_allergic(self, allergen: str) -> bool:
        is_filed = any(row.status == "active" for row, _ in self._filed("allergies", allergen))
        return bool(is_filed or self.said("allergic", allergen)) and not self.said("delabelled", allergen)

    def onsets_in_family(self, condition: str) -> list[float | None]:
        """The age of each first-degree relative who has had a condition, or None where it is not known."""
        return [each.value for each in self.said("relative", condition)]


def _merged(spans: list[Span]) -> list[Span]:
    """The spans in order, with those that touch or overlap joined into one."""
    merged: list[Span] = []
    for span in sorted(spans):
        if merged and span.start <= merged[-1].stop:
            merged[-1] = Span(merged[-1].start, max(span.stop, merged[-1].stop))
        else:
            merged.append(span)
    return merged
