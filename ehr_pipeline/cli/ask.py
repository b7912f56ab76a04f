"""`ehr ask`: the assistant, for one question or as a conversation."""

import sys
import uuid
from collections.abc import Iterator

import click

from ehr_pipeline.cli import options
from ehr_pipeline.cli.printing import keep_output_private, note, say
from ehr_pipeline.cli.safety import show_verdict
from ehr_pipeline.workspace.errors import EhrError


@click.command("ask")
@click.argument("question", required=False)
@click.option("--patient", metavar="ID", help="A patient's id or full name.")
@click.option("--thread", metavar="NAME", help="Go on with this conversation. Default: a new one.")
@options.assistant_model
@click.option("--trace", is_flag=True, help="Show the workflow's steps.")
def command(
    question: str | None, patient: str | None, thread: str | None, assistant_model: str | None, trace: bool
) -> None:
    """Ask the clinical assistant. With no QUESTION it reads one from each line. Not a medical device."""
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
            for number, source in enumerate(answer.sources, 1):
                if source["kind"] == "tool":
                    say(f"[{number}] Looked up with {source['id']}")
                else:
                    text = " ".join(source["text"].replace("\n", "; ").split())
                    say(f"[{number}] {text[:240]} ({source['source']})")
            show_verdict(answer.verdict, answer.checked_for)
            say(f"{DISCLAIMER}\n")


def _lines() -> Iterator[str]:
    while True:
        if sys.stdin.isatty():
            click.echo("> ", nl=False, err=True)
        if not (line := sys.stdin.readline()):
            return
        if line.strip():
            yield line.strip()
