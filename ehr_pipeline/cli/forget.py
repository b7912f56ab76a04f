"""`ehr forget`: hide a model's cells."""

import click

from ehr_pipeline.cli.printing import note, say


@click.command("forget")
@click.option("--model", "models", multiple=True, required=True, metavar="ID", help="As in `ehr status`. May repeat.")
def command(models: tuple[str, ...]) -> None:
    """Take a model out of status, reports, exports and Dagster. Nothing that was paid for is deleted."""
    from ehr_pipeline.api.forgetting import forget
    from ehr_pipeline.study.outsiders import Outsiders
    from ehr_pipeline.workspace.settings import load_settings

    settings = load_settings()
    forget(settings, models)
    examinees = Outsiders.read(settings.workspace).examinees
    for model in dict.fromkeys(models):
        again = f"ehr exam --as {model}" if model in examinees else f"ehr run --model {model}"
        say(f"{model} is forgotten. Its cells and their cost are kept, and `{again}` brings them back.")
        if model in settings.models:
            note(f"Your settings still name {model}, so a plain `ehr run` brings it back too. Take it out of them.")
