"""`ehr run`, and `ehr doctor`, which finds what would stop it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from ehr_pipeline.cli import options
from ehr_pipeline.cli.printing import LISTENER, say
from ehr_pipeline.workspace.errors import OutstandingError

PRESETS = {
    "published": {
        "models": ("anthropic/claude-haiku-4-5", "openrouter/qwen/qwen-2.5-72b-instruct", "ollama/llama3.1:8b"),
        "approaches": ("graph", "graph-cypher", "sql-t2s", "sql-fts", "llm-only"),
        "tiers": ("200", "2000", "20000"),
    }
}


@click.command("run")
@options.data
@options.tiers
@options.models
@options.approaches
@options.suites
@click.option(
    "--questions",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Ask only your own questions in this CSV or JSON Lines file. May repeat.",
)
@click.option("--category", "categories", multiple=True, metavar="NAME", help="Ask only this category. May repeat.")
@click.option("--question", "question_ids", multiple=True, metavar="ID", help="Ask only this question. May repeat.")
@click.option("--twins", is_flag=True, default=None, help="Ask each clinic question's plain twins too.")
@click.option("--sample", type=int, metavar="N", help="So many questions, stratified by category.")
@options.sources
@options.split
@options.scenarios
@options.seed
@click.option("--repeats", type=int, metavar="N", help="Ask each question so many times.")
@click.option(
    "--until-decided/--in-full", default=None, help="Ask in rounds, and stop paying for a contestant once it is out."
)
@click.option("--margin", type=float, metavar="X", help="How much accuracy a cheaper one may give up. Default: 0.03.")
@options.judges
@click.option("--concurrency", type=int, metavar="N", help="Cells in flight. Default: 8.")
@options.budget
@click.option("--preset", type=click.Choice(list(PRESETS)), help="The models, approaches and tiers of the paper.")
@click.option("--recompute", multiple=True, metavar="QUESTION_ID", help="Answer it again, and keep the older attempt.")
@click.option("--dry-run", is_flag=True, help="List the cells and estimate their cost, with no call.")
def run(preset: str | None, recompute: tuple[str, ...], dry_run: bool, **flags: Any) -> None:
    """Run everything that is missing or stale, through to the report."""
    from ehr_pipeline.workspace.settings import load_settings

    flags |= {name: value for name, value in PRESETS.get(preset or "", {}).items() if not flags[name]}
    given_tiers = flags.pop("tiers")
    tiers = load_settings(tiers=given_tiers).tiers if given_tiers else []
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
@options.models
def doctor(models: tuple[str, ...]) -> None:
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
