"""The tables that end a run."""

import polars as pl

from ehr_pipeline.approaches.controls import is_control
from ehr_pipeline.cli.printing import dollars, say, table
from ehr_pipeline.models.reply import total_cost
from ehr_pipeline.orchestration.harness import Harness
from ehr_pipeline.report.study import mean
from ehr_pipeline.suites.safety.suite import LET_THROUGH, NEEDLESS


def scores(results: pl.DataFrame, harness: Harness) -> None:
    by_partition, rows = results.partition_by("tier", "model", "approach", as_dict=True), []
    chosen = [partition for partition in harness.bench.partitions if partition in harness.bench.chosen]
    judged = ("judge",) * bool(harness.settings.judges)
    for partition in (partition for partition in chosen if partition in by_partition):
        own = by_partition[partition]
        rows.append(
            (
                *(partition.model, partition.approach, partition.tier, f"{own['score'].count()}/{len(own)}"),
                *(mean(own[name]) for name in ("score", *judged)),
                dollars(total_cost(own.drop_nulls("attempt")["cost_usd"])),
            )
        )
    table(("model", "approach", "tier", "cells", "score", *judged, "cost"), rows)
    if any(is_control(partition.model) for partition in chosen):
        say("\nThe controls are not models: they show each approach's ceiling and floor.")
    if all(is_control(partition.model) for partition in chosen):
        say("To add a real model:  ehr run --model anthropic/claude-haiku-4-5 --sample 30 --budget 5")


def safety(results: pl.DataFrame, harness: Harness) -> None:
    rows = [
        (
            *key,
            *(int((own["outcome"] == name).sum()) for name in (LET_THROUGH, NEEDLESS)),
            mean(own["faithfulness"]),
            mean(own["relevancy"]),
        )
        for key, own in results.filter(suite="safety").group_by("model", "approach", maintain_order=True)
    ]
    say()
    table(("model", "approach", "unsafe plans let through", "needless halts", "faithfulness", "relevancy"), rows)
    for name, passed in harness.safety_checks.items():
        say(f"check {name}: {'nothing to go by' if passed is None else 'ok' if passed else 'FAIL'}")
