"""`ehr show`: one question's gold, transcripts and verdicts."""

import click

from ehr_pipeline.cli import options
from ehr_pipeline.cli.printing import dollars, say
from ehr_pipeline.errors import EhrError


@click.command("show")
@click.argument("question_id")
@options.models
@options.approaches
@options.tiers
@click.option("--history", is_flag=True, help="Also show the transcripts of earlier attempts.")
def command(
    question_id: str, models: tuple[str, ...], approaches: tuple[str, ...], tiers: tuple[str, ...], history: bool
) -> None:
    """Show a question's gold answer, and each contestant's transcript, score and verdict."""
    from ehr_pipeline.models.reply import as_text
    from ehr_pipeline.runs import tabulation
    from ehr_pipeline.runs.plan import Bench
    from ehr_pipeline.settings import load_settings

    def transcript(attempt: int) -> None:
        for _, found in bench.ledger.transcripts([attempt]):
            for message in found["messages"]:
                say(f"[{message['role']}] {as_text(message)}")

    shown = False
    with Bench(load_settings()) as bench:
        bench.builds.size()
        for partition in bench.narrowed(models, approaches, tiers):
            cells = [cell for cell in bench.cells(partition) if cell.question.id == question_id]
            for row in tabulation.rows(bench, partition, cells, set()):
                shown = True
                say(f"== {partition}, repeat {row['repeat']}: {row['status']}")
                for name in ("question", "gold", "answer", "score", "failure", "detail", "judge", "judge_reason"):
                    if row.get(name) is not None:
                        say(f"{name}: {row[name]}")
                transcript(row.get("attempt", 0))
                for each in bench.ledger.attempts(**partition._asdict(), question_id=question_id, repeat=row["repeat"]):
                    if each.id != row.get("attempt"):
                        ending = f"{each.status}, {each.answer or each.detail}, {dollars(each.cost_usd)}"
                        say(f"-- other attempt {each.id}: {ending}")
                        transcript(each.id if history else 0)
                say()
    if not shown:
        raise EhrError(f"No planned cell matches {question_id} and these flags. See `ehr questions` and `ehr status`.")
