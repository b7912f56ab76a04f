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
    from ehr_pipeline.runs.plan import Bench
    from ehr_pipeline.runs.runner import Runner
    from ehr_pipeline.scoring import judge_check
    from ehr_pipeline.settings import load_settings
    from ehr_pipeline.suites import SUITES

    settings = load_settings(judges=judges, budget=budget)
    if not settings.judges:
        raise EhrError("There is no judge to check. Name one with --judge ID.")
    rows, unseen = [], 0
    with Bench(settings) as bench, Runner(bench) as runner:
        probes = judge_check.probes(bench.arena(SUITES["ehr"], bench.builds.size()).questions, each, bench.builds.seed)
        for name in settings.judges:
            runner.roster.look_at(name)
            cases = [probe.case(name, bench.model_parts(name)) for probe in probes]
            with progress(lambda: (runner.progress.finished, runner.progress.planned, runner.progress.cost)):
                runner.judge_cases(name, cases).result()
            known = bench.ledger.verdicts(case.key for case in cases)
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
    for sentence in (*runner.roster.stopped.values(), *runner.progress.errors):
        say(sentence)
    if unseen:
        raise OutstandingError(f"{unseen} answers were not judged. The same command does the rest.")
