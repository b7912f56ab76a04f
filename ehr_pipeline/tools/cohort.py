"""Tools that select patients by condition, drug, age and gender, and count what they share."""

from collections import defaultdict
from dataclasses import dataclass
from math import inf
from typing import Any, Self

from ehr_pipeline.tools.arguments import Age, Gender, Limit, Terms, Text
from ehr_pipeline.tools.chart import EDGES
from ehr_pipeline.tools.codes import concept_key
from ehr_pipeline.tools.dates import age, is_living
from ehr_pipeline.tools.replies import Row, percent, pick, reply
from ehr_pipeline.tools.stores import Store, ToolStores, once_per_graph
from ehr_pipeline.tools.terms import Kind, Match, match, vocabularies
from ehr_pipeline.tools.toolbox import ToolResult
from ehr_pipeline.workspace.errors import RefusalError

SAMPLE_IDS = 20
"""How many ids a reply gives where the answer is a statistic."""

_PATIENTS = """
    MATCH (p:Patient)
    OPTIONAL MATCH (p)-[e:HAD_ENCOUNTER]->()
    RETURN p.id AS id, p.name AS name, p.gender AS gender, p.birth_date AS birth_date, p.death_date AS death_date,
           count(e) AS visits, p.birth_year AS birth_year, p.as_of AS as_of, p.vital_status AS vital_status"""

_HOLDERS = """
    MATCH (c:Concept{concept})<-[:{edge}]-(p:Patient)
    RETURN c.concept AS key, collect(DISTINCT p.id) AS ids"""

_GIVEN_FOR = """
    MATCH (p:Patient)-[r:{edge}]->(c)
    WHERE r.reason_concept IS NOT NULL
    RETURN r.reason_concept AS reason, c.concept AS key, count(*) AS records, min(r.id) AS example_id,
           collect(DISTINCT p.id) AS ids"""


@once_per_graph
def _patients_by_id(graph: Store) -> dict[str, Row]:
    return {row["id"]: row for row in graph.query(_PATIENTS)}


def _holders(graph: Store, kind: Kind) -> dict[str, frozenset[str]]:
    """For each concept's key, the ids of everyone who ever had it. To save memory, the sets share their strings."""
    everyone = _patients_by_id(graph)
    rows = graph.query(_HOLDERS.format(concept=kind.title(), edge=EDGES[kind]))
    return {row["key"]: frozenset(everyone[key]["id"] for key in row["ids"]) for row in rows}


_HOLDERS_OF = {
    "condition": once_per_graph(lambda graph: _holders(graph, "condition")),
    "medication": once_per_graph(lambda graph: _holders(graph, "medication")),
}


@once_per_graph
def _treatments(graph: Store) -> dict[Kind, list[Row]]:
    """For each reason and treatment, who was given it. Kuzu cannot index an edge, so this reads them all, once."""
    everyone = _patients_by_id(graph)
    kinds: tuple[Kind, ...] = ("medication", "procedure")
    return {
        kind: [
            row | {"ids": [everyone[key]["id"] for key in row["ids"]]}
            for row in graph.query(_GIVEN_FOR.format(edge=EDGES[kind]))
        ]
        for kind in kinds
    }


@dataclass(frozen=True)
class MatchedCohort:
    """Everyone, living or dead, who ever met all the criteria."""

    stores: ToolStores
    ids: set[str]
    matches: list[Match]
    caveats: Row
    """How many of those who met the other criteria had no exact age to go by."""

    @classmethod
    def select(
        cls,
        stores: ToolStores,
        conditions: list[str] | None = None,
        medications: list[str] | None = None,
        age_min: int | None = None,
        age_max: int | None = None,
        gender: str | None = None,
    ) -> Self:
        if age_min is not None and age_max is not None and age_min > age_max:
            raise RefusalError(f"age_min {age_min} is above age_max {age_max}.")
        matches = [match(stores, "condition", term) for term in conditions or () if term]
        matches += [match(stores, "medication", term) for term in medications or () if term]
        everyone = _patients_by_id(stores.graph)
        ids = set(everyone)
        for found in matches:
            holders = _HOLDERS_OF[found.kind](stores.graph)
            ids &= set().union(*(holders.get(key, ()) for key in found.keys))
        if gender:
            ids = {key for key in ids if everyone[key]["gender"] == gender}
        if age_min is None and age_max is None:
            return cls(stores, ids, matches, {})
        ages = {key: age(everyone[key]) for key in ids}
        known = {key: years for key, years in ages.items() if years is not None}
        low = -inf if age_min is None else age_min
        high = inf if age_max is None else age_max
        counts = {
            "left_out_for_no_age": len(ages) - len(known),
            "aged_by_year_of_birth": sum(everyone[key]["birth_date"] is None for key in known),
        }
        caveats = {name: count for name, count in counts.items() if count}
        return cls(stores, {key for key, years in known.items() if low <= years <= high}, matches, caveats)

    @property
    def heading(self) -> Row:
        """The fields with which a reply about this cohort begins."""
        matched = [found.told() for found in self.matches]
        today = {} if self.stores.tier.shifted_dates else {"as_of": self.stores.tier.as_of}
        return today | {"matched": matched, "cohort_size": len(self.ids)} | self.caveats

    def counts(self) -> Row:
        everyone = _patients_by_id(self.stores.graph)
        size, visits = len(self.ids), sum(everyone[key]["visits"] for key in self.ids)
        return self.heading | {
            "living": sum(is_living(everyone[key]) for key in self.ids),
            "population": len(everyone),
            "percent_of_population": percent(size, len(everyone)),
            "visits_total": visits,
            "visits_mean": round(visits / size, 4) if size else None,
        }

    def commonest(self, kind: Kind) -> list[Row]:
        """The concepts of one kind, ranked by how many of the cohort ever had them."""
        counts = {key: len(self.ids & holders) for key, holders in _HOLDERS_OF[kind](self.stores.graph).items()}
        rows = {key: {"patients": n, "percent": percent(n, len(self.ids))} for key, n in counts.items() if n}
        return _ranked(self.stores, kind, rows)


def _ranked(stores: ToolStores, kind: Kind, rows: dict[str, Row]) -> list[Row]:
    """The rows, which are given by their concept's key, each with that concept's label and the commonest first."""
    concepts = vocabularies(stores.graph)[kind].by_key
    named = [concepts[key].label | row for key, row in rows.items()]
    return sorted(named, key=lambda row: (-row["patients"], row["description"], concept_key(row)))


def find_cohort(
    stores: ToolStores,
    conditions: Terms | None = None,
    medications: Terms | None = None,
    age_min: Age | None = None,
    age_max: Age | None = None,
    gender: Gender | None = None,
) -> ToolResult:
    """List the patients, living or dead, who ever had all the conditions and all the medications (names or codes).

    Ages are whole years, both bounds included, and at death for the dead.
    """
    cohort = MatchedCohort.select(stores, conditions, medications, age_min, age_max, gender)
    everyone = _patients_by_id(stores.graph)
    patients = [
        pick(everyone[key], "id", "name", "gender", "death_date", "visits") | {"age": age(everyone[key])}
        for key in sorted(cohort.ids)[: stores.limits.rows]
    ]
    return reply(cohort.counts(), {"patients": patients}, stores.limits.rows, {"patients": len(cohort.ids)})


def count_cohort(
    stores: ToolStores,
    conditions: Terms | None = None,
    medications: Terms | None = None,
    age_min: Age | None = None,
    age_max: Age | None = None,
    gender: Gender | None = None,
) -> ToolResult:
    """Count the patients, living or dead, who ever had all the conditions and all the medications (names or codes).

    Also gives their total and mean number of visits. Ages are whole years, both bounds included, and at death for the
    dead.
    """
    cohort = MatchedCohort.select(stores, conditions, medications, age_min, age_max, gender)
    return reply(cohort.counts(), {"patient_ids": sorted(cohort.ids)}, min(SAMPLE_IDS, stores.limits.rows))


def rank_conditions_in_cohort(
    stores: ToolStores,
    conditions: Terms | None = None,
    medications: Terms | None = None,
    age_min: Age | None = None,
    age_max: Age | None = None,
    gender: Gender | None = None,
    include_findings: bool = False,
    limit: Limit = 10,
) -> ToolResult:
    """The commonest conditions in a cohort (chosen as in count_cohort), by the number of patients who ever had each.

    Those tagged (finding), (situation) or (person) are ranked only with include_findings.
    """
    cohort = MatchedCohort.select(stores, conditions, medications, age_min, age_max, gender)
    concepts = vocabularies(stores.graph)["condition"].by_key
    ranked = cohort.commonest("condition")
    kept = [row for row in ranked if include_findings or not concepts[concept_key(row)].is_finding]
    facts = cohort.heading | {"findings_left_out": len(ranked) - len(kept)}
    return reply(facts, {"conditions": kept, "patient_ids": sorted(cohort.ids)}, min(limit, stores.limits.rows))


def list_treatments_for_condition(stores: ToolStores, condition: Text, limit: Limit = 10) -> ToolResult:
    """The commonest treatments of a condition, by number of patients.

    medications and procedures: those whose recorded reason is the condition. cohort_medications: all that patients
    with the condition were ever prescribed, for any reason.
    """
    cohort = MatchedCohort.select(stores, [condition])
    reasons = cohort.matches[0].keys

    def given(kind: Kind) -> list[Row]:
        by_concept = defaultdict(list)
        for row in _treatments(stores.graph)[kind]:
            if row["reason"] in reasons:
                by_concept[row["key"]].append(row)
        rows = {
            key: {
                "records": sum(row["records"] for row in same),
                "example_id": min(row["example_id"] for row in same),
                "patients": len(set().union(*(row["ids"] for row in same))),
            }
            for key, same in by_concept.items()
        }
        return _ranked(stores, kind, rows)

    lists: dict[str, Any] = {
        "medications": given("medication"),
        "procedures": given("procedure"),
        "cohort_medications": cohort.commonest("medication"),
    }
    return reply(cohort.heading, lists, min(limit, stores.limits.rows))
