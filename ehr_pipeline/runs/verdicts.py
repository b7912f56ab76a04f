"""Which answers the judges have yet to see, and what a jury's verdicts come to."""

from statistics import median
from typing import Any

from ehr_pipeline.runs.cells import Cell, Partition
from ehr_pipeline.runs.plan import Bench
from ehr_pipeline.scoring.judge import Case, verdict_key


def cases(bench: Bench, partition: Partition, cells: list[Cell]) -> list[Case]:
    """One for each judge and answered cell. A failed cell has no answer to judge."""
    rubric = bench.suite(partition.approach).rubric
    judges = {name: bench.model_parts(name) for name in bench.scope(partition).judges}
    return [
        Case(
            verdict_key(parts, rubric, cell.question, cell.attempt.reply_digest),
            name,
            rubric,
            cell.question,
            cell.attempt.id,
        )
        for name, parts in judges.items()
        for cell in cells
        if cell.attempt and cell.attempt.status == "answered"
    ]


def open_cases(bench: Bench, partition: Partition, cells: list[Cell]) -> list[Case]:
    by_key = {case.key: case for case in cases(bench, partition, cells)}
    judged = bench.ledger.verdicts(by_key)
    return [case for key, case in by_key.items() if key not in judged]


def jury(verdicts: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Result columns from each judge's verdict: the median grade, and the flags that most of them raise."""
    scored = [verdict for verdict in verdicts.values() if verdict["status"] == "scored"]
    reasons = (f"{name}: " * (len(verdicts) > 1) + verdict["reason"] for name, verdict in verdicts.items())
    columns: dict[str, Any] = {"judge_status": "scored" if scored else "unscored", "judge_reason": " | ".join(reasons)}
    for name in ("score", "faithfulness", "relevancy"):
        if given := [verdict[name] for verdict in scored if verdict.get(name) is not None]:
            columns["judge" if name == "score" else name] = median(given)
    for flag in ("over_answered", "gt_suspect"):
        if scored:
            columns[flag] = 2 * sum(verdict.get(flag, False) for verdict in scored) > len(scored)
    return columns
