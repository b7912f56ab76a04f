"""Runs with a known truth, for the error rates of the regression check.

The tests make a few of each. benchmarks/decisions.py makes enough for the figures in docs/decision.md.
"""

import numpy as np
import polars as pl

from ehr_pipeline.report import regression
from ehr_pipeline.report.comparison import compare
from ehr_pipeline_tests.report.cells import TEMPLATE_SIZES, complete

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
