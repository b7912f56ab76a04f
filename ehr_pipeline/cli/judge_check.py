"""`ehr judge-check`: a judge's verdicts on answers whose score is known."""

import click

from ehr_pipeline.cli import options
from ehr_pipeline.cli.printing import progress, say, table
from ehr_pipeline.errors import EhrError, OutstandingError


@click.command("judge-check")
@options.judges
@click.option("--each", type=click.IntRange(1), default=10, metavar="N", help="Answers of each kind. Default: 10.")
@options.budget
def command(judges: tuple[str, ...], each: int, budget: float | None) -> None:
    """Measure a judge on answers whose right score is known by construction."""
    from ehr_pipeline.api.reading import open_plan
    from ehr_pipeline.builds.manifest import pick_tier
    from ehr_pipeline.runs.runner import Runner
    from ehr_pipeline.scoring import judge_check
    from ehr_pipeline.settings import load_settings

    settings = load_settings(judges=judges, budget=budget)
    if not settings.judges:
        raise EhrError("There is no judge to check. Name one with --judge ID.")
    rows, unseen = [], 0
    with open_plan(settings) as plan, Runner(settings, plan.ledger, plan.models) as runner:
        task = plan.tasks.get(plan.choice.every_suite["ehr"], pick_tier(plan.manifest.tiers("ehr")).size)
        probes = judge_check.probes(task.bank.questions, each, plan.manifest.seed)
        for name in settings.judges:
            plan.models.look_at(name)
            cases = [probe.case(name, plan.models.parts(name)) for probe in probes]
            with progress(runner.progress):
                runner.judge(cases)
            known = plan.ledger.verdicts(case.key for case in cases)
            given = [
                (probe, known[case.key].get("score"))
                for probe, case in zip(probes, cases, strict=True)
                if case.key in known
            ]
            unseen += len(probes) - len(given)
            for kind in (*judge_check.KINDS, "all"):
                own = [(probe.expected, score) for probe, score in given if kind in (probe.kind, "all")]
                right, unscored = sum(want == got for want, got in own), sum(got is None for _, got in own)
                expected = None if kind == "all" else judge_check.KINDS[kind][1]
                rows.append((name, kind, expected, len(own), right, unscored, right / len(own) if own else None))
    table(("judge", "answer", "should get", "judged", "right", "unscored", "accuracy"), rows)
    for sentence in (*plan.models.stopped.values(), *runner.progress.errors):
        say(sentence)
    if unseen:
        raise OutstandingError(f"{unseen} answers were not judged. The same command does the rest.")
