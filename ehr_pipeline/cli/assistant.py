"""The clinical assistant's commands: `ehr ask`, `safety`, `ingest` and `document`."""

import json
import sys
import uuid
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ehr_pipeline.cli import options
from ehr_pipeline.cli.printing import keep_output_private, note, say
from ehr_pipeline.workspace.errors import EhrError

if TYPE_CHECKING:
    from ehr_pipeline.assistant.safety.verdict import Verdict


@click.command("ask")
@click.argument("question", required=False)
@click.option("--patient", metavar="ID", help="A patient's id or full name.")
@click.option("--thread", metavar="NAME", help="Go on with this conversation. Default: a new one.")
@options.assistant_model
@click.option("--trace", is_flag=True, help="Show the workflow's steps.")
def ask(
    question: str | None, patient: str | None, thread: str | None, assistant_model: str | None, trace: bool
) -> None:
    """Ask the clinical assistant.

    With no QUESTION, it reads one from each line of input. Not a medical device.
    """
    from ehr_pipeline.assistant.assistant import NO_MODEL, Assistant
    from ehr_pipeline.assistant.prompts import DISCLAIMER
    from ehr_pipeline.workspace.settings import load_settings

    settings, thread = load_settings(assistant_model=assistant_model), thread or uuid.uuid4().hex[:8]
    if not settings.assistant_model:
        raise EhrError(NO_MODEL)
    note(f"Thread {thread}.{'' if question else ' End with Ctrl-D.'}")
    with Assistant(settings) as assistant:
        keep_output_private(assistant.privacy)
        for message in [question] if question else _lines():
            answer = assistant.ask(message, thread, patient)
            if trace:
                for step in answer.trace:
                    note(f"· {step}")
            say(f"{answer.text}\n")
            for order in answer.orders:
                say(f"Order: {order}")
            for number, source in answer.cited_sources:
                text = " ".join(source["text"].replace("\n", "; ").split())
                say(f"[{number}] {text[:400]} ({source['source']})")
            for fact in answer.told:
                say(f"From this conversation. {fact}")
            _show_verdict(answer.verdict, answer.checked_for)
            say(f"{DISCLAIMER}\n")


def _lines() -> Iterator[str]:
    while True:
        if sys.stdin.isatty():
            click.echo("> ", nl=False, err=True)
        if not (line := sys.stdin.readline()):
            return
        if line.strip():
            yield line.strip()


@click.command("safety")
@options.repeated("--drug", "drugs", "TEXT", 'A drug as it is typed, such as "Coumadin 5mg".')
@options.repeated("--allergy", "allergies", "TEXT", "What the patient is allergic to.")
@options.repeated("--condition", "conditions", "TEXT", 'A condition, such as "pregnancy".')
@click.option("--text", default="", metavar="TEXT", help="What a clinician said, in prose.")
@click.option("--plan", default="", metavar="TEXT", help="A plan or an answer, in prose.")
@click.option("--patient", metavar="ID", help="Add this patient's drugs, allergies, conditions and notes.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def safety(
    drugs: tuple[str, ...],
    allergies: tuple[str, ...],
    conditions: tuple[str, ...],
    text: str,
    plan: str,
    patient: str | None,
    as_json: bool,
) -> None:
    """Check drugs against each other, allergies and conditions.

    No model is called. Not a medical device.
    """
    from ehr_pipeline.assistant.assistant import LONGEST_MESSAGE, Assistant
    from ehr_pipeline.assistant.prompts import DISCLAIMER
    from ehr_pipeline.assistant.safety.patient import PatientFacts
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
        record = assistant.record(patient) if patient else PatientFacts()
        record = replace(record, current=record.current | replace(typed, drugs=()))
        if typed.drugs or text or plan:
            verdict = assistant.gate.check_prose(text, plan, record, typed.drugs)
        else:
            verdict = assistant.gate.check_record(record)
        verdict |= assistant.gate.unread_conditions(typed.conditions)
        whose = f"Checked against the record of {assistant.patients.label(patient)}." if patient else ""
    if as_json:
        click.echo(json.dumps(verdict.as_json() | {"patient": patient, "notice": DISCLAIMER}, indent=2))
    else:
        _show_verdict(verdict, whose)
        say(DISCLAIMER)


def _show_verdict(verdict: "Verdict", whose: str) -> None:
    """Print the gate's verdict and flags. `whose` is a sentence that names the record that was checked, if any."""
    say(f"Safety verdict: {verdict.verdict}")
    for heading, flags in verdict.sections.items():
        say("\n".join(filter(None, (heading and f"{heading}:", *(f"- {flag}" for flag in flags)))))
    if whose:
        say(whose)
    checked = ", ".join(verdict.checked.drugs) or "no drug"
    say(f"Checked {checked} against {'; '.join(verdict.checked_against)}. No flag is no proof of safety.")


@click.command("ingest")
@click.argument("paths", nargs=-1, required=True, type=options.PATH)
@click.option("--patient", metavar="ID", help="They are this patient's, and are found only for this patient.")
@click.option("--case", metavar="NAME", help="They form one case. Default: each file is its own.")
@options.assistant_model
def ingest(paths: tuple[Path, ...], patient: str | None, case: str | None, assistant_model: str | None) -> None:
    """Give the assistant documents to search.

    PATHS are text, Markdown, PDF, PNG, JPEG or DICOM files, or folders of them. With a model, their findings are
    extracted too. Not a medical device.
    """
    from ehr_pipeline.api import building
    from ehr_pipeline.assistant.assistant import Assistant
    from ehr_pipeline.workspace.settings import load_settings

    settings = load_settings(assistant_model=assistant_model)
    if not settings.assistant_model:
        note("With no --model, the text can be searched but no findings are extracted.")
    outcomes = []
    with Assistant(settings) as assistant:
        for path, outcome in assistant.ingest_all(paths, patient, case):
            outcomes.append(outcome)
            (note if isinstance(outcome, Exception) else say)(f"{path}: {outcome}")
    with building.launching(settings) as (_, launch):
        launch().materialize(["documents", "document_index"])
    if failed := sum(isinstance(outcome, Exception) for outcome in outcomes):
        raise EhrError(f"{failed} of {len(outcomes)} files could not be ingested. The others were.")


@click.command("document")
@click.argument("kind")
@click.option("--patient", required=True, metavar="ID", help="A patient's id or full name.")
def document(kind: str, patient: str) -> None:
    """Write a clinical document from a patient's record.

    KIND is soap, referral, reconciliation, or a template in the folder of the setting document_templates. The output is
    Markdown, and no model is called. Not a medical device.
    """
    from ehr_pipeline.assistant.assistant import Assistant
    from ehr_pipeline.workspace.settings import load_settings

    with Assistant(load_settings()) as assistant:
        keep_output_private(assistant.privacy)
        say(assistant.document(kind.lower(), assistant.chart(patient)))
