"""`ehr judge-check`: a judge's verdicts on answers whose score is known, by construction or from people's marks."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ehr_pipeline.cli import options
from ehr_pipeline.cli.printing import progress, say, table
from ehr_pipeline.workspace.errors import EhrError, OutstandingError

if TYPE_CHECKING:
    from ehr_pipeline.scoring.judge_check import Probe
    from ehr_pipeline.study.plan import Plan

_EACH = 10


@click.command("judge-check")
@options.judges
@options.repeated(
    "--labels", "labels", "FILE", "Replies that people have marked.", click.Path(exists=True, path_type=Path)
)
@click.option(
    "--each",
    type=click.IntRange(1),
    metavar="N",
    help=f"How many answers of each kind to judge. Default: {_EACH}, and all with --labels.",
)
@options.budget
def command(judges: tuple[str, ...], labels: tuple[Path, ...], each: int | None, budget: float | None) -> None:
    """Measure a judge on answers whose score is known.

    They are constructed from the ehr suite's questions, or come from --labels: a file with the columns question, gold,
    reply and label, or a folder of such files.
    """
    from ehr_pipeline import suites
    from ehr_pipeline.api.reading import open_plan
    from ehr_pipeline.builds.privacy import Privacy
    from ehr_pipeline.scoring import judge_check
    from ehr_pipeline.study.plan import Plan
    from ehr_pipeline.study.runner import Runner
    from ehr_pipeline.workspace.settings import load_settings

    settings = load_settings(judges=judges, budget=budget)
    if not settings.judges:
        raise EhrError("There is no judge to check. Name one with --judge ID.")
    if labels:
        settings = Privacy.of_own_files(settings).declaring_settings
    marked = judge_check.some_of_each([probe for path in labels for probe in judge_check.read_marked(path)], each)
    agreements = {}
    plan = Plan(settings, suites.available(settings)) if marked else open_plan(settings)
    with plan, Runner(settings, plan.ledger, plan.models) as runner:
        probes = marked or _constructed(plan, each or _EACH)
        for name in settings.judges:
            plan.models.observe(name)
            cases = [probe.case(name, plan.models.parts(name)) for probe in probes]
            with progress(runner.progress):
                runner.judge(list({case.key: case for case in cases}.values()))
            known = plan.ledger.verdicts(case.key for case in cases)
            agreements[name] = judge_check.Agreement.of(probes, [known.get(case.key) for case in cases])
    rows = [(name, *row) for name, agreement in agreements.items() for row in agreement.rows()]
    table(("judge", "answer", "should get", "judged", "right", "unscored", "accuracy"), rows)
    if marked:
        for name, agreement in agreements.items():
            say(f"\n{name} {agreement.summary()}")
    for sentence in (*plan.models.stopped.values(), *runner.progress.errors):
        say(sentence)
    if unseen := sum(len(probes) - len(agreement.given) for agreement in agreements.values()):
        raise OutstandingError(f"{unseen} answers were not judged. The same command does the rest.")


def _constructed(plan: "Plan", each: int) -> list["Probe"]:
    from ehr_pipeline.builds.manifest import pick_tier
    from ehr_pipeline.scoring import judge_check

    task = plan.tasks.get(plan.lineup.every_suite["ehr"], pick_tier(plan.manifest.tiers("ehr")).size)
    return judge_check.probes(task.bank.questions, each, plan.manifest.seed)
