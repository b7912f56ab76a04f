"""Records for a single prompt: a patient's snapshot, or the hits of a full-text search. Both start from the text."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ehr_pipeline import keys
from ehr_pipeline.approaches.approach import Context
from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.approaches.record_lines import (
    Line,
    Row,
    VisitNames,
    chart_lines,
    newest_notes,
    note_line,
    person_line,
    record_text,
)
from ehr_pipeline.content import digest
from ehr_pipeline.models.window import count_tokens
from ehr_pipeline.records.snapshots import Snapshots
from ehr_pipeline.records.tiers import Tier
from ehr_pipeline.stores.access import Stores

NO_PATIENT = "The question names no single patient who is in the records."
CUT = "[Further records were left out for lack of room.]"
_TOKENS_PER_HIT = 50
_SHARE_OF_NOTES = 0.25
"""Of a prompt that cannot hold the whole chart, so much is kept for the newest notes."""


@dataclass(frozen=True)
class SnapshotSource:
    snapshots: Snapshots
    stores: Stores

    def parts(self, ask: Ask) -> dict[str, str]:
        patient, tier = self.snapshots.find(ask.text), self.stores.tier
        today = None if tier.shifted_dates else tier.as_of
        data = digest(tier.size, today, patient and self.snapshots.digest(patient))
        return {"tools": keys.context("snapshot"), "data": data}

    def context(self, ask: Ask, tokens: int) -> Context:
        patient = self.snapshots.find(ask.text)
        if not patient:
            return within(tokens, self.stores, [(NO_PATIENT, ())])
        snapshot = self.snapshots.read(patient)
        found = within(tokens, self.stores, chart_lines(snapshot))
        notes = _notes_that_fit(snapshot, int(tokens * _SHARE_OF_NOTES))
        return found if notes.issubset(found.ids) else within(tokens, self.stores, chart_lines(snapshot, notes))

    def has_notes(self, ask: Ask) -> bool:
        patient = self.snapshots.find(ask.text)
        return bool(patient and self.snapshots.read(patient).get("notes"))

    def usual_tokens(self, ask: Ask) -> int:
        rows = self.stores.tier.rows
        return _TOKENS_PER_HIT * sum(rows.values()) // rows["patients"] if self.snapshots.find(ask.text) else 20


@dataclass(frozen=True)
class SearchSource:
    snapshots: Snapshots
    stores: Stores

    def parts(self, ask: Ask) -> dict[str, str]:
        data = searched_data(self.snapshots, self.stores, ask)
        return {"tools": keys.context("search", self.stores.limits.rows), "data": data}

    def context(self, ask: Ask, tokens: int) -> Context:
        from ehr_pipeline.stores.sql.search import search, search_notes

        patient, sql, most = self.snapshots.find(ask.text), self.stores.sql, self.stores.limits.rows
        people = sql.query("SELECT * FROM patients WHERE id = %(id)s", id=patient) if patient else []
        lines = [person_line(person) for person in people] or [(NO_PATIENT, ())]
        hits = search(sql, self.stores.tier, ask.text, patient, most)
        lines.append((f"The {len(hits)} records that best match the question's words, the best first:", ()))
        visits = VisitNames()
        lines += hit_lines(hits, visits, with_names=not patient)
        if patient and self.stores.tier.rows.get("notes"):
            lines += [note_line(note, visits) for note in search_notes(sql, ask.text, patient)]
        return within(tokens, self.stores, lines)

    def usual_tokens(self, ask: Ask) -> int:
        return _TOKENS_PER_HIT * self.stores.limits.rows


def searched_data(snapshots: Snapshots, stores: Stores, ask: Ask) -> str:
    """The key of what a search reads: one patient's chart, or else the whole tier."""
    patient = snapshots.find(ask.text)
    return digest(stores.tier.size, snapshots.digest(patient)) if patient else stores.tier.digest


def hit_lines(hits: list[Row], visits: VisitNames, with_names: bool) -> Iterator[Line]:
    for hit in hits:
        name = hit["patient_name"] or f"Patient {hit['patient_id']}"
        whose = f"{name}: " if with_names else ""
        yield whose + record_text(hit["kind"], hit, visits), (hit["id"], hit["patient_id"])


def _notes_that_fit(snapshot: Row, tokens: int) -> set[str]:
    """The ids of the newest notes. One that is too long for the room that is left is passed over."""
    found = set()
    for note in newest_notes(snapshot):
        size = count_tokens(note_line(note, VisitNames())[0])
        if size <= tokens:
            found.add(note["id"])
            tokens -= size
    return found


def _today(tier: Tier) -> str:
    if tier.shifted_dates:
        return "Each patient's dates are shifted on their own. Take the patient's as_of as today."
    return f"The records end on {tier.as_of}: take that day as today."


def within(tokens: int, stores: Stores, lines: Iterable[Line]) -> Context:
    kept, ids = [_today(stores.tier)], list[str]()
    tokens -= count_tokens(kept[0] + CUT)
    for line, given in lines:
        if (tokens := tokens - count_tokens(line) - 1) < 0:
            return Context("\n".join([*kept, CUT]), tuple(dict.fromkeys(ids)), cut=True)
        kept.append(line)
        ids += filter(None, given)
    return Context("\n".join(kept), tuple(dict.fromkeys(ids)))
