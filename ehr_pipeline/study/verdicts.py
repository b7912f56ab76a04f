"""What a jury's verdicts come to."""

from statistics import median
from typing import Any


def jury(verdicts: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Result columns from each judge's verdict: the median grade, and the flags that most of them raise."""
    scored = [verdict for verdict in verdicts.values() if verdict["status"] == "scored"]
    is_a_jury = len(verdicts) > 1
    reasons = (f"{name}: {each['reason']}" if is_a_jury else each["reason"] for name, each in verdicts.items())
    columns: dict[str, Any] = {"judge_status": "scored" if scored else "unscored", "judge_reason": " | ".join(reasons)}
    for name in ("score", "faithfulness", "relevancy"):
        if given := [verdict[name] for verdict in scored if verdict.get(name) is not None]:
            columns["judge" if name == "score" else name] = median(given)
    for flag in ("over_answered", "gt_suspect"):
        if scored:
            columns[flag] = 2 * sum(verdict.get(flag, False) for verdict in scored) > len(scored)
    return columns
