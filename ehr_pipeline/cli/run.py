"""`ehr run`: everything that is missing or stale, through to the report."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from ehr_pipeline.cli import options
from ehr_pipeline.cli.printing import note, progress, say
from ehr_pipeline.errors import EhrError, OutstandingError

if TYPE_CHECKING:
    from ehr_pipeline.orchestration.harness import Harness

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
@click.option(
    "--suite", "suites", multiple=True, metavar="NAME", help="ehr, biomed or safety. May repeat. Default: ehr."
)
@click.option("--sample", type=int, metavar="N", help="So many questions, stratified by category.")
@options.sources
@options.scenarios
@options.seed
@click.option("--repeats", type=int, metavar="N", help="Ask each question so many times.")
@options.judges
@click.option("--concurrency", type=int, metavar="N", help="Cells in flight. Default: 8.")
@options.budget
@click.option("--preset", type=click.Choice(list(PRESETS)), help="The models, approaches and tiers of the paper.")
@click.option("--recompute", multiple=True, metavar="QUESTION_ID", help="Answer it again, and keep the older attempt.")
@click.option("--dry-run", is_flag=True, help="List the cells and estimate their cost, with no call.")
def command(preset: str | None, recompute: tuple[str, ...], dry_run: bool, **flags: Any) -> None:
    """Run everything that is missing or stale, through to the report."""
    from ehr_pipeline.settings import load_settings

    flags |= {name: value for name, value in PRESETS.get(preset or "", {}).items() if not flags[name]}
    tiers = load_settings(tiers=flags.pop("tiers")).tiers if flags["tiers"] else flags.pop("tiers")
    settings = load_settings(**flags)

    from ehr_pipeline.cli import dry_run as dry
    from ehr_pipeline.cli.build import build, build_suite
    from ehr_pipeline.orchestration.harness import Harness
    from ehr_pipeline.orchestration.instance import open_instance
    from ehr_pipeline.orchestration.launching import Launcher
    from ehr_pipeline.runs.plan import Choice

    if not (choice := Choice.of(settings)).pairs():
        raise EhrError("That control cannot take part in these approaches. Choose others, or a model.")
    tiers, beyond = dry.within_the_data(settings, tiers) if dry_run else (tiers, [])
    with Harness(settings, tiers, by_command=True) as harness, open_instance(settings) as instance:
        launcher = Launcher(instance, harness)
        build(harness, launcher)
        for suite in (name for name in choice.suites if name != "ehr"):
            build_suite(harness, launcher, suite)
        if dry_run:
            dry.show(harness.bench, recompute, beyond)
        else:
            _evaluate(harness, instance, recompute)


def _evaluate(harness: "Harness", instance: Any, recompute: tuple[str, ...]) -> None:
    from ehr_pipeline.cli import summary
    from ehr_pipeline.orchestration.launching import Launcher, has_work, is_recorded
    from ehr_pipeline.orchestration.partitions import offer
    from ehr_pipeline.report import current, manifest
    from ehr_pipeline.runs import tabulation, verdicts

    bench, runner, launcher = harness.bench, harness.runner, Launcher(instance, harness)
    runner.roster.look(bench.chosen)
    cells = {partition: bench.cells(partition) for partition in bench.chosen}
    again = {partition: sorted({cell.question.id for cell in own} & set(recompute)) for partition, own in cells.items()}
    if unknown := set(recompute).difference(*again.values()):
        raise EhrError(f"This run has no question {min(unknown)}. `ehr questions` lists the ids.")
    for warning in manifest.kinship(bench):
        note(warning)
    for partition in cells:
        bench.remember(partition)
    offer(instance, bench.partitions)
    due = [
        p for p, own in cells.items() if again[p] or has_work(bench, p, own) or not is_recorded(instance, bench, p, own)
    ]
    with progress(lambda: (runner.progress.finished, runner.progress.planned, runner.progress.cost)):
        runner.start({partition: again[partition] for partition in due})
        for partition in due:
            with suppress(OutstandingError):  # told once, below
                launcher.partition(partition, again[partition])
    results = tabulation.results(bench)
    if not current.is_current(bench, results):
        launcher.report()
    summary.scores(results, harness)
    if "safety" in bench.choice.suites:
        launcher.safety_summary()
        summary.safety(results, harness)
    say(f"\nReport: {current.page(bench)}")
    for sentence in runner.roster.stopped.values():
        note(sentence)
    for cause, count in runner.progress.errors.most_common(3):
        note(f"{count:,} ended in error: {cause}")
    cells = {partition: bench.cells(partition) for partition in due}
    left = sum(cell.state != "done" for own in cells.values() for cell in own)
    unjudged = sum(len(verdicts.open_cases(bench, partition, own)) for partition, own in cells.items())
    if left or unjudged:
        raise OutstandingError(
            f"{left:,} cells and {unjudged:,} verdicts are outstanding. The same command does the rest."
        )
    if failed := [name for name, passed in harness.safety_checks.items() if passed is False]:
        raise OutstandingError(f"The safety suite fails its check of {' and '.join(failed)}. The report has the cells.")
    if runner.progress.errors and recompute:
        raise OutstandingError("Not every cell could be recomputed. Those keep their older attempt.")
