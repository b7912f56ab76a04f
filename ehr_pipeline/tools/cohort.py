"""Tools that select patients by condition, drug, age and gender, and count what they share."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from math import inf
from typing import Any, Self

from ehr_pipeline.records import absence
from ehr_pipeline.tools.arguments import Age, Criteria, Gender, Limit, Offset, Text
from ehr_pipeline.tools.chart import EDGES, tidied
from ehr_pipeline.tools.codes import concept_key
from ehr_pipeline.tools.dates import age, is_living
from ehr_pipeline.tools.replies import Row, page, percent, pick, reply
from ehr_pipeline.tools.routes import asked_route, drug_and_route, is_by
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
           count(e) AS visits, p.birth_year AS birth_year, p.as_of AS as_of, p.vital_status AS vital_status,
           p.condition_history AS condition_history, p.medication_history AS medication_history,
           p.birth_precision AS birth_precision"""

_HOLDERS = """
    MATCH (c:Concept{concept})<-[:{edge}]-(p:Patient)
    RETURN c.concept AS key, collect(DISTINCT p.id) AS ids"""

_HELD = """
    MATCH (c:Concept{concept})<-[r:{edge}]-(p:Patient) WHERE c.concept IN $keys
    RETURN r.status AS status, {route} AS route, collect(DISTINCT p.id) AS ids"""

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
class _Criterion:
    """A record of one of these concepts, by a route if one is given."""

    kind: Kind
    keys: list[str]
    route: str | None = None

    def holders(self, graph: Store, statuses: tuple[str, ...] = ()) -> set[str]:
        """Who has such a record, with one of the statuses if any are given."""
        if not self.keys or not (self.route or statuses):
            return set().union(*(_HOLDERS_OF[self.kind](graph).get(key, ()) for key in self.keys))
        route = "r.route" if self.route else "''"
        rows = graph.query(_HELD.format(concept=self.kind.title(), edge=EDGES[self.kind], route=route), keys=self.keys)
        rows = [row for row in rows if not statuses or row["status"] in statuses]
        return {key for row in rows if not self.route or is_by(row["route"], self.route) for key in row["ids"]}

    def may_hold(self, graph: Store) -> set[str]:
        """Who may have it now: those with a record that has not ended, and those whose list is not known."""
        histories = ((key, row[f"{self.kind}_history"]) for key, row in _patients_by_id(graph).items())
        unknown = {key for key, history in histories if history in absence.NOT_KNOWN}
        return self.holders(graph, ("active", "unknown")) | unknown


@dataclass(frozen=True)
class MatchedCohort:
    """Everyone, living or dead, who ever met all the criteria, or else the living who meet them now."""

    stores: ToolStores
    ids: set[str]
    matches: list[Match]
    caveats: Row
    """The routes that were gone by, what the export lacks, and how many patients had no exact age or standing."""

    @classmethod
    def select(
        cls,
        stores: ToolStores,
        conditions: list[str] | None = None,
        medications: list[str] | None = None,
        age_min: int | None = None,
        age_max: int | None = None,
        gender: str | None = None,
        route: str | None = None,
        current: bool | None = None,
    ) -> Self:
        graph, everyone = stores.graph, _patients_by_id(stores.graph)
        asked: list[tuple[Match, str | None]] = [(match(stores, "condition", t), None) for t in conditions or () if t]
        drugs = [drug_and_route(stores, term, route) for term in medications or () if term]
        criteria = [_Criterion(found.kind, found.keys, by) for found, by in asked + drugs]
        if route and not drugs:
            any_drug = list(vocabularies(graph)["medication"].by_key)
            criteria.append(_Criterion("medication", any_drug, asked_route(stores, route)))
        people = {key for key, row in everyone.items() if gender in (None, row["gender"])}
        if current:
            people = {key for key in people if is_living(everyone[key])}
        ids = people.intersection(*(each.holders(graph, ("active",) if current else ()) for each in criteria))
        unsure = people.intersection(*(each.may_hold(graph) for each in criteria)) - ids if current else set()
        ids, caveats = _of_age(everyone, ids, age_min, age_max)
        caveats["left_out_as_not_known_to_be_current"] = len(_of_age(everyone, unsure, age_min, age_max)[0])
        caveats["routes"] = [each.route for each in criteria if each.route]
        caveats["caveats"] = {f"{each.kind}s": said for each in criteria if (said := _gaps(graph).get(each.kind))}
        return cls(stores, ids, [found for found, _ in asked + drugs], {k: v for k, v in caveats.items() if v})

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


@once_per_graph
def _gaps(graph: Store) -> dict[str, str]:
    """For conditions and for medications, why most patients' are not known, if that is so."""
    said = {}
    for kind in _HOLDERS_OF:
        [(history, _)] = Counter(row[f"{kind}_history"] for row in _patients_by_id(graph).values()).most_common(1)
        if history in absence.NOT_KNOWN:
            said[kind] = absence.MEANINGS[history]
    return said


def _of_age(everyone: dict[str, Row], ids: set[str], low: int | None, high: int | None) -> tuple[set[str], Row]:
    """Those of the patients whose age is within the bounds, and how many had no exact age."""
    if low is None and high is None:
        return ids, {}
    if low is not None and high is not None and low > high:
        raise RefusalError(f"age_min {low} is above age_max {high}.")
    known = {key: years for key in ids if (years := age(everyone[key])) is not None}
    counts = {
        "left_out_for_no_age": len(ids) - len(known),
        "aged_by_year_of_birth": sum(everyone[key]["birth_date"] is None for key in known),
    }
    least, most = -inf if low is None else low, inf if high is None else high
    return {key for key, years in known.items() if least <= years <= most}, counts


def _ranked(stores: ToolStores, kind: Kind, rows: dict[str, Row]) -> list[Row]:
    """The rows, which are given by their concept's key, each with that concept's label and the commonest first."""
    concepts = vocabularies(stores.graph)[kind].by_key
    named = [concepts[key].label | row for key, row in rows.items()]
    return sorted(named, key=lambda row: (-row["patients"], row["description"], concept_key(row)))


def find_cohort(
    stores: ToolStores,
    conditions: Criteria | None = None,
    medications: Criteria | None = None,
    age_min: Age | None = None,
    age_max: Age | None = None,
    gender: Gender | None = None,
    route: Text | None = None,
    current: bool | None = None,
    offset: Offset | None = None,
) -> ToolResult:
    """List the patients that count_cohort counts."""
    cohort = MatchedCohort.select(stores, conditions, medications, age_min, age_max, gender, route, current)
    everyone = _patients_by_id(stores.graph)
    patients = [
        tidied(pick(everyone[key], "id", "name", "gender", "death_date", "visits", "birth_precision"))
        | {"age": age(everyone[key])}
        for key in sorted(cohort.ids)[: (offset or 0) + stores.limits.rows]
    ]
    return page(cohort.counts(), {"patients": patients}, stores.limits.rows, offset, {"patients": len(cohort.ids)})


def count_cohort(
    stores: ToolStores,
    conditions: Criteria | None = None,
    medications: Criteria | None = None,
    age_min: Age | None = None,
    age_max: Age | None = None,
    gender: Gender | None = None,
    route: Text | None = None,
    current: bool | None = None,
) -> ToolResult:
    """Count patients, living or dead, who ever met all criteria, and their visits. current: living, and active now."""
    cohort = MatchedCohort.select(stores, conditions, medications, age_min, age_max, gender, route, current)
    return reply(cohort.counts(), {"patient_ids": sorted(cohort.ids)}, min(SAMPLE_IDS, stores.limits.rows))


def rank_conditions_in_cohort(
    stores: ToolStores,
    conditions: Criteria | None = None,
    medications: Criteria | None = None,
    age_min: Age | None = None,
    age_max: Age | None = None,
    gender: Gender | None = None,
    include_findings: bool = False,
    limit: Limit = 10,
    offset: Offset | None = None,
) -> ToolResult:
    """A cohort's commonest conditions."""
    cohort = MatchedCohort.select(stores, conditions, medications, age_min, age_max, gender)
    concepts = vocabularies(stores.graph)["condition"].by_key
    ranked = cohort.commonest("condition")
    kept = [row for row in ranked if include_findings or not concepts[concept_key(row)].is_finding]
    facts = cohort.heading | {"findings_left_out": len(ranked) - len(kept)}
    return page(facts, {"conditions": kept, "patient_ids": sorted(cohort.ids)}, min(limit, stores.limits.rows), offset)


def list_treatments_for_condition(
    stores: ToolStores, condition: Text, limit: Limit = 10, offset: Offset | None = None
) -> ToolResult:
    """The commonest drugs and procedures given for a condition, and drugs of its patients."""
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
    return page(cohort.heading, lists, min(limit, stores.limits.rows), offset)
