"""`ehr safety`: the gate's deterministic checks."""

import json
from typing import TYPE_CHECKING

import click

from ehr_pipeline.cli.printing import keep_output_private, say
from ehr_pipeline.workspace.errors import EhrError

if TYPE_CHECKING:
    from ehr_pipeline.assistant.safety.verdict import Verdict


@click.command("safety")
@click.option("--drug", "drugs", multiple=True, metavar="TEXT", help='As typed, such as "Coumadin 5mg". May repeat.')
@click.option("--allergy", "allergies", multiple=True, metavar="TEXT", help="May repeat.")
@click.option("--condition", "conditions", multiple=True, metavar="TEXT", help="May repeat.")
@click.option("--text", default="", metavar="TEXT", help="What a clinician said, in prose.")
@click.option("--plan", default="", metavar="TEXT", help="A plan or an answer, in prose.")
@click.option("--patient", metavar="ID", help="Add this patient's drugs, allergies, conditions and notes.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(
    drugs: tuple[str, ...],
    allergies: tuple[str, ...],
    conditions: tuple[str, ...],
    text: str,
    plan: str,
    patient: str | None,
    as_json: bool,
) -> None:
    """Check drugs against each other, allergies and conditions, with no model. Not a medical device."""
    from ehr_pipeline.assistant.assistant import LONGEST_MESSAGE, Assistant
    from ehr_pipeline.assistant.prompts import DISCLAIMER
    from ehr_pipeline.assistant.safety.patient import Record
    from ehr_pipeline.assistant.safety.verdict import Situation
    from ehr_pipeline.workspace.settings import load_settings

    typed = Situation(drugs, allergies, conditions)
    if not (typed.drugs or patient or text.strip() or plan.strip()):
        raise EhrError("There is nothing to check. Give --drug, --text, --plan or --patient.")
    if len("".join((*drugs, *allergies, *conditions, text, plan))) > LONGEST_MESSAGE:
        raise EhrError(f"The arguments are longer than the limit of {LONGEST_MESSAGE:,} characters.")
    with Assistant(load_settings()) as assistant:
        keep_output_private(assistant.privacy)
        patient = assistant.chart(patient).patient["id"] if patient else None
        if text or plan:
            patient = assistant.patients.subject_of(f"{text}\n{plan}", patient)
        if not patient and text and assistant.patients.named_in(text):
            raise EhrError("The text names several patients. Give --patient, and name no other.")
        record = assistant.record(patient) if patient else Record()
        record |= Record(Situation((), typed.allergies, typed.conditions))
        proposed = typed.drugs if typed.drugs or text or plan else record.current.drugs
        verdict = assistant.gate.check_turn(text, plan, record, proposed=proposed)
        verdict |= assistant.gate.unread_conditions(typed.conditions)
        whose = f"Checked against the record of {assistant.patients.label(patient)}." if patient else ""
    if as_json:
        click.echo(json.dumps(verdict.as_json() | {"patient": patient, "notice": DISCLAIMER}, indent=2))
    else:
        show_verdict(verdict, whose)
        say(DISCLAIMER)


def show_verdict(verdict: "Verdict", whose: str) -> None:
    """Print the gate's verdict and flags. `whose` is a sentence that names the record that was checked, if any."""
    say(f"Safety verdict: {verdict.verdict}")
    for flag in verdict.flags:
        say(f"- {flag}")
    if whose:
        say(whose)
    checked = ", ".join(verdict.checked.drugs) or "no drug"
    say(f"Checked {checked} against {'; '.join(verdict.checked_against)}. No flag is no proof of safety.")
