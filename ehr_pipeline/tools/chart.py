"""One patient's records, read from the graph by queries that start at the patient's key."""

import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from typing import Self

from ehr_pipeline.records import absence, dosage, standing
from ehr_pipeline.tools.codes import concept_key
from ehr_pipeline.tools.dates import age, first_dated, in_order, is_living, last_stop
from ehr_pipeline.tools.replies import Row, pick
from ehr_pipeline.tools.stores import ToolStores
from ehr_pipeline.tools.terms import Kind, vocabularies
from ehr_pipeline.workspace.errors import RefusalError

EDGES: dict[Kind, str] = {
    "condition": "HAS_CONDITION",
    "medication": "PRESCRIBED",
    "procedure": "UNDERWENT",
    "observation": "MEASURED",
    "allergy": "HAS_ALLERGY",
}

_MOST_IDS = 5
"""A group of more records lists only the ids of its first, its last and its latest three active ones."""

_SPAN = "r.start AS start, r.stop AS stop"
_REASON, _STATUS = "r.reason_concept AS reason_key", "r.status AS status, r.stop_precision AS stop_precision"
DOSAGE = ("dose", "dose_unit", "route", "frequency")
_COLUMNS: dict[Kind, str] = {
    "condition": f"{_SPAN}, {_STATUS}",
    "medication": f"{_SPAN}, {_REASON}, {_STATUS}, " + ", ".join(f"r.{name} AS {name}" for name in DOSAGE),
    "procedure": f"{_SPAN}, {_REASON}",
    "observation": "r.date AS date, r.value AS value, r.value_text AS value_text, r.unit AS unit",
    "allergy": f"{_SPAN}, {_STATUS}",
}

_IS_ACTIVE = {"active": True, "ended": False, "unknown": None}
_ALLERGY = re.compile(r"\ballergy\b", re.IGNORECASE)
_SELDOM = ("date_precision", "stop_precision", "birth_precision", "part_of", "doubt")
"""The fields that a row has only where they have a value."""
_TABLES = {"labs": "observations"}
"""The table behind a reply's list, where it has another name."""

_PATIENT = """
    MATCH (p:Patient {id: $id})
    RETURN p.id AS id, p.name AS name, p.birth_date AS birth_date, p.death_date AS death_date, p.gender AS gender,
           p.race AS race, p.ethnicity AS ethnicity, p.marital_status AS marital_status, p.city AS city,
           p.state AS state, p.birth_year AS birth_year, p.as_of AS as_of, p.vital_status AS vital_status,
           p.birth_precision AS birth_precision, p.condition_history AS condition_history,
           p.medication_history AS medication_history, p.allergy_history AS allergy_history"""

# Without the hint, a filter on the edge makes Kuzu start from the concepts and read every edge.
_RECORDS = """
    MATCH (p:Patient {{id: $id}})-[r:{edge}]->(c)
    {where}
    HINT (p JOIN r) JOIN c
    RETURN r.id AS id, c.code AS code, c.code_system AS code_system, {columns}, r.date_precision AS date_precision,
           r.doubt AS doubt, r.encounter_id AS encounter_id"""

_ENCOUNTERS = """
    MATCH (p:Patient {id: $id})-[:HAD_ENCOUNTER]->(e:Encounter)
    RETURN e.id AS id, e.start AS start, e.encounter_class AS encounter_class, e.description AS description,
           e.reason_description AS reason, e.stop AS stop, e.date_precision AS date_precision, e.part_of AS part_of"""

_VISITED = """
    MATCH (p:Patient {{id: $id}})-[:HAD_ENCOUNTER]->(e:Encounter)-[:{edge}]->(x)
    RETURN x.id AS id, x.name AS name, count(*) AS visits, max(e.start) AS last_visit
    ORDER BY visits DESC, name, id"""

_NOTES = """
    MATCH (p:Patient {id: $id})-[:HAS_NOTE]->(n:Note)
    RETURN n.id AS id, n.date AS date, n.title AS title, n.text AS text, n.encounter_id AS encounter_id"""

_MICROBIOLOGY = """
    MATCH (p:Patient {id: $id})-[:HAS_MICROBIOLOGY]->(m:Microbiology)
    RETURN m.id AS id, m.date AS date, m.specimen AS specimen, m.test AS test, m.organism AS organism,
           m.antibiotic AS antibiotic, m.susceptibility AS susceptibility, m.comment AS comment,
           m.date_precision AS date_precision, m.encounter_id AS encounter_id
    ORDER BY specimen, test, organism, antibiotic, id"""


def demographics(stores: ToolStores, patient_id: str) -> Row | None:
    """A patient's own fields with their age, or None if no patient has this id."""
    found = stores.graph.query(_PATIENT, id=patient_id)
    return tidied(found[0]) | {"age": age(found[0])} if found else None


def tidied(row: Row) -> Row:
    """Remove from the row those fields that are empty in it, as they are in most records."""
    for name in _SELDOM:
        if name in row and row[name] is None:
            del row[name]
    return row


@dataclass(frozen=True)
class Chart:
    """One patient's demographics, and the queries for the rest of their records."""

    stores: ToolStores
    patient: Row

    @classmethod
    def open(cls, stores: ToolStores, patient_id: str) -> Self:
        patient = demographics(stores, patient_id)
        if patient is None:
            raise RefusalError(f"No patient has the id {patient_id!r}. search_patients finds an id from a name.")
        return cls(stores, patient)

    @property
    def as_of(self) -> date:
        """The patient's "now"."""
        return self.patient["as_of"]

    @property
    def heading(self) -> Row:
        """The fields with which a reply about this patient begins."""
        return {"patient_id": self.patient["id"], "as_of": self.as_of}

    def caveats(self, *lists: str) -> Row:
        """The field that says what is not to be read into a reply's lists of these names, if anything."""
        said = {}
        for name in lists:
            if name in absence.HISTORIES:
                death = None if is_living(self.patient) else "the patient has died, so nothing is active"
                said[name] = "; ".join(filter(None, (absence.in_words(self.patient, name), death)))
            elif self.stores.tier.rows.get(_TABLES.get(name, name)) == 0:
                said[name] = absence.MEANINGS[absence.NOT_EXPORTED]
        said = {name: words for name, words in said.items() if words}
        return {"caveats": said} if said else {}

    def records(self, kind: Kind, keys: list[str] | None = None, encounter_id: str | None = None) -> list[Row]:
        """The records of one kind, the latest last. `keys` limits them to some concepts, and None means all."""
        if keys == []:
            return []
        graph = self.stores.graph
        tests = ["c.concept IN $keys"] if keys else []
        if encounter_id is not None:
            tests.append("r.encounter_id = $encounter")
        where = f"WHERE {' AND '.join(tests)}" if tests else ""
        query = _RECORDS.format(edge=EDGES[kind], where=where, columns=_COLUMNS[kind])
        records = graph.query(query, id=self.patient["id"], keys=keys, encounter=encounter_id)
        concepts = vocabularies(graph)
        for record in records:
            record["description"] = concepts[kind].by_key[concept_key(record)].description
            if kind == "observation":
                text = record.pop("value_text")
                record["value"] = text if record["value"] is None else record["value"]
            elif "reason_key" in record:
                reason = concepts["condition"].by_key.get(record.pop("reason_key"))
                record["reason"] = reason.description if reason else None
        return in_order(map(tidied, records))

    def is_active(self, record: Row) -> bool | None:
        """Whether a condition, medication or allergy goes on. None where the source does not say."""
        return _IS_ACTIVE[record["status"]]

    def may_be_active(self, record: Row) -> bool:
        return self.is_active(record) is not False

    def any_active(self, records: list[Row]) -> bool | None:
        """True if one of the records is active, and otherwise None if one may be."""
        return _IS_ACTIVE[standing.of_several(record["status"] for record in records)]

    def grouped(self, records: list[Row]) -> list[Row]:
        """One entry for each concept, so that refills and relapses hide nothing. Active first, then the newest."""
        by_concept = defaultdict(list)
        for record in records:
            by_concept[concept_key(record)].append(record)

        def rank(group: Row) -> tuple[int, str, str]:
            activity = {False: 0, None: 1, True: 2}[group["active"]]
            return activity, str(group["last_start"] or ""), concept_key(group)

        return sorted(map(self._group, by_concept.values()), key=rank, reverse=True)

    def encounters(self) -> list[Row]:
        """The patient's encounters, newest first."""
        visits = self.stores.graph.query(_ENCOUNTERS, id=self.patient["id"])
        return in_order(map(tidied, visits))[::-1]

    def notes(self) -> list[Row]:
        """The patient's notes, newest first."""
        return in_order(self.stores.graph.query(_NOTES, id=self.patient["id"]))[::-1]

    def microbiology(self) -> list[Row]:
        """Each test of a specimen, organism found and antibiotic tried on it, the newest specimen first."""
        rows = map(tidied, self.stores.graph.query(_MICROBIOLOGY, id=self.patient["id"]))
        return sorted(rows, key=lambda row: str(row["date"] or ""), reverse=True)

    def allergy_diagnoses(self) -> list[Row]:
        """The diagnoses that say what the patient is allergic to, which is all that billing data has of allergies."""
        concepts = vocabularies(self.stores.graph)["condition"].by_key
        keys = [key for key, concept in concepts.items() if _ALLERGY.search(concept.description)]
        groups = self.grouped(self.records("condition", keys))
        return [pick(group, "code", "code_system", "description", "status", "first_start", "ids") for group in groups]

    def providers(self) -> list[Row]:
        return self.stores.graph.query(_VISITED.format(edge="TREATED_BY"), id=self.patient["id"])

    def organizations(self) -> list[Row]:
        return self.stores.graph.query(_VISITED.format(edge="AT_ORGANIZATION"), id=self.patient["id"])

    def _group(self, records: list[Row]) -> Row:
        """One entry for all the records of a concept, which must be in order."""
        first, last = first_dated(records), records[-1]
        ids = [record["id"] for record in records]
        if len(ids) > _MOST_IDS:
            active_ids = [record["id"] for record in records if self.is_active(record)]
            telling = {first["id"], last["id"], *active_ids[-3:]}
            ids = [record_id for record_id in ids if record_id in telling]
        group: Row = {name: first[name] for name in ("code", "code_system", "description")}
        group |= {
            "status": standing.of_several(record["status"] for record in records),
            "active": self.any_active(records),
            "first_start": first["start"],
            "last_start": last["start"],
            "last_stop": last_stop(records),
            "first_encounter_id": first["encounter_id"],
            "records": len(records),
            "ids": ids,
        }
        if "reason" in first:
            group["reasons"] = sorted({record["reason"] for record in records} - {None})
        if "dose" in first:
            group |= _dosage([record for record in records if self.is_active(record)], records)
        if "date_precision" in first:
            group["date_precision"] = first["date_precision"]
        if group["last_stop"] and (precision := max(records, key=lambda each: each["stop"]).get("stop_precision")):
            group["stop_precision"] = precision
        if all("doubt" in record for record in records):
            group["doubt"] = last["doubt"]
        undated = sum(record["start"] is None for record in records)
        if undated:
            group["undated_records"] = undated
        return group


def _dosage(active: list[Row], records: list[Row]) -> Row:
    """The dosage of a drug's latest active order, or else of its latest, and what the other orders add to that."""
    found = pick((active or records)[-1], *DOSAGE)
    if others := {tuple(record[name] for name in DOSAGE) for record in active} - {tuple(found.values())}:
        found["other_active_dosages"] = sorted(dosage.in_words(*each) or "not given" for each in others)
    if routes := {record["route"] for record in records} - {found["route"], None}:
        found["other_routes"] = sorted(routes)
    return found
