"""Each patient's whole record as one JSON document, and finding the patient that a question's text names."""

import gzip
import hashlib
import json
import re
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any

from ehr_pipeline.records import engine
from ehr_pipeline.records.patient_ids import ids_in
from ehr_pipeline.records.patient_names import folded
from ehr_pipeline.records.schema import PATIENT_TABLES
from ehr_pipeline.records.tiers import Tier
from ehr_pipeline.workspace import keys
from ehr_pipeline.workspace.folder import Workspace
from ehr_pipeline.workspace.quoting import sql_string

_BATCH_PATIENTS = 250
_WRITERS = 2
"""One compresses a batch, on one core, while DuckDB makes the other's."""
_LONGEST_NAME = 6
_BORN = re.compile(r"\bborn (?:in |on )?(?:(?P<day>\d\d?) (?P<month>[A-Za-z]{3})[a-z]* )?(?P<year>\d{4})\b(?!-)")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

_VISITS = """
    SELECT e.* EXCLUDE (provider_id, organization_id), d.name AS provider, o.name AS organization
    FROM encounters e LEFT JOIN providers d ON d.id = provider_id
    LEFT JOIN organizations o ON o.id = e.organization_id"""
_SOURCES = {table: table for table in PATIENT_TABLES} | {"encounters": f"({_VISITS})"}


def build_snapshots(workspace: Workspace, tier: Tier) -> Path:
    """The store of a tier's snapshots, which is built if it is not there."""
    return workspace.store("snapshots", keys.snapshots(tier.digest), lambda out: _write(tier, out))


def _write(tier: Tier, out: Path) -> None:
    people = """SELECT id, concat_ws(' ', first_name, last_name), birth_date::VARCHAR, as_of, to_json(p)
                FROM patients p ORDER BY id"""
    with engine.connect(tier.folder) as db, ThreadPoolExecutor(_WRITERS) as writers:
        found = db.execute(people).fetchall()
        batches = [found[start : start + _BATCH_PATIENTS] for start in range(0, len(found), _BATCH_PATIENTS)]
        index = dict(chain.from_iterable(writers.map(partial(_write_batch, db, out), batches)))
    (out / "index.json").write_text(json.dumps(index), encoding="utf-8")


def _write_batch(db: engine.Connection, out: Path, batch: list[Any]) -> list[tuple[str, object]]:
    """Write these patients' snapshots, and return their entries of the index."""
    with db.cursor() as cursor:
        tables = {
            table: _rows_by_patient(cursor, source, batch[0][0], batch[-1][0]) for table, source in _SOURCES.items()
        }
    entries: list[tuple[str, object]] = []
    for patient_id, name, born, as_of, person in batch:
        parts = "".join(f',"{table}":[{rows.get(patient_id, "")}]' for table, rows in tables.items())
        text = f'{{"as_of":"{as_of}","patient":{person}{parts}}}'.encode()
        content = hashlib.sha256(text).hexdigest()[:32]
        (out / f"{content}.json.gz").write_bytes(gzip.compress(text, compresslevel=1, mtime=0))
        entries.append((patient_id, (name, born, content)))
    return entries


def _rows_by_patient(db: engine.Connection, source: str, first: str, last: str) -> dict[str, str]:
    """The rows of each patient with an id from `first` to `last`, as JSON objects with commas between them."""
    query = f"""
        SELECT patient_id, string_agg(row, ',' ORDER BY id)
        FROM (SELECT patient_id, id, to_json(struct_pack(*COLUMNS(* EXCLUDE (patient_id))))::VARCHAR AS row
              FROM {source} WHERE patient_id BETWEEN {sql_string(first)} AND {sql_string(last)})
        GROUP BY patient_id"""
    return dict(db.execute(query).fetchall())


class Snapshots:
    """A store of snapshots, open for reading."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._found: dict[str, str | None] = {}

    def read(self, patient_id: str) -> dict[str, Any]:
        return json.loads(gzip.decompress((self.folder / f"{self.digest(patient_id)}.json.gz").read_bytes()))

    def digest(self, patient_id: str) -> str:
        """The digest of a patient's snapshot, which changes with their records and with no one else's."""
        return self._index[patient_id][2]

    def find(self, text: str) -> str | None:
        """The one patient whose id or full name is in the text. Namesakes are told apart by a birth date in it.

        A surname will do where the year or day of birth follows it, as in "Ms Chacon (born 1950)".
        """
        if text not in self._found:
            self._found[text] = self._find(text)
        return self._found[text]

    def _find(self, text: str) -> str | None:
        found = ids_in(text, self._index)
        if not found:
            words = _words(text)
            phrases = (words[at : at + size] for at in range(len(words)) for size in range(2, _LONGEST_NAME + 1))
            found = {patient_id for phrase in phrases for patient_id in self._by_name.get(phrase, ())}
        if len(found) != 1 and (born := _BORN.search(text)):
            return self._find_by_birth(text[: born.start()], born)
        if len(found) > 1:
            found = {patient_id for patient_id in found if self._birth_date_is_in(text, patient_id)}
        return found.pop() if len(found) == 1 else None

    def _find_by_birth(self, before: str, born: re.Match[str]) -> str | None:
        """The one patient of the given birth whose name stands just before it, or else whose surname does."""
        given = born["year"]
        if born["day"] and born["month"].lower() in _MONTHS:
            given += f"-{_MONTHS.index(born['month'].lower()) + 1:02}-{int(born['day']):02}"
        said = folded(before)
        of_that_birth = {
            patient_id: folded(name)
            for patient_id, (name, birth, _) in self._index.items()
            if name and birth and birth.startswith(given)
        }
        by_name = [key for key, name in of_that_birth.items() if name and said[-len(name) :] == name]
        found = by_name or [key for key, name in of_that_birth.items() if name and said[-1:] == name[-1:]]
        return found[0] if len(found) == 1 else None

    def _birth_date_is_in(self, text: str, patient_id: str) -> bool:
        born = self._index[patient_id][1]
        return born is not None and born in text

    @cached_property
    def _index(self) -> dict[str, list[str]]:
        """Each patient's name, birth date and snapshot digest, by id."""
        return json.loads((self.folder / "index.json").read_bytes())

    @cached_property
    def _by_name(self) -> dict[tuple[str, ...], list[str]]:
        by_name = defaultdict(list)
        for patient_id, (name, *_) in self._index.items():
            for spelling in {name, re.sub(r"\d", "", name)}:
                by_name[_words(spelling)].append(patient_id)
        return by_name


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", text.casefold()))
