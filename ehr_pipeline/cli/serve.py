"""`ehr serve`: the choice, behind OpenAI's chat completions."""

import click

from ehr_pipeline.cli import options
from ehr_pipeline.cli.printing import note


@click.command("serve")
@click.option("--model", metavar="ID", help="A model or an agent. Default: that of the choice.")
@click.option("--approach", metavar="NAME", help="Default: that of the choice.")
@click.option("--tier", type=options.tier_size, metavar="N|all", help="A built tier. Default: the largest.")
@options.port(8000)
@options.host
@options.budget
def command(
    model: str | None, approach: str | None, tier: int | str | None, port: int, host: str, budget: float | None
) -> None:
    """Answer new questions with the choice, as it was measured.

    It serves OpenAI's /v1/chat/completions. The API key is EHR_TOKEN, or else the token that is printed.
    """
    from ehr_pipeline.api.asking import Service
    from ehr_pipeline.web import completions
    from ehr_pipeline.web.server import Server
    from ehr_pipeline.workspace.settings import load_settings

    with (
        Server(port, note, host) as server,
        Service.open(load_settings(budget=budget), model, approach, tier) as service,
    ):
        note(f"Answering with {service.model} and {service.approach}")
        for warning in service.warnings:
            note(f"Warning: {warning}")
        server.serve_api(completions.app(service), "/v1", is_sensitive=True)  # whatever the data, it spends money
