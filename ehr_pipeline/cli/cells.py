"""The commands about planned cells: `ehr status`, `show`, `export` and `forget`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ehr_pipeline.cli import options
from ehr_pipeline.cli.printing import dollars, keep_output_private, note, say, table
from ehr_pipeline.workspace.errors import EhrError

if TYPE_CHECKING:
    from ehr_pipeline.study.plan import Plan
    from ehr_pipeline.study.standing import Standing


@click.command("status")
@options.models
@options.approaches
@options.tiers
@click.option(
    "--requests", "lists_requests", is_flag=True, help="List what every earlier run asked for, even if it is finished."
)
def status(
    models: tuple[str, ...], approaches: tuple[str, ...], tiers: tuple[int | str, ...], lists_requests: bool
) -> None:
    """Show what is done, stale, missing or in error, and why.

    --model, --approach and --tier narrow the table. It exits with 1 if any cell is not done.
    """
    from ehr_pipeline.api.reading import matching, open_plan
    from ehr_pipeline.study import outstanding
    from ehr_pipeline.study.cells import STATES
    from ehr_pipeline.workspace.settings import load_settings

    with open_plan(load_settings()) as plan:
        requests, partitions = matching(plan, models, approaches, tiers)
        standings = [plan.standing(each, requests) for each in partitions]
        table(("model", "approach", "tier", *STATES, "cost", "why"), map(_row, standings))
        say(f"\nSpent in this workspace, with judges and earlier attempts: {dollars(plan.ledger.spent())}")
        if lists_requests or not (models or approaches or tiers):
            _list_requests(plan, lists_requests)
        unbuilt = outstanding.of_builds(plan, [each for each in requests if not models or each.model in models])
        for sentence in (*unbuilt, *outstanding.unchecked(plan)):
            note(sentence)
        is_outstanding = bool(unbuilt) or any(each.has_work for each in standings)
    raise click.exceptions.Exit(int(is_outstanding))


def _row(standing: "Standing") -> tuple[object, ...]:
    from ehr_pipeline.models.reply import total_cost
    from ehr_pipeline.study.cells import STATES

    (tier, model, approach), cells = standing.partition, standing.cells
    states = Counter(cell.state for cell in cells)
    why = Counter(f"{cell.state}: {cell.why}"[:200] for cell in cells if cell.state in ("stale", "error"))
    why += Counter(f"not judged by {case.judge}" for case in standing.open_cases)
    cost = dollars(total_cost(cell.attempt.cost_usd for cell in cells if cell.attempt))
    reasons = "; ".join(f"{count} {reason}" for reason, count in why.most_common(3))
    return model, approach, tier, *(states[state] for state in STATES), cost, reasons


def _list_requests(plan: "Plan", every: bool) -> None:
    """List the unfinished requests, or every one, with the command that makes each."""
    from ehr_pipeline.study import commands

    stored = {name: each for name, each in plan.stored.items() if each.model not in plan.forgotten}
    listed = [(name, each) for name, each in stored.items() if every or each in plan.requests]
    listed += [("settings", each) for each in plan.requests if each not in stored.values() and each.sample != 0]
    rows = [(name, commands.of_request(plan, each)) for name, each in listed if every or plan.due([each])]
    if rows:
        say()
        table(("request", "command"), rows)
    if any(name != "settings" for name, _ in rows):
        say("`ehr forget --request ID` drops a request that you have abandoned.")


@click.command("show")
@click.argument("question_id")
@options.models
@options.approaches
@options.tiers
@click.option("--history", is_flag=True, help="Also show the transcripts of earlier attempts.")
def show(
    question_id: str, models: tuple[str, ...], approaches: tuple[str, ...], tiers: tuple[int | str, ...], history: bool
) -> None:
    """Show a question's gold answer and its transcripts.

    QUESTION_ID is as in `ehr questions`. Each contestant's answer, score and verdict is shown, unless --model,
    --approach or --tier narrow them.
    """
    from ehr_pipeline.api.reading import matching, open_plan
    from ehr_pipeline.builds.manifest import Manifest
    from ehr_pipeline.models.reply import as_text
    from ehr_pipeline.records import provenance
    from ehr_pipeline.study import tabulation
    from ehr_pipeline.workspace.settings import load_settings

    def transcript(attempt: int) -> None:
        for _, found in plan.ledger.transcripts([attempt]):
            for message in found["messages"]:
                say(f"[{message['role']}] {as_text(message)}")

    def sources(ids: tuple[str, ...]) -> None:
        if ids and (records := Manifest.read(settings.workspace).records):
            for line in provenance.sources(settings.workspace.stores / records, ids):
                say(f"source: {line}")

    settings, shown = load_settings(), set[tuple[str, ...]]()
    with open_plan(settings) as plan:
        keep_output_private(plan.privacy)
        requests, partitions = matching(plan, models, approaches, tiers)
        for partition in partitions:
            standing = plan.standing(partition, requests)
            cells = [cell for cell in standing.cells if cell.question.id == question_id]
            for row in tabulation.table(standing, cells).to_dicts():
                say(f"== {partition}, repeat {row['repeat']}: {row['status']}")
                for name in ("question", "gold", "answer", "score", "failure", "detail", "judge", "judge_reason"):
                    if row.get(name) is not None:
                        say(f"{name}: {row[name]}")
                if (ids := tuple(cells[0].question.supporting_ids)) not in shown:
                    shown.add(ids)
                    sources(ids)
                if row.get("attempt"):
                    transcript(row["attempt"])
                for each in plan.ledger.attempts(**partition._asdict(), question_id=question_id, repeat=row["repeat"]):
                    if each.id != row.get("attempt"):
                        ending = f"{each.status}, {each.answer or each.detail}, {dollars(each.cost_usd)}"
                        say(f"-- other attempt {each.id}: {ending}")
                        if history:
                            transcript(each.id)
                say()
    if not shown:
        raise EhrError(f"No planned cell matches {question_id} and these flags. See `ehr questions` and `ehr status`.")


@click.command("export")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--history", is_flag=True, help="Write every attempt ever made, with its prompt and transcript.")
def export(file: Path, history: bool) -> None:
    """Write a row for each planned cell to a file.

    FILE ends in .csv, .parquet or .jsonl.
    """
    from ehr_pipeline.api.reading import open_plan
    from ehr_pipeline.builds.privacy import Privacy
    from ehr_pipeline.report import current, files
    from ehr_pipeline.report.history import write_history
    from ehr_pipeline.workspace.settings import load_settings

    files.check_format(file)
    with open_plan(settings := load_settings()) as plan:
        cells = current.results(plan)
        if history:
            attempts = write_history(plan.ledger, cells, file, Privacy.of_history(settings).is_sensitive)
            say(f"Wrote {attempts:,} attempts to {file}")
        else:
            files.write(cells, file)
            say(f"Wrote {len(cells):,} cells to {file}")


@click.command("forget")
@options.repeated("--model", "models", "ID", "A model, an agent or an examinee, as in `ehr status`.")
@options.repeated("--request", "requests", "ID", "What one run asked for, as in `ehr status --requests`.")
def forget(models: tuple[str, ...], requests: tuple[str, ...]) -> None:
    """Take a model or a run's request out of the plan.

    It leaves the reports and Dagster too. Nothing that was paid for is deleted, and the same run brings it back.
    """
    from ehr_pipeline.api import forgetting
    from ehr_pipeline.study.outsiders import Outsiders
    from ehr_pipeline.workspace.settings import load_settings

    if not models and not requests:
        raise EhrError("Say what to forget, with --model ID or --request ID.")
    settings = load_settings()
    due = forgetting.forget(settings, models, requests)
    examinees = Outsiders.read(settings.workspace).examinees
    for model in dict.fromkeys(models):
        again = f"ehr exam --as {model}" if model in examinees else f"ehr run --model {model}"
        say(f"{model} is forgotten. Its cells and their cost are kept, and `{again}` brings them back.")
        if model in settings.models:
            note(f"Your settings still name {model}, so a plain `ehr run` brings it back too. Take it out of them.")
    for request in dict.fromkeys(requests):
        say(f"The request {request} is dropped. Its cells and their cost are kept, and the same run brings them back.")
    if requests and due:
        note("Other requests, or your settings, still ask for cells that are not done. `ehr status` lists them.")
