"""One patient's records, read from the graph by queries that start at the patient's key."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date, datetime
from typing import Self

from ehr_pipeline.errors import RefusalError
from ehr_pipeline.tools.replies import Row
from ehr_pipeline.tools.stores import ToolStores
from ehr_pipeline.tools.terms import Kind, vocabularies

EDGES: dict[Kind, str] = {
    "condition": "HAS_CONDITION",
    "medication": "PRESCRIBED",
    "procedure": "UNDERWENT",
    "observation": "MEASURED",
    "allergy": "HAS_ALLERGY",
}

_SPAN = "r.start AS start, r.stop AS stop"
_COLUMNS: dict[Kind, str] = {
    "condition": _SPAN,
    "medication": f"{_SPAN}, r.reason_code AS reason_code",
    "procedure": f"{_SPAN}, r.reason_code AS reason_code",
    "observation": "r.date AS date, r.value AS value, r.value_text AS value_text, r.unit AS unit",
    "allergy": _SPAN,
}

_PATIENT = """
    MATCH (p:Patient {id: $id})
    RETURN p.id AS id, p.name AS name, p.birth_date AS birth_date, p.death_date AS death_date, p.gender AS gender,
           p.race AS race, p.ethnicity AS ethnicity, p.marital_status AS marital_status, p.city AS city,
           p.state AS state"""

# Without the hint, a filter on the edge makes Kuzu start from the concepts and read every edge.
_RECORDS = """
    MATCH (p:Patient {{id: $id}})-[r:{edge}]->(c)
    {where}
    HINT (p JOIN r) JOIN c
    RETURN r.id AS id, c.code AS code, {columns}, r.encounter_id AS encounter_id"""

_ENCOUNTERS = """
    MATCH (p:Patient {id: $id})-[:HAD_ENCOUNTER]->(e:Encounter)
    RETURN e.id AS id, e.start AS start, e.encounter_class AS encounter_class, e.description AS description,
           e.reason_description AS reason"""

_VISITED = """
    MATCH (p:Patient {{id: $id}})-[:HAD_ENCOUNTER]->(e:Encounter)-[:{edge}]->(x)
    RETURN x.id AS id, x.name AS name, count(*) AS visits, max(e.start) AS last_visit
    ORDER BY visits DESC, name, id"""


def day(moment: date) -> date:
    return moment.date() if isinstance(moment, datetime) else moment


def when(record: Row) -> date:
    return record["date"] if "date" in record else record["start"]


def within(records: list[Row], first: date | None, last: date | None) -> list[Row]:
    """The records from the first day to the last, both included."""
    if first and last and first > last:
        raise RefusalError(f"start_date {first} is after end_date {last}.")
    return [record for record in records if (first or date.min) <= day(when(record)) <= (last or date.max)]


def whole_years(birth: date, on: date) -> int:
    return on.year - birth.year - ((on.month, on.day) < (birth.month, birth.day))


def demographics(stores: ToolStores, patient_id: str) -> Row | None:
    for patient in stores.graph.query(_PATIENT, id=patient_id):
        return patient | {"age": whole_years(patient["birth_date"], patient["death_date"] or stores.tier.as_of)}
    return None


@dataclass(frozen=True)
class Chart:
    stores: ToolStores
    patient: Row

    @classmethod
    def open(cls, stores: ToolStores, patient_id: str) -> Self:
        patient = demographics(stores, patient_id)
        if patient is None:
            raise RefusalError(f"No patient has the id {patient_id!r}. search_patients finds an id from a name.")
        return cls(stores, patient)

    @property
    def heading(self) -> Row:
        return {"patient_id": self.patient["id"], "as_of": self.stores.tier.as_of}

    def records(self, kind: Kind, codes: list[str] | None = None, encounter_id: str | None = None) -> list[Row]:
        """Oldest first, and by id at one time, so that the last is the latest."""
        if codes == []:
            return []
        filters = {"c.code IN $codes": ("codes", codes), "r.encounter_id = $encounter": ("encounter", encounter_id)}
        used = {test: parameter for test, parameter in filters.items() if parameter[1] is not None}
        where = f"WHERE {' AND '.join(used)}" if used else ""
        query = _RECORDS.format(edge=EDGES[kind], where=where, columns=_COLUMNS[kind])
        records = self.stores.graph.query(query, id=self.patient["id"], **dict(used.values()))
        concepts = vocabularies(self.stores.graph)
        for record in records:
            record["description"] = concepts[kind].by_code[record["code"]].description
            if kind == "observation":
                text = record.pop("value_text")
                record["value"] = text if record["value"] is None else record["value"]
            elif "reason_code" in record:
                reason = concepts["condition"].by_code.get(record.pop("reason_code"))
                record["reason"] = reason.description if reason else None
        return sorted(records, key=lambda record: (when(record), record["id"]))

    def is_active(self, record: Row) -> bool:
        return record["stop"] is None or day(record["stop"]) > self.stores.tier.as_of

    def grouped(self, records: list[Row]) -> list[Row]:
        """One entry for each concept, so that refills and relapses hide nothing. Active first, then the newest."""
        by_code = defaultdict(list)
        for record in records:
            by_code[record["code"]].append(record)
        groups = [self._group(same) for same in by_code.values()]
        return sorted(groups, key=lambda group: (group["active"], group["last_start"], group["code"]), reverse=True)

    def _group(self, records: list[Row]) -> Row:
        first, last = records[0], records[-1]
        stops = [record["stop"] for record in records]
        telling = {first["id"], last["id"], *[record["id"] for record in records if self.is_active(record)][-3:]}
        group = {
            "code": first["code"],
            "description": first["description"],
            "active": any(map(self.is_active, records)),
            "first_start": first["start"],
            "last_start": last["start"],
            "last_stop": None if None in stops else max(stops),
            "first_encounter_id": first["encounter_id"],
            "records": len(records),
            "ids": [record["id"] for record in records if len(records) <= 5 or record["id"] in telling],
        }
        if "reason" in first:
            group["reasons"] = sorted({record["reason"] for record in records} - {None})
        return group

    def encounters(self) -> list[Row]:
        """Newest first."""
        visits = self.stores.graph.query(_ENCOUNTERS, id=self.patient["id"])
        return sorted(visits, key=lambda visit: (visit["start"], visit["id"]), reverse=True)

    def providers(self) -> list[Row]:
        return self.stores.graph.query(_VISITED.format(edge="TREATED_BY"), id=self.patient["id"])

    def organizations(self) -> list[Row]:
        return self.stores.graph.query(_VISITED.format(edge="AT_ORGANIZATION"), id=self.patient["id"])
