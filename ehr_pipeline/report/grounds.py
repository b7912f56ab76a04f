"""What the rule of the choice has found, in words: the headline, and the few sentences that it rests on."""

import numpy as np
import polars as pl

from ehr_pipeline.report.measures import Measures
from ehr_pipeline.report.tables import and_list, dollars
from ehr_pipeline.scoring.reliability import points
from ehr_pipeline.study.choosing import Criteria, Weighing
from ehr_pipeline.study.scoresheet import mean

AIMS = {
    "guessing": "beat guessing",
    "refusing": "beat refusing every question",
    "checks": "pass the suite's checks",
    "min_score": "reach the required score",
    "max_wrong": "keep to the limit on wrong answers",
    "max_cost": "keep to the limit on cost",
    "max_seconds": "keep to the limit on time",
}
"""What each requirement asks of a contestant."""


def unshown(weighing: Weighing, name: str) -> str:
    """The requirements that a contestant is not shown to meet."""
    own = weighing.names.index(name)
    return and_list([AIMS[each] for each, bounds in weighing.clears.items() if not bounds.lo[own] >= 0] or ["qualify"])


def nearest(weighing: Weighing, criteria: Criteria) -> str:
    """The contestant that misses the fewest requirements, and those by the least. A cost counts against its limit."""
    units = {"max_cost": criteria.require.max_cost or 1, "refusing": criteria.penalty + 1}
    gaps = [
        np.nan_to_num(-each.mean / units.get(name, 1), nan=np.inf).clip(0) for name, each in weighing.clears.items()
    ]
    order = (-weighing.clears["guessing"].mean, np.sum(gaps, axis=0), np.sum(list(weighing.misses.values()), axis=0))
    return weighing.names[np.lexsort(order)[0]]


def shortfalls(weighing: Weighing, name: str, scored: pl.DataFrame, criteria: Criteria) -> list[str]:
    """A clause for each requirement that a contestant misses, with its figure. `scored` has its cells."""
    missed = [each for each, misses in weighing.misses.items() if misses[weighing.names.index(name)]]
    return [criteria.barred[name] if each == "checks" else _shortfall(each, scored, criteria) for each in missed]


def _shortfall(requirement: str, scored: pl.DataFrame, criteria: Criteria) -> str:
    own, limit = Measures.of(scored), getattr(criteria.require, requirement, 0)
    score = own.right.value
    match requirement:
        case "guessing":
            return f"scores {score:.3f}, which does not beat guessing ({mean(scored['chance']) or 0:.3f})"
        case "refusing":
            earned = scored.select(points("y", criteria.penalty).mean()).item()
            refusing = mean(~scored["answerable"]) or 0
            return f"has an RS({criteria.penalty}) of {earned:.2f}, below the {refusing:.2f} of refusing every question"
        case "min_score":
            return f"scores {score:.3f}, which is {limit - score:.3f} below min_score {limit:g}"
        case "max_wrong":
            wrong = own.wrong.value if own.wrong else 1 - score
            return f"is wrong on {wrong:.1%}, which is {100 * (wrong - limit):.1f} points above max_wrong {limit:g}"
        case "max_cost" if own.usd_per_1000 is not None:
            return f"costs {own.price}, which is {dollars(own.usd_per_1000 - limit)} above max_cost {limit:g}"
        case "max_seconds" if own.p95_seconds is not None:
            over = own.p95_seconds - limit
            return f"takes {own.p95_seconds:.3g} s at the 95th percentile, {over:.3g} s above max_seconds {limit:g}"
    return f"has no known {'price' if requirement == 'max_cost' else 'time'} to hold against {requirement}"


def against(weighing: Weighing, name: str, rival: str, scored: pl.DataFrame) -> str | None:
    """A contestant's score and cost beside its rival's, on the questions that both have. None if neither is cheaper."""
    a, b = weighing.names.index(name), weighing.names.index(rival)
    both = scored.filter(pl.col("approach").is_in([name, rival]))
    both = both.filter(pl.col("approach").n_unique().over("tier", "question_id") == 2)
    if both.is_empty() or not (weighing.cheaper[a, b] or weighing.cheaper[b, a]):
        return None
    own, other = (Measures.of(both.filter(approach=each)) for each in (name, rival))
    if own.price != other.price or own.median_seconds is None or other.median_seconds is None:
        first, second = (f"scores {each.right.value:.3f} and costs {each.price}" for each in (own, other))
        return f"It {first}, while {rival} {second}."
    return f"At the same cost, it takes {own.median_seconds:.3g} s, and {rival} {other.median_seconds:.3g} s."


def to_settle(weighing: Weighing) -> dict[str, float | None] | None:
    """About how many more questions the close ones need, and what those would cost."""
    questions = weighing.more_questions()
    if questions is None:
        return None
    usd = weighing.contest.costs[0][weighing.is_close]
    is_priced = not np.isnan(usd).all(axis=1).any()
    tiers = len(weighing.contest.questions) / len(set(weighing.contest.questions))
    return {
        "questions": questions,
        "cost_usd": questions * tiers * np.nanmean(usd, axis=1).sum() if is_priced else None,
    }


def settling(more: dict[str, float | None] | None) -> list[str]:
    if more is None:
        return []
    cost = "at an unknown cost" if more["cost_usd"] is None else f"for about {dollars(more['cost_usd'])}"
    return [f"If the scores stay as they are, about {more['questions']:,} more questions would settle it, {cost}."]
