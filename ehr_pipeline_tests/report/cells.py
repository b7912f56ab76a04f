"""Simulated results with a known truth."""

import json

import numpy as np
import polars as pl

from ehr_pipeline.report import choice, decision
from ehr_pipeline.study.results import SCHEMA
from ehr_pipeline.study.scoresheet import scoresheets

TEMPLATE_SIZES = [10] * 4 + [9] * 14 + [8] * 10 + [6] * 10 + [5] * 4 + [4] * 2  # as in the shipped bank


def simulate(rng, means, tiers=(200,), repeats=1, model="simulated", slope=0.0, sizes=TEMPLATE_SIZES):
    """Each template has its own difficulty, and suits each approach differently. Those effects average 0."""
    template = np.repeat(np.arange(len(sizes)), sizes)
    shared, parts = rng.uniform(-0.15, 0.15, len(sizes)), []
    for approach, mean in means.items():
        chance = mean + (shared + rng.uniform(-0.25, 0.25, len(sizes)))[template]
        for step, tier in enumerate(tiers):
            for repeat in range(repeats):
                score = (rng.random(len(template)) < chance + step * slope).astype(float)
                names = {"question_id": np.arange(len(template)).astype(str), "template": template.astype(str)}
                same = {"approach": approach, "tier": tier, "repeat": repeat, "model": model}
                parts.append(pl.DataFrame(names | {"score": score} | same))
    return complete(pl.concat(parts))


def complete(cells, *own_columns):
    usual = {"suite": "ehr", "category": "all", "status": "answered", "repeat": 0, "tier": 200}
    if "lenient" not in cells.columns:
        cells = cells.with_columns(lenient="score")
    absent = {name: pl.lit(usual.get(name)) for name in SCHEMA if name not in cells.columns}
    return cells.with_columns(**absent).select(*SCHEMA, *own_columns).cast(SCHEMA)


def unscored(cells, where, status="error", detail=None):
    """The same results, with no score in the cells that `where` picks."""
    changes = {"score": None, "lenient": None, "status": status, "detail": detail}
    return cells.with_columns(
        pl.when(where).then(pl.lit(value)).otherwise(name).alias(name) for name, value in changes.items()
    )


def analysed(cells, manifest=None, metric=None, suite=None):
    """The contents of choice.json and of decision.json, as a script would read them."""
    models = [sheet.split()[0] for sheet in scoresheets(cells, metric).values()]
    choices = [choice.choose(each, manifest or {}, suite) for each in models]
    decisions = [decision.decide_models(each, manifest or {}, 0.05, suite) for each in models]
    found = choice.as_json(list(filter(None, choices))), decision.as_json(decisions)
    return json.loads(json.dumps(found, allow_nan=False))
