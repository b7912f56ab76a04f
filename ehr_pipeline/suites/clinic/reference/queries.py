"""Fetching records by SQL and by Cypher. A reply has one row for each patient, so that a clinic fits in few calls."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from ehr_pipeline.questions.question import Call, Lookup
from ehr_pipeline.questions.template import Parameters
from ehr_pipeline.quoting import cypher_string, sql_string
from ehr_pipeline.suites.clinic.reading.chart import Record
from ehr_pipeline.suites.clinic.reading.notes import cues
from ehr_pipeline.suites.clinic.reference.solution import Fetched, OutOfReachError, Row
from ehr_pipeline.suites.clinic.value_sets import SETS
from ehr_pipeline.tools.replies import MAX_RESULT_CHARACTERS

_FEW_PATIENTS = 2
"""The most patients whose records are fetched without first asking how large they are."""
_OTHER_VALUES = 70
"""The characters that a record takes in a reply, beside its description."""
_PATIENT = ("id", "name", "gender", "birth_date", "birth_year", "as_of")
_COLUMNS = {
    "observations": {"start": "date", "value": "value", "unit": "unit"},
    "medications": {"start": "start", "stop": "stop", "status": "status"},
    "conditions": {"start": "start"},
    "procedures": {"start": "start"},
    "allergies": {"start": "start", "status": "status"},
    "encounters": {"description": "encounter_class", "start": "start", "stop": "stop"},
    "notes": {"description": "text", "start": "date"},
}
"""For each table, the column that fills each field of a `Record`. Any other description is the concept's."""
_EDGES = {
    "observations": "[r:MEASURED]->(c)",
    "medications": "[r:PRESCRIBED]->(c)",
    "conditions": "[r:HAS_CONDITION]->(c)",
    "procedures": "[r:UNDERWENT]->(c)",
    "allergies": "[r:HAS_ALLERGY]->(c)",
    "encounters": "[:HAD_ENCOUNTER]->(r:Encounter)",
    "notes": "[:HAS_NOTE]->(r:Note)",
}


def _sql_patients(who: Parameters) -> str:
    if "clinic" in who:
        where = f"""id IN (SELECT patient_id FROM encounters e JOIN organizations o ON o.id = e.organization_id
             WHERE o.name = {sql_string(who["clinic"])})"""
    else:
        where = f"id = {sql_string(who['id'])}" if "id" in who else f"birth_year = {int(who['born'][:4])}"
    return f"SELECT {', '.join(_PATIENT)} FROM patients\nWHERE {where}\nORDER BY id OFFSET "


def _sql_records(ids: str, table: str, columns: list[str], pattern: str, sizes_only: bool) -> str:
    size = f"sum(length({columns[0]}) + {_OTHER_VALUES})"
    selected = size if sizes_only else f"json_agg(json_build_array({', '.join(columns)}))"
    return f"""SELECT patient_id, {selected} AS found FROM {table}
WHERE patient_id IN ({ids})
  AND lower({columns[0]}) ~ {sql_string(pattern)}
GROUP BY patient_id ORDER BY patient_id OFFSET """


def _cypher_patients(who: Parameters) -> str:
    if "clinic" in who:
        clinic = f"(:Organization {{name: {cypher_string(who['clinic'])}}})"
        match = f"(p:Patient)-[:HAD_ENCOUNTER]->(:Encounter)-[:AT_ORGANIZATION]->{clinic}"
    elif "id" in who:
        match = f"(p:Patient {{id: {cypher_string(who['id'])}}})"
    else:
        match = f"(p:Patient {{birth_year: {int(who['born'][:4])}}})"
    return f"MATCH {match}\nRETURN DISTINCT {', '.join(f'p.{name} AS {name}' for name in _PATIENT)}\nORDER BY id SKIP "


def _cypher_records(ids: str, table: str, columns: list[str], pattern: str, sizes_only: bool) -> str:
    properties = ["c.description" if name == "description" else f"r.{name}" for name in columns]
    texts = ", ".join(f"coalesce(CAST({name} AS STRING), '')" for name in properties)
    selected = f"sum(size({properties[0]}) + {_OTHER_VALUES})" if sizes_only else f"collect([{texts}])"
    if table in ("notes", "encounters"):  # plain words need no regex, which Kuzu compiles anew for each row
        words = " OR ".join(f"text CONTAINS {cypher_string(word)}" for word in pattern.split("|"))
        test = f"WITH p, r, lower({properties[0]}) AS text WHERE {words}"
    else:
        test = f"  AND regexp_matches(lower(c.description), {cypher_string(pattern)})"
    return f"""MATCH (p:Patient)-{_EDGES[table]}
WHERE p.id IN [{ids}]
{test}
RETURN p.id AS patient_id, {selected} AS found
ORDER BY patient_id SKIP """


@dataclass(frozen=True)
class QueryFetcher:
    """A `Fetcher` that writes queries. Each ends in OFFSET or SKIP, to which `_pages` adds a number."""

    tool: str
    quote: Callable[[object], str]
    patients_query: Callable[[Parameters], str]
    records_query: Callable[[str, str, list[str], str, bool], str]

    def patients(self, who: Parameters) -> Lookup[list[Row]]:
        return self._pages(self.patients_query(who))

    def notes(self, ids: list[str], subjects: list[str]) -> Lookup[Fetched]:
        return self._fetch(ids, "notes", "|".join(cues(subjects)))

    def records(self, ids: list[str], table: str, subjects: list[str]) -> Lookup[Fetched]:
        if table == "encounters":
            return self._fetch(ids, table, "inpatient|emergency")
        return self._fetch(ids, table, "|".join(SETS[name].pattern for name in subjects).replace(r"\b", ""))

    def _fetch(self, ids: list[str], table: str, pattern: str) -> Lookup[Fetched]:
        columns = {"description": "description"} | _COLUMNS[table]

        def query(of: list[str], sizes_only: bool = False) -> str:
            return self.records_query(", ".join(map(self.quote, of)), table, [*columns.values()], pattern, sizes_only)

        batches = [ids]
        if len(ids) > _FEW_PATIENTS:
            batches = _batches((yield from self._pages(query(ids, sizes_only=True))))
        found = []
        for batch in batches:
            for row in (yield from self._pages(query(batch))):
                found += [
                    (row["patient_id"], as_record(dict(zip(columns, each, strict=True)))) for each in row["found"]
                ]
        return found

    def _pages(self, query: str) -> Lookup[list[Row]]:
        """All the rows of a query, fetched in as many calls as it takes."""
        rows: list[Row] = []
        while True:
            reply = yield Call(self.tool, {"query": f"{query}{len(rows)}"})
            rows += [dict(zip(reply["columns"], row, strict=True)) for row in reply["rows"]]
            if not reply["truncated"]:
                return rows
            if not reply["rows"]:
                raise OutOfReachError


def _batches(sizes: list[Row]) -> list[list[str]]:
    """The patients, in groups whose records fit in one reply."""
    batches: list[list[str]] = []
    room = 0
    for row in sizes:
        if row["found"] > room:
            batches.append([])
            room = MAX_RESULT_CHARACTERS * 9 // 10
        batches[-1].append(row["patient_id"])
        room -= row["found"] + _OTHER_VALUES
    return batches


def as_record(fields: Row) -> Record:
    """A record from a reply's values, in which an empty text is a null."""
    given = {name: value for name, value in fields.items() if value not in (None, "")}
    given |= {name: datetime.fromisoformat(given[name]) for name in ("start", "stop") if name in given}
    if "value" in given:
        given["value"] = float(given["value"])
    return Record(**given)


SQL = QueryFetcher("run_sql", sql_string, _sql_patients, _sql_records)
CYPHER = QueryFetcher("run_cypher", cypher_string, _cypher_patients, _cypher_records)
