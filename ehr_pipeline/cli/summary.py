"""What ends a run: its tables, and the decisions as the report has them."""

import polars as pl

from ehr_pipeline.api.outcome import Results
from ehr_pipeline.api.reading import open_plan
from ehr_pipeline.approaches.controls import is_control
from ehr_pipeline.cli.printing import say, table
from ehr_pipeline.models.reply import total_cost
from ehr_pipeline.report import advice, decision, privacy
from ehr_pipeline.report.tables import dollars
from ehr_pipeline.study import tabulation
from ehr_pipeline.study.cells import Partition
from ehr_pipeline.study.plan import Plan
from ehr_pipeline.study.scores import NO_TIER, mean
from ehr_pipeline.study.suite import Summary
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.settings import load_settings

_SIZE_OF_A_PLAN = frozenset({"approaches", "tiers", "sample", "repeats"})


def show(plan: Plan, results: Results) -> None:
    _scores(plan, tabulation.results(plan.work()) if plan.filter else results.cells)
    for suite in plan.choice.suites:
        if suite.summary:
            _own_summary(suite.summary, results.cells.filter(suite=suite.name))
    say()
    for sentence in decision.sentences(results.decision):
        say(sentence)
    if results.decision and (more := _planned_only_without_flags(plan)):
        say(
            f"Without this run's flags, the settings ask for {more:,} more cells, which this decision does not cover. "
            "`ehr report` counts them as missing, and `ehr run` alone runs them."
        )
    if not results.decision:
        suites = [suite.name for suite in plan.choice.suites]
        say(f"To add a real model:  {advice.first_model_command(privacy.are_sensitive(results.cells), suites)}")
    say(f"\nReport: {results.report}")


def _planned_only_without_flags(plan: Plan) -> int:
    """How many cells of the run's models ehr.toml or the environment asks for, and the run's flags have set aside."""
    plain = load_settings()
    named = plain.model_fields_set & _SIZE_OF_A_PLAN
    if not named or (plain.model_dump(include=named) == plan.settings.model_dump(include=named) and not plan.tiers):
        return 0
    models = {partition.model for partition in plan.chosen}
    try:
        with open_plan(plain) as whole:
            return len(_cells(whole, models) - _cells(plan, models))
    except EhrError:  # the flags stood in for a setting that is wrong, and the next command without them says so
        return 0


def _cells(plan: Plan, models: set[str]) -> set[tuple[Partition, str, int]]:
    standings = [plan.standing(partition) for partition in plan.partitions if partition.model in models]
    return {(cell.partition, cell.question.id, cell.repeat) for standing in standings for cell in standing.cells}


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
