"""Tools that summarize one observation over a cohort, from each patient's latest numeric value."""

import statistics
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable
from itertools import pairwise
from math import fsum
from typing import Literal

from ehr_pipeline.tools.arguments import Text, Thresholds
from ehr_pipeline.tools.cohort import SAMPLE_IDS, MatchedCohort
from ehr_pipeline.tools.replies import Row, percent, reply
from ehr_pipeline.tools.stores import Store, ToolStores, once_per_graph
from ehr_pipeline.tools.temporal import one_observation
from ehr_pipeline.tools.terms import match
from ehr_pipeline.tools.toolbox import ToolResult
from ehr_pipeline.workspace.errors import RefusalError

_BASIS = "each patient's latest sure numeric value; of several at one time, the one with the greatest record id"

_STATISTICS: dict[str, Callable[[list[float]], float]] = {
    "avg": statistics.fmean,
    "min": min,
    "max": max,
    "sum": fsum,
    "median": statistics.median,
}

_VALUES = """
    MATCH (c:ConceptObservation {concept: $code})<-[r:MEASURED]-(p:Patient)
    WHERE r.value IS NOT NULL AND r.date IS NOT NULL AND r.doubt IS NULL
    RETURN p.id AS patient_id, r.date AS date, r.id AS id, r.value AS value, r.unit AS unit
    ORDER BY date, id"""

_KEPT_CODES = 32


@once_per_graph
def _cached_values(_: Store) -> dict[str, list[Row]]:
    """A graph's cache for `_latest_of_each_patient`, by code."""
    return {}


def _latest_of_each_patient(graph: Store, code: str) -> list[Row]:
    """Each patient's latest value. Finding them reads every value of the code, so recent codes are kept."""
    kept = _cached_values(graph)
    if (rows := kept.get(code)) is None:
        if len(kept) >= _KEPT_CODES:
            kept.clear()
        values = graph.query(_VALUES, code=code)
        rows = kept[code] = list({row["patient_id"]: row for row in values}.values())
    return rows


def _cohort_values(stores: ToolStores, condition: str | None, term: str | None) -> tuple[Row, list[float], list[str]]:
    """The facts that a reply gives of the cohort, its patients' latest values in order, and their record ids."""
    if not term:
        raise RefusalError("Give observation or observation_code.")
    test = one_observation(match(stores, "observation", term))
    cohort = MatchedCohort.select(stores, [condition] if condition else None)
    rows = _latest_of_each_patient(stores.graph, test.keys[0]) if test.keys and cohort.ids else []
    records = [row for row in rows if row["patient_id"] in cohort.ids]
    units = dict(sorted(Counter(record["unit"] or "" for record in records).items()))
    facts: Row = cohort.heading | {"basis": _BASIS, "patients_with_value": len(records), "units": units}
    if len(units) > 1:
        usual = max(units, key=units.__getitem__)
        records = [record for record in records if (record["unit"] or "") == usual]
        facts |= {"patients_with_value": len(records), "units": {usual: units.pop(usual)}}
        facts["left_out_for_another_unit"] = units
    facts["matched"].append(test.told())
    return facts, sorted(record["value"] for record in records), sorted(record["id"] for record in records)


def _statistic(name: str, values: list[float]) -> float | None:
    if name == "count":
        return len(values)
    return round(_STATISTICS[name](values), 6) if values else None


def aggregate_observation_for_cohort(
    stores: ToolStores,
    condition: Text | None = None,
    observation: Text | None = None,
    observation_code: Text | None = None,
    aggregation: Literal["avg", "min", "max", "sum", "count", "median"] = "avg",
) -> ToolResult:
    """Aggregate each patient's latest value of a lab."""
    facts, values, ids = _cohort_values(stores, condition, observation_code or observation)
    facts |= {"aggregation": aggregation, "value": _statistic(aggregation, values)}
    return reply(facts, {"record_ids": ids}, min(SAMPLE_IDS, stores.limits.rows))


def cohort_observation_distribution(
    stores: ToolStores,
    condition: Text | None = None,
    observation: Text | None = None,
    observation_code: Text | None = None,
    thresholds: Thresholds | None = None,
) -> ToolResult:
    """Count patients whose latest value of a lab is above or below each threshold."""
    facts, values, ids = _cohort_values(stores, condition, observation_code or observation)
    if not thresholds and len(values) > 1:
        thresholds = [round(quartile, 6) for quartile in statistics.quantiles(values, method="inclusive")]
    cuts = sorted(set(thresholds or ()))
    facts |= {name: _statistic(name, values) for name in ("min", "median", "avg", "max")}
    facts["thresholds"] = [_counts_around(cut, values) for cut in cuts]
    edges = [(None, 0), *((cut, bisect_left(values, cut)) for cut in cuts), (None, len(values))]
    facts["buckets"] = [
        {"from": low, "below": high, "patients": end - start, "percent": percent(end - start, len(values))}
        for (low, start), (high, end) in pairwise(edges)
    ]
    return reply(facts, {"record_ids": ids}, min(SAMPLE_IDS, stores.limits.rows))


def _counts_around(threshold: float, values: list[float]) -> Row:
    below, above = bisect_left(values, threshold), len(values) - bisect_right(values, threshold)
    counts = {"below": below, "at_or_above": len(values) - below, "above": above}
    percents = {f"percent_{name}": percent(count, len(values)) for name, count in counts.items()}
    return {"threshold": threshold, **counts, **percents}
