"""Records for a single prompt: a patient's snapshot, or the hits of a full-text search. Both start from the text."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from ehr_pipeline import keys
from ehr_pipeline.approaches.approach import Context
from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.content import digest
from ehr_pipeline.models.window import count_tokens
from ehr_pipeline.records.snapshots import Snapshots
from ehr_pipeline.stores.access import Stores

_NO_PATIENT = "The question names no single patient who is in the records."
_CUT = "[Further records were left out for lack of room.]"
_TOKENS_PER_HIT = 50
_KINDS = {"conditions": "condition", "allergies": "allergy", "medications": "medication", "procedures": "procedure"}

Row = dict[str, Any]
Line = tuple[str, tuple[str, ...]]
"""A line of a prompt, and the ids of the records that it gives."""


@dataclass(frozen=True)
class SnapshotSource:
    snapshots: Snapshots
    stores: Stores

    def parts(self, ask: Ask) -> dict[str, str]:
        patient, tier = self.snapshots.find(ask.text), self.stores.tier
        data = digest(tier.size, tier.as_of, patient and self.snapshots.digest(patient))
        return {"tools": keys.context("snapshot"), "data": data}

    def context(self, ask: Ask, tokens: int) -> Context:
        patient = self.snapshots.find(ask.text)
        lines = _chart(self.snapshots.read(patient)) if patient else iter([(_NO_PATIENT, ())])
        return _within(tokens, self.stores, lines)

    def usual_tokens(self, ask: Ask) -> int:
        rows = self.stores.tier.rows
        return _TOKENS_PER_HIT * sum(rows.values()) // rows["patients"] if self.snapshots.find(ask.text) else 20


@dataclass(frozen=True)
class SearchSource:
    snapshots: Snapshots
    stores: Stores

    def parts(self, ask: Ask) -> dict[str, str]:
        patient, tier = self.snapshots.find(ask.text), self.stores.tier
        data = digest(tier.size, self.snapshots.digest(patient)) if patient else tier.digest
        return {"tools": keys.context("search", self.stores.limits.rows), "data": data}

    def context(self, ask: Ask, tokens: int) -> Context:
        from ehr_pipeline.stores.sql.search import search

        patient, sql, most = self.snapshots.find(ask.text), self.stores.sql, self.stores.limits.rows
        people = sql.query("SELECT * FROM patients WHERE id = %(id)s", id=patient) if patient else []
        lines = [_person(person) for person in people] or [(_NO_PATIENT, ())]
        hits = search(sql, ask.text, patient, most)
        lines.append((f"The {len(hits)} records that best match the question's words, the best first:", ()))
        visits = _Visits()
        for hit in hits:
            whose = "" if patient else f"{hit['patient_name']}: "
            lines.append((whose + _record(hit["kind"], hit, visits), (hit["id"], hit["patient_id"])))
        return _within(tokens, self.stores, lines)

    def usual_tokens(self, ask: Ask) -> int:
        return _TOKENS_PER_HIT * self.stores.limits.rows


class _Visits(dict[str, str]):
    """Short names for encounters, whose ids would take a third of the prompt."""

    def __missing__(self, encounter_id: str) -> str:
        self[encounter_id] = f"v{len(self) + 1}"
        return self[encounter_id]


def _within(tokens: int, stores: Stores, lines: Iterable[Line]) -> Context:
    kept, ids = [f"The records end on {stores.tier.as_of}: take that day as today."], list[str]()
    tokens -= count_tokens(kept[0] + _CUT)
    for line, given in lines:
        if (tokens := tokens - count_tokens(line) - 1) < 0:
            return Context("\n".join([*kept, _CUT]), tuple(dict.fromkeys(ids)), cut=True)
        kept.append(line)
        ids += filter(None, given)
    return Context("\n".join(kept), tuple(dict.fromkeys(ids)))


def _person(patient: Row) -> Line:
    facts = ", ".join(f"{name}: {value}" for name, value in patient.items() if value is not None and name != "name")
    return f"Patient {facts}", (patient["id"],)


def _record(kind: str, row: Row, visits: _Visits) -> str:
    when = str(row["start"])[:10]
    if kind in ("condition", "medication", "allergy"):
        when += f" to {str(row['stop'])[:10]}" if row["stop"] else ", not stopped"
    visit = row["encounter_id"] and visits[row["encounter_id"]]
    return " | ".join(filter(None, (kind, f"{row['description']} [{row['code']}]", when, row.get("value"), visit)))


def _chart(snapshot: Row) -> Iterator[Line]:
    """The end may be cut, so first come problems and drugs, the latest of each test, the rest."""
    yield _person(snapshot["patient"])
    rows = [(kind, row) for table, kind in _KINDS.items() for row in snapshot[table]]
    for row in snapshot["observations"]:
        reading = row["value_text"] if row["value"] is None else f"{row['value']:g} {row['unit'] or ''}".strip()
        rows.append(("observation", row | {"start": row["date"], "value": reading}))
    for row in snapshot["encounters"]:
        where = ", ".join(filter(None, (row["provider"], row["organization"])))
        rows.append(("visit", row | {"code": row["encounter_class"], "encounter_id": row["id"], "value": where}))
    rows.sort(key=lambda pair: (pair[1]["start"], pair[1]["id"]), reverse=True)
    seen: Counter[tuple[str, str]] = Counter()
    ranked = []
    for kind, row in rows:
        newer = seen[kind, row["code"]]
        seen[kind, row["code"]] += 1
        is_core = kind in ("condition", "allergy") or (kind == "medication" and not newer)
        ranked.append((0 if is_core else 1 if not newer else 2 if kind in ("visit", "medication") else 3, kind, row))
    visits = _Visits()
    for _, kind, row in sorted(ranked, key=lambda each: each[0]):
        yield _record(kind, row, visits), (row["id"], row.get("provider_id", ""))
