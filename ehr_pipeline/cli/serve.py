"""`ehr serve`: the choice, behind OpenAI's chat completions."""

import click

from ehr_pipeline.cli import options
from ehr_pipeline.cli.printing import note


@click.command("serve")
@click.option("--model", metavar="ID", help="A model or an agent. Default: that of the choice.")
@click.option("--approach", metavar="NAME", help="Default: that of the choice.")
@click.option("--tier", metavar="N|all", help="A built tier. Default: the largest.")
@click.option("--port", type=click.IntRange(1, 65535), default=8000, metavar="N", help="Default: 8000.")
@click.option("--host", default="127.0.0.1", metavar="ADDRESS", help="Default: 127.0.0.1.")
@options.budget
def command(
    model: str | None, approach: str | None, tier: str | None, port: int, host: str, budget: float | None
) -> None:
    """Answer new questions with the choice, just as it was measured, at /v1/chat/completions.

    A client gives the token as its API key: EHR_TOKEN, or else the one that is printed.
    """
    from ehr_pipeline.api.asking import Service
    from ehr_pipeline.web import completions
    from ehr_pipeline.web.server import Server
    from ehr_pipeline.workspace.settings import load_settings

    size = load_settings(tiers=tier).tiers[0] if tier else None
    with (
        Server(port, note, host) as server,
        Service.open(load_settings(budget=budget), model, approach, size) as service,
    ):
        note(f"Answering with {service.model} and {service.approach}")
        for warning in service.warnings:
            note(f"Warning: {warning}")
        server.serve_api(completions.app(service), "/v1", is_sensitive=True)  # whatever the data, it spends money
