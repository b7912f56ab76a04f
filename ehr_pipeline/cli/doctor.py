"""`ehr doctor`: find out what would stop a run."""

import click

from ehr_pipeline.cli import options
from ehr_pipeline.cli.printing import say
from ehr_pipeline.workspace.errors import OutstandingError


@click.command("doctor")
@options.models
def command(models: tuple[str, ...]) -> None:
    """Check the models, judges, servers, disk and memory before a run. Each model gets two short paid calls."""
    from ehr_pipeline import suites
    from ehr_pipeline.study.doctor.checks import examine
    from ehr_pipeline.workspace.settings import load_settings

    settings = load_settings(models=models)
    problems = []
    for finding in examine(settings, suites.available(settings)):
        say(f"{finding.state:<8} {finding.subject}: {finding.text}")
        if finding.state == "problem":
            problems.append(finding.subject)
    if problems:
        raise OutstandingError(f"A run would be stopped by: {', '.join(problems)}. Each has its remedy above.")
    say("\nNothing was found that would stop a run.")
