"""What ends a run: its tables, and the decisions as the report has them."""

import polars as pl

from ehr_pipeline.api.outcome import Results
from ehr_pipeline.approaches.controls import is_control
from ehr_pipeline.cli.printing import say, table
from ehr_pipeline.models.reply import total_cost
from ehr_pipeline.report import advice, decision, privacy
from ehr_pipeline.report.study import NO_TIER, mean
from ehr_pipeline.report.tables import dollars
from ehr_pipeline.runs import tabulation
from ehr_pipeline.runs.plan import Plan
from ehr_pipeline.runs.suite import Summary


def show(plan: Plan, results: Results) -> None:
    _scores(plan, tabulation.results(plan.work()) if plan.filter else results.cells)
    for suite in plan.choice.suites:
        if suite.summary:
            _own_summary(suite.summary, results.cells.filter(suite=suite.name))
    say()
    for sentence in decision.sentences(results.decision):
        say(sentence)
    if not results.decision:
        suites = [suite.name for suite in plan.choice.suites]
        say(f"To add a real model:  {advice.first_model_command(privacy.are_sensitive(results.cells), suites)}")
    say(f"\nReport: {results.report}")


def _scores(plan: Plan, cells: pl.DataFrame) -> None:
    by_place, by_partition, rows = cells.partition_by("suite", "tier", "model", "approach", as_dict=True), {}, []
    for each in filter(plan.chosen.__contains__, plan.partitions):
        suite, traits = plan.choice.suite_of[each.approach], plan.choice.traits[each.approach]
        if (place := (suite.name, each.tier, each.model, traits.agent or each.approach)) in by_place:
            by_partition[each] = by_place[place]
    chosen = list(by_partition)
    metrics = ["score", "judge"] if plan.settings.judges else ["score"]
    for partition in chosen:
        own = by_partition[partition]
        done, cost = f"{own['score'].count()}/{len(own)}", total_cost(own.drop_nulls("attempt")["cost_usd"])
        tier = None if partition.tier == NO_TIER else partition.tier
        means = [mean(own.filter(pl.col("twin_of").is_null())[name]) for name in metrics]
        rows.append(
            (partition.model, partition.approach, tier, done, *means, "unknown" if cost is None else dollars(cost))
        )
    table(("model", "approach", "tier", "cells", *metrics, "cost"), rows)
    if any(is_control(partition.model) for partition in chosen):
        say("\nThe controls are not models: they show each approach's ceiling and floor.")


def _own_summary(summary: Summary, cells: pl.DataFrame) -> None:
    if rows := summary.rows(cells):
        say()
        table(list(rows[0]), [list(row.values()) for row in rows])
    words = {None: "nothing to go by", True: "ok", False: "FAIL"}
    for name, passed in summary.passed(cells).items():
        say(f"check {name}: {words[passed]}")
