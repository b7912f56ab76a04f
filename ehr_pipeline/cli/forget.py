"""`ehr forget`: hide a model's cells."""

import click

from ehr_pipeline.cli.printing import note, say


@click.command("forget")
@click.option("--model", "models", multiple=True, required=True, metavar="ID", help="As in `ehr status`. May repeat.")
def command(models: tuple[str, ...]) -> None:
    """Take a model out of status, reports, exports and Dagster. Nothing that was paid for is deleted."""
    from ehr_pipeline.api.forgetting import forget
    from ehr_pipeline.settings import load_settings

    settings = load_settings()
    forget(settings, models)
    for model in dict.fromkeys(models):
        say(f"{model} is forgotten. Its cells and their cost are kept, and `ehr run --model {model}` brings them back.")
        if model in settings.models:
            note(f"Your settings still name {model}, so a plain `ehr run` brings it back too. Take it out of them.")
