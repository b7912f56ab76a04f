"""What ends a run: its tables, and the choice as the report has them."""

import polars as pl

from ehr_pipeline.api.outcome import Results
from ehr_pipeline.approaches.controls import is_control
from ehr_pipeline.builds.step import NO_TIER
from ehr_pipeline.cli.printing import say, table
from ehr_pipeline.report import advice, choice, privacy
from ehr_pipeline.report.tables import dollars
from ehr_pipeline.study.cells import Partition
from ehr_pipeline.study.plan import Plan, partitions_of
from ehr_pipeline.study.requests import Request
from ehr_pipeline.study.results import Tally
from ehr_pipeline.study.suite import Summary


def show(plan: Plan, requests: list[Request], results: Results) -> None:
    """Show the run's partitions as the workspace's results have them, and the choice."""
    _scores(plan, partitions_of(requests), results.cells)
    for suite in plan.lineup.suites:
        if suite.summary:
            _own_summary(suite.summary, results.cells.filter(suite=suite.name))
    say()
    models = {request.model for request in requests}
    have_run = any(name in models or entry["cells"]["scored"] for name, entry in results.decision.items())
    for sentence in choice.sentences(results.choice, results.decision) if have_run else ():
        say(sentence)
    if not results.problems and (
        more := sum(len(plan.standing(p).unfinished) for p in plan.due() if p.model in models)
    ):
        say(f"Beyond this run, the settings or earlier runs ask for {more:,} more cells. `ehr status` lists them.")
    if not have_run:
        suites = [suite.name for suite in plan.lineup.suites]
        say(f"To add a real model:  {advice.first_model_command(privacy.are_sensitive(results.cells), suites)}")
    say(f"\nReport: {results.report}")


def _scores(plan: Plan, partitions: list[Partition], cells: pl.DataFrame) -> None:
    by_place, rows = cells.partition_by("suite", "tier", "model", "approach", as_dict=True), []
    metrics = ["score", "judge"] if plan.settings.judges else ["score"]
    for tier, model, approach in filter(partitions.__contains__, plan.partitions):
        suite, traits = plan.lineup.suite_of[approach], plan.lineup.traits[approach]
        if (place := (suite.name, tier, model, traits.agent or approach)) in by_place:
            tally = Tally.of(by_place[place])
            means, cost = (
                [getattr(tally, name) for name in metrics],
                "unknown" if tally.cost is None else dollars(tally.cost),
            )
            rows.append(
                (model, approach, None if tier == NO_TIER else tier, f"{tally.scored}/{tally.planned}", *means, cost)
            )
    table(("model", "approach", "tier", "cells", *metrics, "cost"), rows)
    if any(is_control(partition.model) for partition in partitions):
        say("\nThe controls are not models: they show each approach's ceiling and floor.")


def _own_summary(summary: Summary, cells: pl.DataFrame) -> None:
    if rows := summary.rows(cells):
        say()
        table(list(rows[0]), [list(row.values()) for row in rows])
    words = {None: "nothing to go by", True: "ok", False: "FAIL"}
    for name, passed in summary.passed(cells).items():
        say(f"check {name}: {words[passed]}")
