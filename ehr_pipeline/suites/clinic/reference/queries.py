"""Fetching records by SQL and by Cypher. A reply has one row for each patient, so that a clinic fits in few calls."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

from ehr_pipeline.questions.question import Call, Lookup
from ehr_pipeline.questions.template import Parameters
from ehr_pipeline.records.schema import CODED_TABLES
from ehr_pipeline.suites.clinic.reading.chart import Record
from ehr_pipeline.suites.clinic.reference.solution import Fetched, OutOfReachError, Row
from ehr_pipeline.suites.clinic.value_sets import CONDITIONS, SETS
from ehr_pipeline.tools.replies import MAX_RESULT_CHARACTERS
from ehr_pipeline.workspace.quoting import cypher_string, sql_string

_FEW_PATIENTS = 2
"""The most patients whose records are fetched without first asking how large they are."""
_PER_VALUE = 18
"""About how many characters a value takes in a reply, unless it is a description."""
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
    test = f"AND lower({columns[0]}) ~ {sql_string(pattern)}" if pattern else ""
    size = f"sum(length({columns[0]}) + {_PER_VALUE * len(columns)})"
    selected = size if sizes_only else f"json_agg(json_build_array({', '.join(columns)}))"
    return f"""SELECT patient_id, {selected} AS found FROM {table}
WHERE patient_id IN ({ids}) {test}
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
    size = f"sum(size({properties[0]}) + {_PER_VALUE * len(columns)})"
    selected = size if sizes_only else f"collect([{texts}])"
    concepts = test = ""
    if table in CODED_TABLES:  # Kuzu compiles a regex anew for each row, so it is tried on concepts and not on records
        fits = f"regexp_matches(lower(c.description), {cypher_string(pattern)})"
        concepts = f"MATCH (c:Concept{CODED_TABLES[table].title()}) WHERE {fits} WITH c\n"
    elif pattern:
        test = f"AND {properties[0]} IN [{', '.join(map(cypher_string, pattern.split('|')))}]"
    return f"""{concepts}MATCH (p:Patient)-{_EDGES[table]}
WHERE p.id IN [{ids}] {test}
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

    def notes(self, ids: list[str]) -> Lookup[Fetched]:
        return self._fetch(ids, "notes", pattern="")

    def records(self, ids: list[str], table: str, subjects: list[str]) -> Lookup[Fetched]:
        if table == "encounters":
            return self._fetch(ids, table, "inpatient|emergency")
        if table == "conditions":  # they are few, and one query then serves every question about a clinic
            subjects = list(CONDITIONS)
        return self._fetch(ids, table, "|".join(SETS[name].pattern for name in subjects).replace(r"\b", ""))

    def _fetch(self, ids: list[str], table: str, pattern: str) -> Lookup[Fetched]:
        columns = {"description": "description"} | _COLUMNS[table]

        def query(of: list[str], sizes_only: bool = False) -> str:
            return self.records_query(", ".join(map(self.quote, of)), table, [*columns.values()], pattern, sizes_only)

        batches = [ids]
        if len(ids) > _FEW_PATIENTS:
            batches = _batches((yield from self._pages(query(ids, sizes_only=True))))
        rows = []
        for batch in batches:
            rows += yield from self._pages(query(batch))
        fields = tuple(columns)
        return [(row["patient_id"], _record(fields, tuple(values))) for row in rows for values in row["found"]]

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
            room = MAX_RESULT_CHARACTERS * 19 // 20
        batches[-1].append(row["patient_id"])
        room -= row["found"] + len(row["patient_id"])
    return batches


@lru_cache(maxsize=50_000)
def _record(fields: tuple[str, ...], values: tuple[object, ...]) -> Record:
    """A record from a reply's row. It is cached, since every question about a clinic fetches the same notes."""
    return as_record(dict(zip(fields, values, strict=True)))


def as_record(fields: Row) -> Record:
    """A record from a reply's values, in which an empty text is a null."""
    given = {name: value for name, value in fields.items() if value not in (None, "")}
    given |= {name: datetime.fromisoformat(given[name]) for name in ("start", "stop") if name in given}
    if "value" in given:
        given["value"] = float(given["value"])
    return Record(**given)


SQL = QueryFetcher("run_sql", sql_string, _sql_patients, _sql_records)
CYPHER = QueryFetcher("run_cypher", cypher_string, _cypher_patients, _cypher_records)
