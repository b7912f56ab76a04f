"""Records for a single prompt: the chart of the patient whom a question names, or the hits of a full-text search."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ehr_pipeline.approaches.approach import Context
from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.approaches.record_lines import Line, LineWriter, Row, chart_lines, newest_notes, person_line
from ehr_pipeline.models.window import count_tokens
from ehr_pipeline.records.schema import CODED_TABLES
from ehr_pipeline.records.snapshots import Snapshots
from ehr_pipeline.records.tiers import Tier
from ehr_pipeline.stores.access import Stores
from ehr_pipeline.workspace import keys
from ehr_pipeline.workspace.content import digest

NO_PATIENT = "The question names no single patient who is in the records."
CUT = "[Further records were left out for lack of room.]"
_TOKENS_PER_RECORD = 50
_TOKENS_WITHOUT_A_PATIENT = 20
_SHARE_OF_NOTES = 0.25
"""The share of a prompt that is kept for the newest notes, where it cannot hold the whole chart."""


@dataclass(frozen=True)
class SnapshotSource:
    """The source of `llm-only`: the named patient's chart, as far as it fits."""

    snapshots: Snapshots
    stores: Stores

    def parts(self, ask: Ask) -> dict[str, str]:
        patient, tier = patient_of(self.snapshots, ask), self.stores.tier
        today = None if tier.shifted_dates else tier.as_of
        data = digest(tier.size, today, patient and self.snapshots.digest(patient))
        return {"tools": keys.context("snapshot"), "data": data}

    def context(self, ask: Ask, tokens: int) -> Context:
        patient = patient_of(self.snapshots, ask)
        if not patient:
            return within(tokens, self.stores, [(NO_PATIENT, ())])
        snapshot = self.snapshots.read(patient)
        found = within(tokens, self.stores, chart_lines(snapshot))
        notes = _notes_that_fit(snapshot, int(tokens * _SHARE_OF_NOTES))
        if notes.issubset(found.ids):
            return found
        return within(tokens, self.stores, chart_lines(snapshot, early_notes=notes))

    def usual_tokens(self, ask: Ask) -> int:
        if not patient_of(self.snapshots, ask):
            return _TOKENS_WITHOUT_A_PATIENT
        rows = self.stores.tier.rows
        return _TOKENS_PER_RECORD * sum(rows.values()) // rows["patients"]


@dataclass(frozen=True)
class SearchSource:
    """The source of `sql-fts`: the records that best match the question's words."""

    snapshots: Snapshots
    stores: Stores

    def parts(self, ask: Ask) -> dict[str, str]:
        data = searched_data(self.snapshots, self.stores, ask)
        return {"tools": keys.context("search", self.stores.limits.rows), "data": data}

    def context(self, ask: Ask, tokens: int) -> Context:
        from ehr_pipeline.stores.sql.search import search, search_notes

        patient, sql, most = patient_of(self.snapshots, ask), self.stores.sql, self.stores.limits.rows
        people = sql.query("SELECT * FROM patients WHERE id = %(id)s", id=patient) if patient else []
        lines = [person_line(person) for person in people] or [no_patient_line(self.stores.tier)]
        hits = search(sql, ask.whole, patient, most)
        lines.append((f"The {len(hits)} records that best match the question's words, the best first:", ()))
        writer = LineWriter()
        lines += hit_lines(hits, writer, with_names=not patient)
        if patient and self.stores.tier.rows.get("notes"):
            lines += [writer.line("note", note) for note in search_notes(sql, ask.whole, patient)]
        return within(tokens, self.stores, lines)

    def usual_tokens(self, ask: Ask) -> int:
        return _TOKENS_PER_RECORD * self.stores.limits.rows


def patient_of(snapshots: Snapshots, ask: Ask) -> str | None:
    """The patient whom a question names. In a conversation it is the one named last, or else by the turns together."""
    return next(filter(None, map(snapshots.find, (ask.text, *reversed(ask.earlier), ask.whole))), None)


def no_patient_line(tier: Tier) -> Line:
    """What a search of everyone's records begins with. Finding nothing in a table that is not there says nothing."""
    absent = ", ".join(table for table in CODED_TABLES if not tier.rows[table])
    return f"{NO_PATIENT} The records have no {absent}: those are not known." if absent else NO_PATIENT, ()


def searched_data(snapshots: Snapshots, stores: Stores, ask: Ask) -> str:
    """The key of what a search reads: one patient's chart, or else the whole tier."""
    patient = patient_of(snapshots, ask)
    return digest(stores.tier.size, snapshots.digest(patient)) if patient else stores.tier.digest


def hit_lines(hits: list[Row], writer: LineWriter, with_names: bool) -> Iterator[Line]:
    for hit in hits:
        name = hit["patient_name"] or f"Patient {hit['patient_id']}"
        whose = f"{name}: " if with_names else ""
        yield whose + writer.line(hit["kind"], hit)[0], (hit["id"], hit["patient_id"])


def _notes_that_fit(snapshot: Row, tokens: int) -> set[str]:
    """The ids of the newest notes. One that is too long for the room that is left is passed over."""
    found = set()
    for note in newest_notes(snapshot):
        size = count_tokens(LineWriter().line("note", note)[0])
        if size <= tokens:
            found.add(note["id"])
            tokens -= size
    return found


def _today(tier: Tier) -> str:
    if tier.shifted_dates:
        return "Each patient's dates are shifted on their own. Take the patient's as_of as today."
    return f"The records end on {tier.as_of}: take that day as today."


def within(tokens: int, stores: Stores, lines: Iterable[Line]) -> Context:
    """The day that counts as today, followed by as many of the lines as fit in this many tokens."""
    kept, ids = [_today(stores.tier)], list[str]()
    tokens -= count_tokens(kept[0] + CUT)
    for line, line_ids in lines:
        tokens -= count_tokens(line) + 1  # with its line break
        if tokens < 0:
            return Context("\n".join([*kept, CUT]), tuple(dict.fromkeys(ids)), cut=True)
        kept.append(line)
        ids += filter(None, line_ids)
    return Context("\n".join(kept), tuple(dict.fromkeys(ids)))
