"""What a run would cost, worked out with no call."""

import json
from dataclasses import dataclass
from statistics import fmean

from ehr_pipeline.approaches.controls import is_control
from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.models import gateway
from ehr_pipeline.models.reply import total_cost
from ehr_pipeline.models.window import count_tokens
from ehr_pipeline.runs import verdicts
from ehr_pipeline.runs.cells import Cell, Partition
from ehr_pipeline.runs.plan import Bench
from ehr_pipeline.scoring import judge

RESULT_TOKENS, REPLY_TOKENS = 800, 150
"""Assumed for a tool's result and for a model's turn, until the partition has finished cells to go by."""
_ENOUGH = 5


@dataclass(frozen=True)
class Estimate:
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0

    def __add__(self, other: "Estimate") -> "Estimate":
        cost = total_cost((self.cost, other.cost))
        return Estimate(self.input_tokens + other.input_tokens, self.output_tokens + other.output_tokens, cost)


def answering(bench: Bench, partition: Partition, cells: list[Cell]) -> Estimate:
    if is_control(partition.model) or not cells:
        return Estimate()
    attempts = bench.ledger.attempts(**partition._asdict())
    past = [
        tallies for each in attempts if each.status != "error" and (tallies := json.loads(each.tallies))["input_tokens"]
    ]
    if len(past) >= _ENOUGH:
        read, wrote = (len(cells) * fmean(each[name] for each in past) for name in ("input_tokens", "output_tokens"))
    else:
        approach = bench.arena_of(partition).approaches[partition.approach]
        sizes = [approach.size(Ask.of(cell.question)) for cell in cells]
        read = sum(s.turns * (s.prompt_tokens + (s.turns - 1) * (RESULT_TOKENS + REPLY_TOKENS) / 2) for s in sizes)
        wrote = sum(size.turns * REPLY_TOKENS for size in sizes)
    return _priced(bench, partition.model, read, wrote)


def judging(bench: Bench, partition: Partition, cells: list[Cell]) -> Estimate:
    """For these cells, which are yet to be answered, and for the answers that a judge has not seen."""
    waiting = verdicts.open_cases(bench, partition, bench.cells(partition))
    total = Estimate()
    for name in bench.scope(partition).judges:
        questions = [cell.question for cell in cells] + [case.question for case in waiting if case.judge == name]
        read = sum(
            count_tokens(judge.PROMPT + each.question + str(each.answer)) + 2 * REPLY_TOKENS for each in questions
        )
        total += _priced(bench, name, read, len(questions) * REPLY_TOKENS / 2) if questions else Estimate()
    return total


def _priced(bench: Bench, model: str, read: float, wrote: float) -> Estimate:
    return Estimate(round(read), round(wrote), gateway.likely_price(bench.identity(model), round(read), round(wrote)))
