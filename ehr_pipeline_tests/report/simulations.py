"""Studies with a known truth, for the error rates of the check and of the decision.

The tests run a few of each. benchmarks/decisions.py runs enough for the figures in docs/decision.md.
"""

import numpy as np
import polars as pl

from ehr_pipeline.report import regression
from ehr_pipeline.report.comparison import compare
from ehr_pipeline.report.decision import SHIP, decide
from ehr_pipeline_tests.report.cells import TEMPLATE_SIZES, complete, simulate, unscored

TEMPLATES = np.repeat(np.arange(len(TEMPLATE_SIZES)), TEMPLATE_SIZES)

# How likely a model is to get each question right.
MODELS = {
    "steady": lambda rng: rng.choice([0.02, 0.98], len(TEMPLATES), p=[0.15, 0.85]),
    "noisy": lambda rng: rng.beta(8, 2, len(TEMPLATE_SIZES))[TEMPLATES],
    "coin": lambda rng: np.full(len(TEMPLATES), 0.5),
    "one noisy template": lambda rng: np.where(rng.integers(len(TEMPLATE_SIZES)) == TEMPLATES, 0.5, 1.0),
}


def _lose_templates(count, sizes):
    def change(rng, chances):
        lost = rng.choice(np.flatnonzero(np.isin(TEMPLATE_SIZES, sizes)), count, replace=False)
        return np.where(np.isin(TEMPLATES, lost), 0.0, chances)

    return change


CHANGES = {
    "none": lambda rng, chances: chances,
    "0.05 overall": lambda rng, chances: chances * (1 - 0.05 / chances.mean()),
    "0.10 overall": lambda rng, chances: chances * (1 - 0.10 / chances.mean()),
    "a template of 8 to 10": _lose_templates(1, [8, 9, 10]),
    "a template of 4 to 6": _lose_templates(1, [4, 5, 6]),
    "five templates": _lose_templates(5, [8, 9, 10]),
}


def run_of(rng, chances, approaches=("graph",), repeats=1):
    """One run of a model that gets each question right with these chances."""
    names = {"question_id": np.arange(len(TEMPLATES)).astype(str), "template": np.char.add("t", TEMPLATES.astype(str))}
    parts = [
        pl.DataFrame(names | {"score": rng.random(len(chances)) < chances, "approach": approach, "repeat": repeat})
        for approach in approaches
        for repeat in range(repeats)
    ]
    return complete(pl.concat(parts).with_columns(model=pl.lit("simulated")))


def check_failures(rng, runs, model, change, **design):
    """The share of runs in which the check fails."""
    failures = 0
    for _ in range(runs):
        chances = MODELS[model](rng)
        before, after = run_of(rng, chances, **design), run_of(rng, CHANGES[change](rng, chances), **design)
        failures += bool(regression.objections(compare(before, after)))
    return failures / runs


_A, _WRONG = pl.col("approach") == "a", pl.col("score") == 0

# The cells that are liable to go missing. Each but the first flatters approach a.
LOSSES = {
    "none": pl.lit(False),
    "a's wrong answers": _A & _WRONG,
    "its rivals' right answers": ~_A & ~_WRONG,
    "both of those": _A == _WRONG,
    "a's worst templates": _A & (pl.col("score").mean().over("approach", "template") < 0.5),
}


def shipped(rng, runs, means, loss, share):
    """The approach that each run ships, or None, when `share` of the cells that `loss` picks have no score."""
    found = []
    for _ in range(runs):
        cells = simulate(rng, means)
        lost = cells.select(LOSSES[loss] & pl.Series(rng.random(len(cells)) < share)).to_series()
        [decision] = decide(unscored(cells, lost))
        found.append(decision.approach if decision.decision == SHIP else None)
    return found


def wrong_ships(rng, runs, means, loss, share):
    """The share of runs that ship an approach which is not truly better than every other."""
    best = [name for name, mean in means.items() if mean == max(means.values())]
    right = best[0] if len(best) == 1 else None
    return sum(name not in (None, right) for name in shipped(rng, runs, means, loss, share)) / runs
