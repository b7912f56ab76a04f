"""What a run would cost, worked out with no call."""

import json
from dataclasses import dataclass
from statistics import fmean

from ehr_pipeline.approaches.controls import is_control
from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.models import gateway
from ehr_pipeline.models.reply import total_cost
from ehr_pipeline.models.window import count_tokens
from ehr_pipeline.scoring import judge
from ehr_pipeline.study.cells import Cell
from ehr_pipeline.study.model_pool import ModelPool
from ehr_pipeline.study.standing import Standing

RESULT_TOKENS, REPLY_TOKENS = 800, 150
"""The assumed sizes of a tool's result and a model's turn, until the partition has finished cells to go by."""
_ENOUGH_ATTEMPTS = 5


@dataclass(frozen=True)
class Estimate:
    """The tokens of some work, and its cost in US dollars, which is None if a price is unknown."""

    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0

    def __add__(self, other: "Estimate") -> "Estimate":
        cost = total_cost((self.cost, other.cost))
        return Estimate(self.input_tokens + other.input_tokens, self.output_tokens + other.output_tokens, cost)


def answering(models: ModelPool, standing: Standing, cells: list[Cell]) -> Estimate:
    """What answering these cells would take, by the partition's earlier attempts or else by the prompts' sizes."""
    if is_control(standing.partition.model) or not cells:
        return Estimate()
    attempts = standing.ledger.attempts(**standing.partition._asdict())
    if standing.is_outside:
        costs = [each.cost_usd for each in attempts if each.cost_usd is not None]
        return Estimate(cost=len(cells) * fmean(costs) if costs else None)
    tallies = [json.loads(each.tallies) for each in attempts if each.status != "error"]
    past = [each for each in tallies if each["input_tokens"]]
    if len(past) >= _ENOUGH_ATTEMPTS:
        read, wrote = (len(cells) * fmean(each[name] for each in past) for name in ("input_tokens", "output_tokens"))
    else:
        sizes = [standing.approach.size(Ask.of(cell.question)) for cell in cells]
        # Each turn reads the prompt again, with all the replies and results before it.
        read = sum(s.turns * (s.prompt_tokens + (s.turns - 1) * (RESULT_TOKENS + REPLY_TOKENS) / 2) for s in sizes)
        wrote = sum(size.turns * REPLY_TOKENS for size in sizes)
    return _priced(models, standing.partition.model, read, wrote)


def judging(models: ModelPool, standing: Standing, cells: list[Cell]) -> Estimate:
    """What judging would take: for these cells once they are answered, and for the answers that no judge has seen."""
    waiting = standing.open_cases
    total = Estimate()
    for name in standing.scope.judges:
        questions = [cell.question for cell in cells] + [case.question for case in waiting if case.judge == name]
        read = sum(
            count_tokens(judge.PROMPT + each.question + str(each.answer)) + 2 * REPLY_TOKENS for each in questions
        )
        total += _priced(models, name, read, len(questions) * REPLY_TOKENS / 2) if questions else Estimate()
    return total


def _priced(models: ModelPool, model: str, read: float, wrote: float) -> Estimate:
    return Estimate(round(read), round(wrote), gateway.likely_price(models.identity(model), round(read), round(wrote)))
