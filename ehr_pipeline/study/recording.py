"""How a finished try at a cell becomes an entry of the ledger, whether it ran in our loop or in an exam."""

import json
import time
from dataclasses import dataclass

from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.ledger.attempts import Attempt
from ehr_pipeline.models.loop import Episode
from ehr_pipeline.scoring import tables
from ehr_pipeline.scoring.answers import final_answer
from ehr_pipeline.study.cells import Cell
from ehr_pipeline.study.standing import Standing
from ehr_pipeline.workspace.content import digest

TALLIES = (
    "turns",
    "tool_mode",
    "tool_calls",
    "repairs",
    "protocol_errors",
    "prompt_cut",
    "reminded",
    "temperature",
    "input_tokens",
    "output_tokens",
)


@dataclass(frozen=True)
class Ending:
    """How a try ended: answered, failed or error."""

    status: str
    detail: str | None = None
    reply: str | None = None
    answer: str | None = None


def ending_of(standing: Standing, ask: Ask, episode: Episode, reply: str) -> Ending:
    """What a contestant's last words come to. The suite may query its store, and may raise ContestantError."""
    if standing.task.finish:
        reply = standing.task.finish(ask, reply, episode.messages)
    answer = tables.find(reply) if ask.form == "table" else final_answer(reply)
    return Ending("answered", None, reply, answer) if answer else Ending("failed", "no ANSWER line", reply)


def record(standing: Standing, cell: Cell, episode: Episode, ending: Ending, revision: str = "") -> None:
    """Commit the attempt with its transcript. Of an outside contestant's turns and tokens nothing is known."""
    times = {"latency_ms": 1000 * episode.latency, "model_ms": 1000 * episode.seconds}
    tallies = {name: getattr(episode, name) for name in TALLIES} | times
    if standing.is_outside:
        tallies = {"tool_calls": episode.tool_calls, "protocol_errors": 0} | {n: ms or None for n, ms in times.items()}
    attempt = Attempt(
        id=0,
        key=cell.key,
        contestant=standing.model_hash,
        **cell.partition._asdict(),
        question_id=cell.question.id,
        repeat=cell.repeat,
        status=ending.status,
        answer=ending.answer,
        reply_digest=digest(ending.reply) if ending.reply else None,
        detail=ending.detail,
        revision=revision,
        version=episode.version,
        cost_usd=episode.cost,
        finished=time.time(),
        parts=json.dumps(cell.parts),
        tallies=json.dumps(tallies),
    )
    standing.ledger.add(attempt, {"messages": episode.messages, "evidence": episode.evidence, "reply": ending.reply})
