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
_USUAL_SYSTEMS = {"condition": "SNOMED", "procedure": "SNOMED", "medication": "RxNorm", "observation": "LOINC"}
"""A line names a code's system only where it is another than this."""
_DAY = len("2020-01-31")
_STANDING = {"active": "active", "ended": "ended", "unknown": "not known whether ended"}

Line = tuple[str, tuple[str, ...]]
"""A line of a prompt, and the ids of the records that it gives."""


class LineWriter:
    """Writes the records and notes of one prompt, in the order in which they are read.

    Encounters get short names, since their ids would take a third of the prompt. Of consecutive records of one concept,
    only the first has its code.
    """

    def __init__(self) -> None:
        self._visits: dict[str, str] = {}
        self._last_concept = ""

    def line(self, kind: str, row: Row) -> Line:
        """Return the line of a note, a visit or a record."""
        visit = row["encounter_id"] and self._visits.setdefault(row["encounter_id"], f"v{len(self._visits) + 1}")
        if kind == "note":
            fields = [row["title"], as_known(row["date"]), visit, " ".join(row["text"].split())]
        else:
            value = row.get("value") or _dosage(row)
            fields = [self._concept(kind, row), _when(kind, row), value, row.get("doubt"), visit]
        # Spaces around the bars would add a twentieth to the prompt's tokens.
        return "|".join(filter(None, (kind, *fields))), (row["id"], row.get("provider_id", ""))

    def _concept(self, kind: str, row: Row) -> str:
        if kind == "visit":
            self._last_concept = ""
            return f"{row['description']} [{row['code']}]"
        system, name = row["code_system"], row["description"]
        code = row["code"] if system == _USUAL_SYSTEMS.get(kind) else f"{system} {row['code']}"
        before, self._last_concept = self._last_concept, f"{name} [{code}]"
        return name if system == "text" or self._last_concept == before else self._last_concept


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
    writer = LineWriter()
    for _, kind, row in sorted(ranked, key=lambda each: each[0]):
        yield writer.line(kind, row)


def newest_notes(snapshot: Row) -> list[Row]:
    return sorted(snapshot["notes"], key=lambda note: (note["date"] or "", note["id"]), reverse=True)


def person_line(patient: Row) -> Line:
    """A patient's own fields, and what is known to be absent or not known at all."""
    hidden = ("name", *absence.HISTORIES.values(), *(["birth_year"] if patient["birth_date"] else []))
    facts = ", ".join(f"{name}: {value}" for name, value in patient.items() if value is not None and name not in hidden)
    gaps = (f"\n{table.title()}: {said}." for table in absence.HISTORIES if (said := absence.in_words(patient, table)))
    return f"Patient {facts}{''.join(gaps)}", (patient["id"],)


def _dosage(row: Row) -> str:
    return dosage.in_words(row.get("dose"), row.get("dose_unit"), row.get("route"), row.get("frequency"))


def _when(kind: str, row: Row) -> str:
    """A record's date or period. A visit and a measurement have their time of day too."""
    with_time = kind in ("observation", "visit", "microbiology")
    start = as_known(row["start"], row["date_precision"], with_time)
    if kind not in _LASTING and kind != "visit":
        return start
    stop = row["stop"] and as_known(row["stop"], row.get("stop_precision"), with_time)
    span = f"{start} to {stop.removeprefix(f'{start[:_DAY]} ')}" if stop else start  # on the same day, only its time
    if kind == "visit" or (row["stop"] and row["status"] == "ended"):
        return span
    return f"{span}, {_STANDING[row['status']]}"


def newest_first(snapshot: Row) -> list[tuple[str, Row]]:
    """Every record and visit with its kind, and with the fields that `LineWriter` reads."""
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
