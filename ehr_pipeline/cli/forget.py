"""`ehr forget`: hide a model's cells, or drop a request."""

import click

from ehr_pipeline.cli.printing import note, say
from ehr_pipeline.workspace.errors import EhrError


@click.command("forget")
@click.option("--model", "models", multiple=True, metavar="ID", help="As in `ehr status`. May repeat.")
@click.option("--request", "requests", multiple=True, metavar="ID", help="As in `ehr status --requests`. May repeat.")
def command(models: tuple[str, ...], requests: tuple[str, ...]) -> None:
    """Take a model or a run's request out of the plan, reports and Dagster. Nothing that was paid for is deleted."""
    from ehr_pipeline.api.forgetting import forget
    from ehr_pipeline.study.outsiders import Outsiders
    from ehr_pipeline.workspace.settings import load_settings

    if not models and not requests:
        raise EhrError("Say what to forget, with --model ID or --request ID.")
    settings = load_settings()
    due = forget(settings, models, requests)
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
