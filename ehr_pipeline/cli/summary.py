"""The tables that end a run."""

import polars as pl

from ehr_pipeline.api.outcome import Results
from ehr_pipeline.approaches.controls import is_control
from ehr_pipeline.cli.printing import dollars, say, table
from ehr_pipeline.models.reply import total_cost
from ehr_pipeline.report.study import mean
from ehr_pipeline.runs.plan import Plan
from ehr_pipeline.runs.suite import Summary


def show(plan: Plan, results: Results) -> None:
    _scores(plan, results.cells)
    for suite in plan.choice.suites:
        if suite.summary:
            _own_summary(suite.summary, results.cells.filter(suite=suite.name))
    say(f"\nReport: {results.report}")


def _scores(plan: Plan, cells: pl.DataFrame) -> None:
    by_partition, rows = cells.partition_by("tier", "model", "approach", as_dict=True), []
    chosen = [partition for partition in plan.partitions if partition in plan.chosen and partition in by_partition]
    metrics = ["score", "judge"] if plan.settings.judges else ["score"]
    for partition in chosen:
        own = by_partition[partition]
        done, cost = f"{own['score'].count()}/{len(own)}", dollars(total_cost(own.drop_nulls("attempt")["cost_usd"]))
        means = [mean(own[name]) for name in metrics]
        rows.append((partition.model, partition.approach, partition.tier, done, *means, cost))
    table(("model", "approach", "tier", "cells", *metrics, "cost"), rows)
    if any(is_control(partition.model) for partition in chosen):
        say("\nThe controls are not models: they show each approach's ceiling and floor.")
    if all(is_control(partition.model) for partition in chosen):
        say("To add a real model:  ehr run --model anthropic/claude-haiku-4-5 --sample 30 --budget 5")


def _own_summary(summary: Summary, cells: pl.DataFrame) -> None:
    if rows := summary.rows(cells):
        say()
        table(list(rows[0]), [list(row.values()) for row in rows])
    words = {None: "nothing to go by", True: "ok", False: "FAIL"}
    for name, passed in summary.passed(cells).items():
        say(f"check {name}: {words[passed]}")
