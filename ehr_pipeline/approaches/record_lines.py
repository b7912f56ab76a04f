"""A patient's records as the lines of a prompt."""

from collections import Counter
from collections.abc import Collection, Iterator

from ehr_pipeline.records import absence, dosage
from ehr_pipeline.records.partial_dates import as_known
from ehr_pipeline.stores.replies import Row

_KINDS = {"conditions": "condition", "allergies": "allergy", "medications": "medication", "procedures": "procedure"}
_LASTING = ("condition", "medication", "allergy")
_NOTE_RANK = 4
"""The rank of a note, after that of any record."""
_STANDING = {"active": "active", "ended": "ended", "unknown": "not known whether ended"}

Line = tuple[str, tuple[str, ...]]
"""A line of a prompt, and the ids of the records that it gives."""


class VisitNames(dict[str, str]):
    """Short names for encounters, whose ids would take a third of the prompt."""

    def __missing__(self, encounter_id: str) -> str:
        self[encounter_id] = f"v{len(self) + 1}"
        return self[encounter_id]


def chart_lines(snapshot: Row, early_notes: Collection[str] = ()) -> Iterator[Line]:
    """A patient's whole chart as lines, with the most useful first, since the end may be cut.

    First come problems and drugs, then the latest of each test, then the rest, and last the notes. The notes whose ids
    are in `early_notes` come right after the problems and drugs.
    """
    yield person_line(snapshot["patient"])
    seen: Counter[tuple[str, str]] = Counter()
    ranked = []
    for kind, row in newest_first(snapshot):
        concept = (kind, row.get("concept") or row["code"])
        ranked.append((_rank(kind, is_latest=not seen[concept]), kind, row))
        seen[concept] += 1
    ranked += [(0 if note["id"] in early_notes else _NOTE_RANK, "note", note) for note in newest_notes(snapshot)]
    visits = VisitNames()
    for _, kind, row in sorted(ranked, key=lambda each: each[0]):
        yield note_line(row, visits) if kind == "note" else record_line(kind, row, visits)


def newest_notes(snapshot: Row) -> list[Row]:
    return sorted(snapshot["notes"], key=lambda note: (note["date"] or "", note["id"]), reverse=True)


def record_line(kind: str, row: Row, visits: VisitNames) -> Line:
    return record_text(kind, row, visits), (row["id"], row.get("provider_id", ""))


def person_line(patient: Row) -> Line:
    """A patient's own fields, and what is known to be absent or not known at all."""
    hidden = ("name", *absence.HISTORIES.values())
    facts = ", ".join(f"{name}: {value}" for name, value in patient.items() if value is not None and name not in hidden)
    gaps = (f"\n{table.title()}: {said}." for table in absence.HISTORIES if (said := absence.in_words(patient, table)))
    return f"Patient {facts}{''.join(gaps)}", (patient["id"],)


def note_line(note: Row, visits: VisitNames) -> Line:
    visit = note["encounter_id"] and visits[note["encounter_id"]]
    return _line("note", note["title"], as_known(note["date"]), visit, " ".join(note["text"].split())), (note["id"],)


def record_text(kind: str, row: Row, visits: VisitNames) -> str:
    visit = row["encounter_id"] and visits[row["encounter_id"]]
    return _line(kind, _concept(kind, row), _when(kind, row), row.get("value") or _dosage(row), row.get("doubt"), visit)


def _line(*fields: str | None) -> str:
    """Join the fields that have a value. Spaces around the bars would add a twentieth to a prompt's tokens."""
    return "|".join(filter(None, fields))


def _dosage(row: Row) -> str:
    return dosage.in_words(row.get("dose"), row.get("dose_unit"), row.get("route"), row.get("frequency"))


def _concept(kind: str, row: Row) -> str:
    system = None if kind == "visit" else row["code_system"]
    if system == "text":
        return row["description"]
    code = f"{system} {row['code']}" if system else row["code"]
    return f"{row['description']} [{code}]"


def _when(kind: str, row: Row) -> str:
    """A record's date or period. A visit and a measurement have their time of day too."""
    with_time = kind in ("observation", "visit", "microbiology")
    start = as_known(row["start"], row["date_precision"], with_time)
    if kind not in _LASTING and kind != "visit":
        return start
    span = f"{start} to {as_known(row['stop'], row.get('stop_precision'), with_time)}" if row["stop"] else start
    if kind == "visit" or (row["stop"] and row["status"] == "ended"):
        return span
    return f"{span}, {_STANDING[row['status']]}"


def newest_first(snapshot: Row) -> list[tuple[str, Row]]:
    """Every record and visit with its kind, and with the fields that `record_text` reads."""
    rows = [(kind, row) for table, kind in _KINDS.items() for row in snapshot[table]]
    for row in snapshot["observations"]:
        rows.append(("observation", row | {"start": row["date"], "value": _measured_value(row)}))
    for row in snapshot["microbiology"]:
        rows.append(("microbiology", row | _culture(row)))
    for row in snapshot["encounters"]:
        where = ", ".join(filter(None, (row["provider"], row["organization"])))
        rows.append(("visit", row | {"code": row["encounter_class"], "encounter_id": row["id"], "value": where}))
    return sorted(rows, key=lambda pair: (pair[1]["start"] or "", pair[1]["id"]), reverse=True)


def _culture(row: Row) -> Row:
    """The fields that make a row of microbiology read as a record: its specimen and test name it."""
    name = ", ".join(filter(None, (row["specimen"], row["test"])))
    tried = " ".join(filter(None, (row["antibiotic"], row["susceptibility"])))
    result = "; ".join(filter(None, (row["organism"], tried, None if tried else row["comment"])))
    return {"start": row["date"], "code_system": "text", "code": name, "description": name, "value": result}


def _measured_value(row: Row) -> str | None:
    if row["value"] is not None:
        return f"{row['value']:.15g} {row['unit'] or ''}".strip()
    if row["value_text"]:
        return f"{row['value_text']} {row['unit'] or ''}".strip()
    return None


def _rank(kind: str, is_latest: bool) -> int:
    """How early a record comes in a chart. `is_latest` says that it is the newest record of its concept."""
    if kind in ("condition", "allergy") or (kind == "medication" and is_latest):
        return 0
    if is_latest:
        return 1
    return 2 if kind in ("visit", "medication", "microbiology") else 3
