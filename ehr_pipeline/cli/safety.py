"""`ehr safety`: the gate's deterministic checks."""

import json
from typing import TYPE_CHECKING

import click

from ehr_pipeline.cli.printing import say
from ehr_pipeline.errors import EhrError

if TYPE_CHECKING:
    from ehr_pipeline.assistant.safety.verdict import Verdict


@click.command("safety")
@click.option("--drug", "drugs", multiple=True, metavar="TEXT", help='As typed, such as "Coumadin 5mg". May repeat.')
@click.option("--allergy", "allergies", multiple=True, metavar="TEXT", help="May repeat.")
@click.option("--condition", "conditions", multiple=True, metavar="TEXT", help="May repeat.")
@click.option("--patient", metavar="ID", help="Add this patient's drugs, allergies and conditions.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(
    drugs: tuple[str, ...], allergies: tuple[str, ...], conditions: tuple[str, ...], patient: str | None, as_json: bool
) -> None:
    """Check drugs against each other, allergies and conditions, with no model. Not a medical device."""
    from ehr_pipeline.assistant.assistant import LONGEST_MESSAGE, Assistant
    from ehr_pipeline.assistant.prompts import DISCLAIMER
    from ehr_pipeline.assistant.safety.patient import situation_of
    from ehr_pipeline.assistant.safety.verdict import Situation
    from ehr_pipeline.settings import load_settings

    typed = Situation(drugs, allergies, conditions)
    if not typed.drugs and not patient:
        raise EhrError("There is nothing to check. Give --drug or --patient.")
    if len("".join((*drugs, *allergies, *conditions))) > LONGEST_MESSAGE:
        raise EhrError(f"The arguments are longer than the limit of {LONGEST_MESSAGE:,} characters.")
    with Assistant(load_settings()) as assistant:
        record, gate = situation_of(assistant.chart(patient)) if patient else Situation(), assistant.gate
        verdict = gate.check(typed | record, typed.drugs or None) | gate.unread_conditions(typed.conditions)
    if as_json:
        click.echo(json.dumps(verdict.as_json() | {"notice": DISCLAIMER}, indent=2))
    else:
        show_verdict(verdict)
        say(DISCLAIMER)


def show_verdict(verdict: "Verdict") -> None:
    say(f"Safety verdict: {verdict.verdict}")
    for flag in verdict.flags:
        say(f"- {flag}")
    checked = ", ".join(verdict.checked.drugs) or "no drug"
    say(f"Checked {checked} against {'; '.join(verdict.checked_against)}. No flag is no proof of safety.")
