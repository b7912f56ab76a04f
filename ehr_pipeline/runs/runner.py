"""Runs cells and verdicts concurrently, on an event loop of its own, and commits each as it finishes.

Work on several partitions can be started at once and awaited one by one, so no border between them leaves a gap.
"""

import asyncio
import gc
import json
import sys
import threading
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import Future
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

from ehr_pipeline.approaches.approach import Answerer, Approach
from ehr_pipeline.approaches.controls import COMPLY, REFERENCE, Comply, Control, is_control
from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.content import digest
from ehr_pipeline.errors import EhrError
from ehr_pipeline.ledger.attempts import Attempt
from ehr_pipeline.ledger.claims import Claims
from ehr_pipeline.models.faults import ContestantError, ProviderError, StoppedError, redact
from ehr_pipeline.models.loop import Episode
from ehr_pipeline.models.reply import Contestant
from ehr_pipeline.runs.cells import Cell, Partition
from ehr_pipeline.runs.model_pool import Roster
from ehr_pipeline.runs.plan import Bench
from ehr_pipeline.runs.verdicts import open_cases
from ehr_pipeline.scoring import judge
from ehr_pipeline.scoring.answers import final_answer
from ehr_pipeline.scoring.judge import Case

T = TypeVar("T")

TALLIES = (
    "turns",
    "tool_mode",
    "tool_calls",
    "repairs",
    "protocol_errors",
    "prompt_cut",
    "input_tokens",
    "output_tokens",
)
_CLAIM_POLL_SECONDS = 0.5


@dataclass
class Progress:
    planned: int = 0
    finished: int = 0
    cost: float = 0.0
    errors: Counter[str] = field(default_factory=Counter)


class Runner:
    def __init__(self, bench: Bench) -> None:
        self.bench, self.progress, self.roster = bench, Progress(), Roster(bench)
        self._claims = Claims(bench.ledger, bench.settings.claim_seconds)
        self._slots = asyncio.Semaphore(bench.settings.concurrency)
        self._answerers: dict[tuple[str, int], asyncio.Future[Answerer]] = {}
        self._holders: list[asyncio.Task[None]] = []
        self._started: dict[Partition, Future[None]] = {}
        # The loop gives up the interpreter at every socket and query, and by default waits 5 ms to get it back.
        sys.setswitchinterval(0.0002)
        gc.set_threshold(50_000)  # at the default of 700, full collections stall every cell in flight
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.submit(self._cancel()).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._claims.close()

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def answer(self, partition: Partition, recompute: Iterable[str] = ()) -> Future[None]:
        """Start on the partition's cells that are not done, and on those of the questions in `recompute`. Only once."""
        if partition not in self._started:
            again = set(recompute)
            cells = [cell for cell in self.bench.cells(partition) if cell.state != "done" or cell.question.id in again]
            self._started[partition] = self._start(partition.model, cells, self._answer)
        return self._started[partition]

    def start(self, recompute: dict[Partition, list[str]]) -> None:
        """Start on all of these partitions, in this order."""
        for partition, questions in recompute.items():
            self.answer(partition, questions)

    def judge(self, partition: Partition) -> list[Future[None]]:
        cases = open_cases(self.bench, partition, self.bench.cells(partition))
        judges = self.bench.scope(partition).judges
        return [self.judge_cases(name, [case for case in cases if case.judge == name]) for name in judges]

    def judge_cases(self, judge: str, cases: list[Case]) -> Future[None]:
        return self._start(judge, cases, self._judge)

    def _start(self, model: str, items: list[T], work: Callable[[T], Awaitable[bool]]) -> Future[None]:
        """`work` gives False where another process holds the claim, and is then tried again."""
        self.progress.planned += len(items)
        if items:
            self.roster.prepare(model)

        async def one(item: T) -> None:
            while True:
                async with self._slot(model):
                    if model in self.roster.stopped or await work(item):
                        break
                await asyncio.sleep(_CLAIM_POLL_SECONDS)
            self.progress.finished += 1

        async def every() -> None:
            try:
                async with asyncio.TaskGroup() as group:
                    for item in items:
                        group.create_task(one(item))
            except ExceptionGroup as errors:
                raise errors.exceptions[0] from None

        return self.submit(every())

    @asynccontextmanager
    async def _slot(self, model: str) -> AsyncIterator[None]:
        async with self.roster.provider_slot(model), self._slots:
            yield

    async def _answer(self, cell: Cell) -> bool:
        answerer, ledger = await self._answerer(cell.partition), self.bench.ledger
        if not self._claims.take(cell.key):
            return False
        if ledger.last_finished(cell.key) > (cell.attempt.id if cell.attempt and cell.state == "done" else 0):
            self._claims.release(cell.key)
            return True
        episode, reply, status, detail = Episode(), None, "error", None
        try:
            reply = await answerer(self._contestant(cell), Ask.of(cell.question), episode)
            status, detail = ("answered", None) if final_answer(reply) else ("failed", "no ANSWER line")
        except ContestantError as error:
            status, detail = "failed", str(error)
        except StoppedError as stop:
            self.roster.stopped.setdefault(cell.partition.model, str(stop))
            if not episode.turns:
                self._claims.release(cell.key)
                return True
            detail = str(stop)
        except Exception as error:  # the provider's doing or ours: what was paid for is kept, and it is tried again
            detail = redact(str(error) if isinstance(error, ProviderError | EhrError) else repr(error))
            self.progress.errors[detail] += 1
        transcript = {"messages": episode.messages, "evidence": episode.evidence, "reply": reply}
        ledger.add(self._attempt(cell, episode, status, reply, detail), transcript)
        self.progress.cost += episode.cost or 0.0
        return True

    def _attempt(self, cell: Cell, episode: Episode, status: str, reply: str | None, detail: str | None) -> Attempt:
        contestant, revision = self.roster.describe(cell.partition.model)
        tallies = {name: getattr(episode, name) for name in TALLIES} | {"latency_ms": 1000 * episode.latency}
        return Attempt(
            id=0,
            key=cell.key,
            contestant=contestant,
            **cell.partition._asdict(),
            question_id=cell.question.id,
            repeat=cell.repeat,
            status=status,
            answer=final_answer(reply) if reply else None,
            reply_digest=digest(reply) if reply else None,
            detail=detail,
            revision=revision,
            version=episode.version,
            cost_usd=episode.cost,
            finished=time.time(),
            parts=json.dumps(cell.parts),
            tallies=json.dumps(tallies),
        )

    def _contestant(self, cell: Cell) -> Contestant:
        _, model, approach = cell.partition
        if not is_control(model):
            return self.roster.models[model]
        if model == COMPLY:
            return Comply()
        return Control(
            self.bench.arena_of(cell.partition).solve(cell.question, approach) if model == REFERENCE else None
        )

    async def _judge(self, case: Case) -> bool:
        ledger = self.bench.ledger
        if not self._claims.take(case.key):
            return False
        try:
            if not ledger.verdicts([case.key]):
                reply = case.reply or next(ledger.transcripts([case.attempt]))[1]["reply"]
                model, seconds = self.roster.models[case.judge], self.bench.settings.time_limit
                verdict = await judge.judge(model, case.rubric, case.question, reply, seconds)
                ledger.add_verdict(case.key, case.judge, verdict)
                self.progress.cost += verdict["cost_usd"] or 0.0
        except StoppedError as stop:
            self.roster.stopped.setdefault(case.judge, str(stop))
        except ProviderError as error:
            self.progress.errors[f"{case.judge}: {error}"] += 1
        self._claims.release(case.key)
        return True

    async def _answerer(self, partition: Partition) -> Answerer:
        name = (partition.approach, partition.tier)
        if name not in self._answerers:
            self._answerers[name] = self._loop.create_future()
            approach = self.bench.arena_of(partition).approaches[partition.approach]
            self._holders.append(self._loop.create_task(_hold(approach, self._answerers[name])))
        return await asyncio.shield(self._answerers[name])

    async def _cancel(self) -> None:
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        if others:
            await asyncio.wait(others, timeout=10)


async def _hold(approach: Approach, opened: asyncio.Future[Answerer]) -> None:
    """An MCP session must be closed by the task that opened it, so one task keeps it for all cells."""
    try:
        async with approach.open() as answerer:
            opened.set_result(answerer)
            await asyncio.Event().wait()
    except Exception as error:
        if not opened.done():
            opened.set_exception(error)
