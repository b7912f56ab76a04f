"""`ehr show`: one question's gold, transcripts and verdicts."""

import click

from ehr_pipeline.cli import options
from ehr_pipeline.cli.printing import dollars, keep_output_private, say
from ehr_pipeline.workspace.errors import EhrError


@click.command("show")
@click.argument("question_id")
@options.models
@options.approaches
@options.tiers
@click.option("--history", is_flag=True, help="Also show the transcripts of earlier attempts.")
def command(
    question_id: str, models: tuple[str, ...], approaches: tuple[str, ...], tiers: tuple[str, ...], history: bool
) -> None:
    """Show a question's gold answer and its sources, and each contestant's transcript, score and verdict."""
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
            for row in tabulation.rows(standing, cells, set()):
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
