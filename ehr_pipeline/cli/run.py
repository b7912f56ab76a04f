"""`ehr run`, and `ehr doctor`, which finds what would stop it."""

from dataclasses import replace
from typing import Any

import click

from ehr_pipeline.cli import options
from ehr_pipeline.cli.printing import LISTENER, say
from ehr_pipeline.workspace.errors import OutstandingError

PRESETS = {
    "published": {
        "models": ("anthropic/claude-haiku-4-5", "openrouter/qwen/qwen-2.5-72b-instruct", "ollama/llama3.1:8b"),
        "approaches": ("graph", "graph-cypher", "sql-t2s", "sql-fts", "llm-only"),
        "tiers": (200, 2000, 20000),
    }
}


@click.command("run")
@options.data
@options.tiers
@options.models
@options.approaches
@options.suites
@options.repeated("--questions", "questions", "FILE", "Ask only your own, from CSV or JSON Lines.", options.PATH)
@options.categories
@options.repeated("--question", "question_ids", "ID", "Ask only this question.")
@click.option("--twins", is_flag=True, default=None, help="Ask each clinic question's plain twins too.")
@click.option("--sample", type=int, metavar="N", help="Ask so many questions, stratified by category. Default: all.")
@options.sources
@options.split
@options.scenarios
@options.seed
@click.option("--repeats", type=int, metavar="N", help="Ask each question so many times. Default: 1.")
@click.option(
    "--until-decided/--in-full", default=None, help="Ask in rounds, and stop paying for a contestant once it is out."
)
@click.option("--margin", type=float, metavar="X", help="The accuracy to give up for a cheaper choice. Default: 0.03.")
@options.judges
@options.concurrency
@options.budget
@click.option("--preset", type=click.Choice(list(PRESETS)), help="The models, approaches and tiers of the paper.")
@options.repeated("--recompute", "recompute", "QUESTION_ID", "Answer it again, and keep the older attempt.")
@click.option("--dry-run", is_flag=True, help="List the cells and estimate their cost. No model is called.")
def run(preset: str | None, recompute: tuple[str, ...], dry_run: bool, **flags: Any) -> None:
    """Run what is missing or stale, and write the report.

    A cell is one answer of a model with an approach, and none is paid for twice. The default is the models of ehr.toml,
    or else the controls, with the usual approaches of each suite. --tier adds a tier that the workspace lacks.
    """
    from ehr_pipeline.workspace.settings import load_settings

    flags |= {name: value for name, value in PRESETS.get(preset or "", {}).items() if not flags[name]}
    tiers = list(flags.pop("tiers"))
    settings = load_settings(**flags)

    if dry_run:
        from ehr_pipeline.cli.dry_run import show

        show(settings, tiers, recompute)
        return

    from ehr_pipeline.api import running
    from ehr_pipeline.cli import summary

    results = running.run(settings, tiers, recompute, replace(LISTENER, finished=summary.show))
    if results.problems:
        raise click.exceptions.Exit(OutstandingError.exit_status)


@click.command("doctor")
@options.data
@options.models
@options.approaches
@options.suites
@options.judges
@options.budget
def doctor(**flags: Any) -> None:
    """Find what would stop a run with the same flags.

    It checks the data, models, judges, servers, disk and memory. Each model gets two short paid calls.
    """
    from ehr_pipeline import suites
    from ehr_pipeline.study.doctor.checks import examine
    from ehr_pipeline.workspace.settings import load_settings

    settings = load_settings(**flags)
    problems = []
    for finding in examine(settings, suites.available(settings)):
        say(f"{finding.state:<8} {finding.subject}: {finding.text}")
        if finding.state == "problem":
            problems.append(finding.subject)
    if problems:
        raise OutstandingError(f"A run would be stopped by: {', '.join(problems)}. Each has its remedy above.")
    say("\nNothing was found that would stop a run.")
