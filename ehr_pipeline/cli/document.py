"""`ehr document`: a document from a patient's record."""

import click

from ehr_pipeline.cli.printing import keep_output_private, say


@click.command("document")
@click.argument("kind")
@click.option("--patient", required=True, metavar="ID", help="A patient's id or full name.")
def command(kind: str, patient: str) -> None:
    """Write a soap note, a referral or a reconciliation as Markdown, with no model. Not a medical device."""
    from ehr_pipeline.assistant.assistant import Assistant
    from ehr_pipeline.assistant.documents import write
    from ehr_pipeline.workspace.settings import load_settings

    with Assistant(load_settings()) as assistant:
        keep_output_private(assistant.privacy)
        say(write(kind.lower(), assistant.chart(patient), assistant.gate, assistant.settings.document_templates))
