"""Runs cells and verdicts concurrently, on an event loop of its own, and commits each as it finishes.

Several threads can each wait for a partition. Their cells share the slots, so no border between them leaves a gap.
"""

import asyncio
import threading
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

from ehr_pipeline.approaches.approach import Answerer, Approach
from ehr_pipeline.approaches.controls import COMPLY, REFERENCE, Comply, Control
from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.ledger.attempts import Ledger
from ehr_pipeline.ledger.claims import Claims
from ehr_pipeline.models.faults import ContestantError, ProviderError, StoppedError, redact
from ehr_pipeline.models.loop import Episode
from ehr_pipeline.models.reply import Responder
from ehr_pipeline.scoring import judge
from ehr_pipeline.scoring.judge import Case
from ehr_pipeline.study import recording
from ehr_pipeline.study.cells import Cell
from ehr_pipeline.study.model_pool import ModelPool
from ehr_pipeline.study.recording import Ending
from ehr_pipeline.study.standing import Standing
from ehr_pipeline.workspace.errors import ApproachStoppedError, EhrError
from ehr_pipeline.workspace.settings import Settings

T = TypeVar("T")
Item = TypeVar("Item", Cell, Case)

_CLAIM_POLL_SECONDS = 0.5
_NOTHING_TO_JUDGE = "its transcript is damaged in the ledger, so it must be answered again before it can be judged"


@dataclass
class Progress:
    """The keys of the cells and verdicts that a run has planned, and of those that it has dealt with."""

    planned: set[str] = field(default_factory=set)
    finished: set[str] = field(default_factory=set)
    cost: float = 0.0
    errors: Counter[str] = field(default_factory=Counter)


class Runner:
    """Answers cells and gets verdicts for one run, within its `concurrency` and each provider's."""

    def __init__(self, settings: Settings, ledger: Ledger, models: ModelPool) -> None:
        self.progress = Progress()
        self.stopped_approaches: dict[str, ApproachStoppedError] = {}
        """For each approach whose server has been given up, the error that says why."""
        self._settings, self._ledger, self._models = settings, ledger, models
        self._claims = Claims(ledger, settings.claim_seconds)
        self._slots = asyncio.Semaphore(settings.concurrency)
        self._turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        """By provider. Its partitions begin their cells one after the other, so that they do not all end at once."""
        self._answerers: dict[tuple[str, int], asyncio.Future[Answerer]] = {}
        self._holders: list[asyncio.Task[None]] = []
        self._tried: set[str] = set()
        """The keys of the cells that have had their attempt. One run gives each cell one, however it ends."""
        self._is_interrupted = False
        self._loop = asyncio.new_event_loop()
        self._workers = ThreadPoolExecutor()  # LiteLLM's cache of clients keeps the loop, and would keep its threads
        self._loop.set_default_executor(self._workers)
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.interrupt()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._workers.shutdown(wait=False)
        self._claims.close()

    def interrupt(self) -> None:
        """Cancel all work. Whoever waits for any, or starts more, gets a CancelledError."""
        self._is_interrupted = True
        asyncio.run_coroutine_threadsafe(self._cancel(), self._loop).result()

    def wait_for(self, work: Coroutine[Any, Any, T], seconds: float | None = None) -> T:
        """Run a coroutine on the runner's loop. If the wait is interrupted, so is the coroutine."""
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            if self._is_interrupted:
                future.cancel()
            return future.result(seconds)
        finally:
            future.cancel()

    def untried(self, standing: Standing, recompute: Collection[str] = ()) -> list[Cell]:
        """The cells that are not done, and those of the questions in `recompute`, that this run has yet to try."""
        wanted = [cell for cell in standing.cells if cell.state != "done" or cell.question.id in recompute]
        return [cell for cell in wanted if cell.key not in self._tried]

    def answer(self, standings: Sequence[Standing], recompute: Collection[str] = ()) -> bool:
        """Answer the untried cells of some partitions of one model. Returns whether any got an attempt."""
        model, by_partition = standings[0].partition.model, {each.partition: each for each in standings}
        cells = [cell for each in standings for cell in self.untried(each, recompute)]
        if cells and model in self._models.examinees:
            stop = StoppedError(f"{model} sits exams, so only `ehr exam --as {model}` can answer its cells.")
            self._models.stopped[model] = stop
        revision = self._models.revision(model)
        self._run(model, cells, lambda cell: self._answer(by_partition[cell.partition], revision, cell))
        return any(cell.key in self._tried for cell in cells)

    def judge(self, cases: list[Case]) -> None:
        """Get a verdict on each of these cases."""
        for name in dict.fromkeys(case.judge for case in cases):
            self._run(name, [case for case in cases if case.judge == name], self._judge)

    async def ask(self, standing: Standing, responder: Responder, ask: Ask, episode: Episode) -> str:
        """Return the reply to a question, which is put as that of a cell is, in the same slots. Nothing is stored."""
        model = standing.partition.model
        async with self._slot(model), self._models.metered(model, episode):
            return await (await self._answerer(standing))(responder, ask, episode)

    def _run(self, model: str, items: list[Item], work: Callable[[Item], Awaitable[bool]]) -> None:
        """`work` gives False where another process holds the claim, and is then tried again."""
        self.progress.planned.update(item.key for item in items)
        if not items:
            return
        provider = self._models.provider(model)
        if self._models.is_model(model):
            self._models.model(model)

        async def one(item: Item) -> None:
            while True:
                async with self._slot(model):
                    if model in self._models.stopped or await work(item):
                        break
                await asyncio.sleep(_CLAIM_POLL_SECONDS)
            self.progress.finished.add(item.key)

        async def every() -> None:
            # A task for every cell at once would slow each call through LiteLLM, which looks at all tasks.
            begun = asyncio.Semaphore(2 * self._settings.concurrency)
            try:
                async with asyncio.TaskGroup() as group, self._turns[provider]:
                    for item in items:
                        await begun.acquire()
                        group.create_task(one(item)).add_done_callback(lambda _: begun.release())
            except ExceptionGroup as errors:
                raise errors.exceptions[0] from None

        self.wait_for(every())

    @asynccontextmanager
    async def _slot(self, model: str) -> AsyncIterator[None]:
        async with self._models.provider_slot(model), self._slots:
            yield

    async def _answer(self, standing: Standing, revision: str, cell: Cell) -> bool:
        approach = cell.partition.approach
        if approach in self.stopped_approaches:
            return True
        try:
            answerer = await self._answerer(standing)
        except ApproachStoppedError as stop:
            self.stopped_approaches.setdefault(approach, stop)
            return True
        with self._claims.working_on(cell.key) as is_ours:
            if is_ours:
                await self._answer_claimed(standing, revision, cell, answerer)
        return is_ours

    async def _answer_claimed(self, standing: Standing, revision: str, cell: Cell, answerer: Answerer) -> None:
        approach, ledger = cell.partition.approach, self._ledger
        seen = max((each.id for each in (cell.attempt, cell.outdated) if each), default=0)
        if ledger.last_finished(cell.key) > seen:  # another run has answered it meanwhile
            self._claims.release(cell.key)
            self._tried.add(cell.key)
            return
        episode = Episode()
        try:
            ending = await self._try(standing, cell, answerer, episode)
        except ContestantError as error:
            ending = Ending("failed", str(error))
        except StoppedError as stop:
            self._models.stopped.setdefault(cell.partition.model, stop)
            if not episode.turns:
                self._claims.release(cell.key)
                return
            ending = Ending("error", str(stop))
        except ApproachStoppedError as stop:
            ending = Ending("error", str(self.stopped_approaches.setdefault(approach, stop)))
        except Exception as error:  # the provider's doing or ours: what was paid for is kept, and it is tried again
            cause = redact(str(error) if isinstance(error, ProviderError | EhrError) else repr(error))
            ending = Ending("error", cause)
            self.progress.errors[cause] += 1
        recording.record(standing, cell, episode, ending, revision)
        self._tried.add(cell.key)
        self.progress.cost += episode.cost or 0.0

    async def _try(self, standing: Standing, cell: Cell, answerer: Answerer, episode: Episode) -> Ending:
        ask = Ask.of(cell.question)
        try:
            async with self._models.metered(cell.partition.model, episode):
                reply = await answerer(self._responder(standing, cell), ask, episode)
        except ContestantError:
            await _require_same_data(standing)
            raise
        await _require_same_data(standing)
        if standing.task.finish:  # which may wait for a query
            return await asyncio.to_thread(recording.ending_of, standing, ask, episode, reply)
        return recording.ending_of(standing, ask, episode, reply)

    def _responder(self, standing: Standing, cell: Cell) -> Responder:
        """An agent answers by itself, and makes no use of the responder that it is given."""
        _, model, approach = cell.partition
        if self._models.is_model(model):
            return self._models.model(model)
        if model == COMPLY:
            return Comply()
        return Control(standing.task.solve(cell.question, approach) if model == REFERENCE else None)

    async def _judge(self, case: Case) -> bool:
        with self._claims.working_on(case.key) as is_ours:
            if is_ours:
                await self._judge_claimed(case)
        return is_ours

    async def _judge_claimed(self, case: Case) -> None:
        try:
            if not self._ledger.verdicts([case.key]):
                await self._get_verdict(case)
        except StoppedError as stop:
            self._models.stopped.setdefault(case.judge, stop)
        except ProviderError as error:
            self.progress.errors[f"{case.judge}: {error}"] += 1
        self._claims.release(case.key)

    async def _get_verdict(self, case: Case) -> None:
        """A judge reads the whole reply, so a cell whose transcript is damaged has to be answered again first."""
        reply = case.reply or _stored_reply(self._ledger, case.attempt)
        if reply is None:
            self._ledger.withdraw(case.attempt, _NOTHING_TO_JUDGE)
            self.progress.errors[_NOTHING_TO_JUDGE] += 1
            return
        model, seconds = self._models.model(case.judge), self._settings.time_limit
        verdict = await judge.judge(model, case.rubric, case.question, reply, seconds)
        self._ledger.add_verdict(case.key, case.judge, verdict)
        self.progress.cost += verdict["cost_usd"] or 0.0

    async def _answerer(self, standing: Standing) -> Answerer:
        """The approach, opened once for all its cells. One that could not be opened is tried again by the next run."""
        name = (standing.partition.approach, standing.partition.tier)
        if name not in self._answerers:
            self._answerers[name] = self._loop.create_future()
            self._holders.append(self._loop.create_task(_hold(standing.approach, self._answerers[name])))
        try:
            return await asyncio.shield(self._answerers[name])
        except Exception:
            self._answerers.pop(name, None)
            raise

    async def _cancel(self) -> None:
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        if others:
            await asyncio.wait(others, timeout=10)


async def _require_same_data(standing: Standing) -> None:
    """A user's agent or server may read their database by a connection of its own, and so see it change."""
    if standing.traits.agent or standing.traits.listing:
        await asyncio.to_thread(standing.task.check_data)


def _stored_reply(ledger: Ledger, attempt: int) -> str | None:
    """None where the attempt's transcript is damaged."""
    [(_, transcript)] = ledger.transcripts_or_none([attempt])
    return transcript["reply"] if transcript else None


async def _hold(approach: Approach, opened: asyncio.Future[Answerer]) -> None:
    """An MCP session must be closed by the task that opened it, so one task keeps it for all cells."""
    try:
        async with approach.open() as answerer:
            opened.set_result(answerer)
            await asyncio.Event().wait()
    except Exception as error:
        if not opened.done():
            opened.set_exception(error)
