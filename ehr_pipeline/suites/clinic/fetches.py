"""What the reference solutions look up. Each lookup gives the same rows through SQL, Cypher and the curated tools.

A solution is told the codes of the question's terms and the dates of its stay, and never the answer.
"""

from collections.abc import Callable
from dataclasses import dataclass
from string import digits
from typing import Any

from ehr_pipeline.questions.question import Call, Lookup, Solution, Value
from ehr_pipeline.questions.template import NamedRows, Parameters
from ehr_pipeline.records.absence import MEANINGS
from ehr_pipeline.suites.ehr.lookups import ask, every, summary, visit
from ehr_pipeline.tools.codes import concept_key

Rule = Callable[[NamedRows, Parameters], Value]

_PATIENT = "(:Patient {id: $patient_id})"
_ALL_TIME = (("since", "1800-01-01"), ("until", "2999-12-31"))


@dataclass(frozen=True)
class Fetch:
    sql: str
    cypher: str
    tools: Callable[[Parameters], Lookup[NamedRows]]

    def then(self, rule: Rule) -> dict[str, Any]:
        """The fields of a `Template` whose three solutions apply the rule to these rows."""

        def tools(p: Parameters) -> Solution:
            if p.get("patient_name"):
                found = yield from every(Call("search_patients", {"query": p["patient_name"]}), "patients")
                if p["patient_id"] not in (each["id"] for each in found):
                    return None
            return rule((yield from self.tools(p)), p)

        solutions = {"sql": self.sql, "cypher": self.cypher, "conclude": rule, "tools": tools}
        return solutions | {"may_be_empty": True, "defaults": _ALL_TIME}


def _among(rows: NamedRows, codes: list[str]) -> NamedRows:
    return [row for row in rows if concept_key(row) in codes]


def _period(p: Parameters) -> dict[str, str]:
    bounds = {"start_date": "since", "end_date": "until"}
    return {argument: p[name] for argument, name in bounds.items() if (name, p[name]) not in _ALL_TIME}


def _results(p: Parameters) -> Lookup[NamedRows]:
    rows = []
    for code in p["test_codes"]:
        reply = yield ask("get_labs", p, code=code, **_period(p))
        rows += [row | {"concept": code} for row in reply["labs"]]
    return sorted(rows, key=lambda row: row["date"], reverse=True)


RESULTS = Fetch(
    """
        SELECT id, concept, date, value FROM observations
        WHERE patient_id = $patient_id AND concept = ANY(ARRAY$test_codes)
          AND date::date BETWEEN DATE $since AND DATE $until
        ORDER BY date DESC LIMIT 100""",
    f"""
        MATCH {_PATIENT}-[r:MEASURED]->(c)
        WHERE c.concept IN $test_codes AND CAST(r.date AS DATE) >= date($since) AND CAST(r.date AS DATE) <= date($until)
        RETURN r.id AS id, c.concept AS concept, r.date AS date, r.value AS value ORDER BY date DESC LIMIT 100""",
    _results,
)
"""A test's results in the period, the latest first."""


def _diagnoses(p: Parameters) -> Lookup[NamedRows]:
    rows = yield from every(ask("get_diagnoses", p, include_findings=True), "conditions")
    return _among(rows, p["condition_codes"])


DIAGNOSES = Fetch(
    """
        SELECT description, min(start) AS first_start, min(id) AS id FROM conditions
        WHERE patient_id = $patient_id AND concept = ANY(ARRAY$condition_codes) GROUP BY description""",
    f"""
        MATCH {_PATIENT}-[r:HAS_CONDITION]->(c) WHERE c.concept IN $condition_codes
        RETURN c.description AS description, min(r.start) AS first_start, min(r.id) AS id""",
    _diagnoses,
)


def _stay_diagnoses(p: Parameters) -> Lookup[NamedRows]:
    return _among((yield from every(visit(p["stay_id"], "conditions"), "conditions")), p["condition_codes"])


STAY_DIAGNOSES = Fetch(
    """
        SELECT id, description FROM conditions
        WHERE patient_id = $patient_id AND encounter_id = $stay_id AND concept = ANY(ARRAY$condition_codes)""",
    f"""
        MATCH {_PATIENT}-[r:HAS_CONDITION]->(c) WHERE r.encounter_id = $stay_id AND c.concept IN $condition_codes
        RETURN r.id AS id, c.description AS description""",
    _stay_diagnoses,
)


def _taken(p: Parameters) -> Lookup[NamedRows]:
    rows = yield from every(ask("get_medications", p, active=True), "medications")
    return [row | {"concept": concept_key(row)} for row in rows]


TAKEN = Fetch(
    "SELECT id, concept, description FROM medications WHERE patient_id = $patient_id AND status = 'active'",
    f"""
        MATCH {_PATIENT}-[r:PRESCRIBED]->(c) WHERE r.status = 'active'
        RETURN r.id AS id, c.concept AS concept, c.description AS description""",
    _taken,
)
"""All that the patient takes now."""


def _prescribed(p: Parameters, **narrowed: str) -> Lookup[NamedRows]:
    return _among((yield from every(ask("get_medications", p, **narrowed), "medications")), p["drug_codes"])


def _orders(sql_test: str, cypher_test: str, narrowed: Callable[[Parameters], dict[str, str]]) -> Fetch:
    """A row for each product of the question's drug, over the orders that pass the test."""
    return Fetch(
        f"""
        SELECT description, min(start) AS first_start, max(dose) AS dose, min(id) AS id FROM medications
        WHERE patient_id = $patient_id AND concept = ANY(ARRAY$drug_codes){sql_test} GROUP BY description""",
        f"""
        MATCH {_PATIENT}-[r:PRESCRIBED]->(c) WHERE c.concept IN $drug_codes{cypher_test}
        RETURN c.description AS description, min(r.start) AS first_start, max(r.dose) AS dose, min(r.id) AS id""",
        lambda p: _prescribed(p, **narrowed(p)),
    )


ORDERS = _orders("", "", lambda p: {})
STAY_ORDERS = _orders(
    " AND encounter_id = $stay_id", " AND r.encounter_id = $stay_id", lambda p: {"encounter_id": p["stay_id"]}
)
STAY_INFUSIONS = _orders(
    " AND encounter_id = $stay_id AND route = 'IV'",
    " AND r.encounter_id = $stay_id AND r.route = 'IV'",
    lambda p: {"encounter_id": p["stay_id"], "route": "IV"},
)


def _procedures(p: Parameters) -> Lookup[NamedRows]:
    rows = []
    for code in p["procedure_codes"]:
        rows += (yield ask("get_procedures", p, name=code))["procedures"]
    return sorted(rows, key=lambda row: row["start"], reverse=True)


PROCEDURES = Fetch(
    """
        SELECT id, start FROM procedures WHERE patient_id = $patient_id AND concept = ANY(ARRAY$procedure_codes)
        ORDER BY start DESC LIMIT 1""",
    f"""
        MATCH {_PATIENT}-[r:UNDERWENT]->(c) WHERE c.concept IN $procedure_codes
        RETURN r.id AS id, r.start AS start ORDER BY start DESC LIMIT 1""",
    _procedures,
)
"""The latest procedure of a kind comes first."""


def _listed(scope: str, p: Parameters, **narrowed: str) -> Lookup[NamedRows]:
    return every(summary(p, scope, **narrowed), scope)


ALLERGIES = Fetch(
    "SELECT id, description FROM allergies WHERE patient_id = $patient_id",
    f"MATCH {_PATIENT}-[r:HAS_ALLERGY]->(c) RETURN r.id AS id, c.description AS description",
    lambda p: _listed("allergies", p),
)


def _visits(kind: str) -> Fetch:
    """The encounters of a class that began in the period, the latest first."""
    return Fetch(
        f"""
        SELECT id, start, stop, reason_description AS reason FROM encounters
        WHERE patient_id = $patient_id AND encounter_class = '{kind}'
          AND start::date BETWEEN DATE $since AND DATE $until
        ORDER BY start DESC""",
        f"""
        MATCH {_PATIENT}-[:HAD_ENCOUNTER]->(e:Encounter {{encounter_class: '{kind}'}})
        WHERE CAST(e.start AS DATE) >= date($since) AND CAST(e.start AS DATE) <= date($until)
        RETURN e.id AS id, e.start AS start, e.stop AS stop, e.reason_description AS reason ORDER BY start DESC""",
        lambda p: _listed("encounters", p, encounter_class=kind, **_period(p)),
    )


STAYS, ICU_STAYS, EMERGENCIES = map(_visits, ("inpatient", "icu", "emergency"))


def _cultures(p: Parameters) -> Lookup[NamedRows]:
    rows = yield from _listed("microbiology", p, name=p["site"], **_period(p))
    return [
        row
        for row in rows
        if (row.get("specimen") or "").lower().startswith(p["site"])
        and "culture" in f"{row['specimen']}{row.get('test')}".lower()
    ]


CULTURES = Fetch(
    """
        SELECT id, organism, antibiotic, susceptibility FROM microbiology
        WHERE patient_id = $patient_id AND starts_with(lower(specimen), $site)
          AND concat(specimen, test) ILIKE '%culture%' AND date::date = DATE $since""",
    f"""
        MATCH {_PATIENT}-[:HAS_MICROBIOLOGY]->(m)
        WHERE lower(m.specimen) STARTS WITH $site AND lower(m.specimen + coalesce(m.test, '')) CONTAINS 'culture'
          AND CAST(m.date AS DATE) = date($since)
        RETURN m.id AS id, m.organism AS organism, m.antibiotic AS antibiotic, m.susceptibility AS susceptibility""",
    _cultures,
)
"""The results of one day's cultures of a site."""

NOTES = Fetch(
    "SELECT id, text FROM notes WHERE patient_id = $patient_id ORDER BY date DESC",
    f"MATCH {_PATIENT}-[:HAS_NOTE]->(n) RETURN n.id AS id, n.text AS text ORDER BY n.date DESC",
    lambda p: _listed("notes", p),
)


def _medication_history(p: Parameters) -> Lookup[NamedRows]:
    caveat = (yield ask("get_medications", p, active=True)).get("caveats", {}).get("medications", "")
    return [{"medication_history": history} for history, meaning in MEANINGS.items() if meaning in caveat]


MEDICATION_HISTORY = Fetch(
    "SELECT medication_history FROM patients WHERE id = $patient_id",
    "MATCH (p:Patient {id: $patient_id}) RETURN p.medication_history AS medication_history",
    _medication_history,
)


def _namesakes(p: Parameters) -> Lookup[NamedRows]:
    rows = yield from every(Call("search_patients", {"query": p["surname"]}), "patients")
    return [row for row in rows if row["gender"] == p["gender"] and row["name"].rstrip(digits).endswith(p["surname"])]


NAMESAKES = Fetch(
    f"SELECT id FROM patients WHERE rtrim(last_name, '{digits}') = $surname AND gender = $gender LIMIT 2",
    """
        MATCH (p:Patient) WHERE regexp_replace(p.last_name, '[0-9]+$', '') = $surname AND p.gender = $gender
        RETURN p.id AS id LIMIT 2""",
    _namesakes,
)
