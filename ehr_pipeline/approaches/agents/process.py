"""An agent that is named as `module:function`, run in a child process so that its code is always imported anew.

The parent hands the child one socket for each question. On it the child sends requests for the harness, each a
method's name and its arguments, and at last the outcome.
"""

import asyncio
import importlib
import importlib.util
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from functools import cache, partial
from multiprocessing.connection import Connection
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from ehr_pipeline.approaches.agents import function, sources
from ehr_pipeline.approaches.agents.firewall import Firewall
from ehr_pipeline.approaches.agents.question import AgentQuestion, Asker, Harness
from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.models.faults import redact
from ehr_pipeline.models.guard import Guard, HostRefusedError
from ehr_pipeline.stores import child
from ehr_pipeline.workspace.errors import ApproachStoppedError, EhrError, OutstandingError, RefusalError

_EXIT_SECONDS = 3
"""How long the child has for its exit handlers, which may flush logs."""


@asynccontextmanager
async def reach(name: str, python: str, folder: Path, guard: Guard, time_limit: float) -> AsyncIterator[Asker]:
    """Yield the asker. Raises ApproachStoppedError if the agent cannot be imported. A crashed child is replaced."""
    allow_hosts = guard.allow_hosts if guard.allow_hosts is None else list(guard.allow_hosts)
    setup = json.dumps([name, python, [str(folder), *map(str, sys.path)], allow_hosts, time_limit])
    sources.drop_bytecode(await asyncio.to_thread(sources.imported_by, [python.rpartition(":")[0]], folder))
    with ExitStack() as children:
        lock = asyncio.Lock()

        async def started() -> socket.socket:
            control = children.enter_context(_child(setup))
            try:
                await _converse(name, control, None, None)
            except EhrError as error:
                raise ApproachStoppedError(f"{error} Check agents.{name}.python in ehr.toml.") from None
            return control

        control = await started()

        async def ask(ask: Ask, suite: str, tier: int, harness: Harness) -> str:
            nonlocal control
            async with lock:
                if control.fileno() < 0:
                    control = await started()
            return await _converse(name, control, (ask, suite, tier), harness)

        yield ask


@contextmanager
def _child(setup: str) -> Iterator[socket.socket]:
    """Start the child, with the socket on which it is handed the others. Closing that tells it to exit."""
    ours, theirs = socket.socketpair()
    with ours, theirs, child.lifeline() as lifeline:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, setup, str(theirs.fileno()), str(lifeline)],
            stdin=subprocess.DEVNULL,
            pass_fds=[theirs.fileno(), lifeline],
            start_new_session=True,  # Ctrl-C is for the parent
        )
        theirs.close()
        try:
            yield ours
        finally:
            ours.close()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_EXIT_SECONDS)
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()


async def _converse(name: str, control: socket.socket, question: object, harness: Harness | None) -> str:
    """Send the child a question and serve its requests. With no question, wait until it has imported the agent."""

    def serve(connection: Connection) -> str:
        with connection:
            while True:
                method, *arguments = connection.recv()
                if method == "done":
                    return _unwrapped(*arguments)
                connection.send(_outcome(partial(getattr(harness, method), *arguments)))

    ours, theirs = socket.socketpair()
    try:
        with theirs:
            socket.send_fds(control, [b"?"], [theirs.fileno()])
        connection = Connection(ours.dup().detach())
        connection.send(question)
        return await asyncio.wrap_future(function.in_thread(partial(serve, connection)))
    except (EOFError, OSError):
        control.close()  # so that the next question starts another
        raise OutstandingError(f"The process of the agent {name} ended before it replied.") from None
    finally:
        with ours, suppress(OSError):
            ours.shutdown(socket.SHUT_RDWR)  # which ends the thread, if the time has run out


def _outcome(work: Callable[[], Any]) -> tuple[Any, Exception | None]:
    """The result of the work, or its exception as one that the other process can unpickle."""
    try:
        return work(), None
    except Exception as error:
        kinds = (RefusalError, HostRefusedError, OutstandingError, EhrError)
        return None, next((kind for kind in kinds if isinstance(error, kind)), RuntimeError)(str(error))


def _unwrapped(result: Any, error: Exception | None) -> Any:
    if error:
        raise error
    return result


class _Parent:
    """The harness as the child sees it, for one question."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self._lock = connection, threading.Lock()

    def tools(self) -> list[dict[str, Any]]:
        return self._request("tools")

    def instructions(self, tool: str) -> str:
        return self._request("instructions", tool)

    def call(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        return self._request("call", tool, arguments)

    def add_cost(self, usd: float) -> None:
        self._request("add_cost", usd)

    def finish(self, work: Callable[[], Any]) -> None:
        """Send the outcome of the work, unless the parent has stopped waiting."""
        outcome = _outcome(work)
        with self._lock, self._connection, suppress(OSError):
            self._connection.send(("done", *outcome))

    def _request(self, *request: object) -> Any:
        with self._lock:
            self._connection.send(request)
            return _unwrapped(*self._connection.recv())


def _serve(setup: str, control: socket.socket) -> None:
    """The child's life: import the agent, and start an answer for each socket that the parent hands over."""
    name, python, sys.path[:], allow_hosts, time_limit = json.loads(setup)
    firewall = Firewall(name, Guard(allow_hosts))
    firewall.around_process()
    imported = cache(partial(_imported, name, python))
    while descriptors := socket.recv_fds(control, 1, 1)[1]:
        os.set_inheritable(descriptors[0], False)
        parent = _Parent(connection := Connection(descriptors[0]))
        if (asked := connection.recv()) is None:
            parent.finish(lambda: callable(imported()))
        else:
            ask, suite, tier = asked
            answer = function.start(name, imported(), firewall, AgentQuestion.of(ask, suite, tier, parent))
            function.in_thread(partial(_await, parent, answer, time_limit))


def _await(parent: _Parent, answer: Future[str], time_limit: float) -> None:
    parent.finish(partial(answer.result, time_limit + 1))  # by then the parent has given up
    answer.cancel()


def _imported(name: str, python: str) -> function.Function:
    module, _, attribute = python.rpartition(":")
    try:
        found = attrgetter(attribute)(_module(module))
    except (Exception, SystemExit) as error:
        cause = f"{type(error).__name__}: {redact(str(error))}"
        raise EhrError(f"The agent {name} could not be imported ({cause}).") from None
    if not callable(found):
        raise EhrError(f"{python} is not a function.")
    return found


def _module(name: str) -> ModuleType:
    """Import a module by its name, or by its path from the folder of ehr.toml."""
    if not name.endswith(".py"):
        return importlib.import_module(name)
    spec = importlib.util.spec_from_file_location(Path(name).stem, Path(sys.path[0], name))
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


if __name__ == "__main__":
    child.die_with_parent(int(sys.argv[3]))
    _serve(sys.argv[1], socket.socket(fileno=int(sys.argv[2])))
