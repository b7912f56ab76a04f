"""An agent that is a Python function, plain or async, called in this process."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from contextlib import asynccontextmanager
from functools import cache, partial
from typing import Any

from ehr_pipeline.approaches.agents.firewall import Firewall
from ehr_pipeline.approaches.agents.question import AgentQuestion, Asker, Harness, text_of
from ehr_pipeline.approaches.agents.snapshot import sockets_of
from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.models.guard import Guard, HostRefusedError
from ehr_pipeline.workspace.errors import ApproachStoppedError, EhrError, OutstandingError

Function = Callable[..., Any]


@asynccontextmanager
async def reach(name: str, function: Function, guard: Guard) -> AsyncIterator[Asker]:
    """Yield the asker of a function that was given to `ehr_pipeline.run`, and so shares the caller's variables."""
    firewall = Firewall(name, guard)
    try:
        await asyncio.to_thread(firewall.check_open, sockets_of(function))
    except HostRefusedError as refusal:
        raise ApproachStoppedError(f"The agent {name} already has a connection open. {refusal}") from None
    with firewall.around_run():

        async def ask(ask: Ask, suite: str, tier: int, harness: Harness) -> str:
            question = AgentQuestion.of(ask, suite, tier, harness)
            return await asyncio.wrap_future(start(name, function, firewall, question))

        yield ask


def start(name: str, function: Function, firewall: Firewall, question: AgentQuestion) -> Future[str]:
    """Start to answer a question. Cancelling the future cancels an async agent."""

    async def answer() -> str:
        with firewall.answering():
            try:
                reply = await asyncio.wrap_future(in_thread(partial(function, question)))
                reply = await reply if inspect.isawaitable(reply) else reply
            except EhrError:
                raise
            except (Exception, SystemExit) as error:
                raise OutstandingError(f"The agent {name} raised {type(error).__name__}: {error!s:.300}") from None
        return await text_of(reply, question, name)

    return asyncio.run_coroutine_threadsafe(answer(), _loop())


def in_thread(work: Callable[[], Any]) -> Future[Any]:
    """Start the work in a daemon thread. A pool's threads would keep the process alive while an agent hangs."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except (SystemExit, StopIteration) as error:  # neither can pass through an event loop
            future.set_exception(RuntimeError(repr(error)))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True).start()
    return future


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """The one loop of all async agents, since a client that an agent keeps works only on the loop that first used it.

    It is asyncio's own whatever the policy, because uvloop connects with no audit event.
    """
    loop = asyncio.SelectorEventLoop()
    threading.Thread(target=loop.run_forever, name="agents", daemon=True).start()
    return loop
