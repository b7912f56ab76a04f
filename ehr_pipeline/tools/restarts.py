"""A session with a user's MCP server that restarts the server when it exits or hangs, a limited number of times."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from ehr_pipeline.models.faults import redact
from ehr_pipeline.models.network import untrusted_certificate
from ehr_pipeline.models.reply import Tool
from ehr_pipeline.tools.session import Address, McpSession, ServerGoneError, ServerHungError, connect
from ehr_pipeline.workspace.errors import ApproachStoppedError, RefusalError

MOST_FAILURES = 3
"""A server is given up when it has exited, hung or failed to start this often with no answer in between."""


class NotStartedError(Exception):
    """The server could not be started or reached. The message is the cause, as a clause."""


class _Connection:
    """One run of the server. A session must be closed by the task that opened it, so each has its own task."""

    def __init__(self, name: str, address: Address, seconds: float, start_seconds: float) -> None:
        self._settled, self._closing = asyncio.Event(), asyncio.Event()
        self._session: McpSession | None = None
        self._cause = "it did not answer"
        self.task = asyncio.create_task(self._hold(name, address, seconds, start_seconds))

    async def session(self) -> McpSession:
        await self._settled.wait()
        if self._session is None:
            raise NotStartedError(self._cause)
        return self._session

    def close(self) -> None:
        self._closing.set()
        # A second cancellation would cut short the ending of the server's process.
        if not self._settled.is_set() and not self.task.cancelling():
            self.task.cancel()

    async def _hold(self, name: str, address: Address, seconds: float, start_seconds: float) -> None:
        try:
            async with asyncio.timeout(start_seconds) as limit, connect(address, seconds, name) as self._session:
                limit.reschedule(None)
                self._settled.set()
                await self._closing.wait()
        except Exception as error:  # once the session is open, its calls report a lost server
            cause: BaseException = error
            while isinstance(cause, BaseExceptionGroup):
                cause = cause.exceptions[0]
            self._cause = untrusted_certificate(cause) or redact(str(cause)) or self._cause
        finally:
            self._settled.set()


class RestartingSession:
    """The tools of a user's server. Open it with `keep_running`."""

    def __init__(self, name: str, address: Address, seconds: float, start_seconds: float) -> None:
        self._name = name
        self._open = lambda: _Connection(name, address, seconds, start_seconds)
        self._connections = [self._open()]
        """The last connection is the one in use. The others have been told to close."""
        self._failures = 0
        self._second_tries = asyncio.Lock()
        self.stopped: str | None = None
        """Once the server is given up, the sentence that says why."""
        self.tools: list[Tool] = []
        self.listed: list[Tool] = []
        self.instructions = ""

    async def start(self) -> None:
        first = await self._connections[0].session()
        self.tools, self.listed, self.instructions = first.tools, first.listed, first.instructions

    async def close(self) -> None:
        self._connections[-1].close()
        await asyncio.wait([connection.task for connection in self._connections])

    async def call(self, name: str, arguments: dict[str, Any]) -> str:
        """Call a tool and return its result as text. A call that the server's exit cut off is sent once more."""
        try:
            return await self._try(name, arguments)
        except ServerGoneError:
            # One at a time, so that a call that kills the server does not take the others with it twice.
            async with self._second_tries:
                return await self._try(name, arguments)

    async def _try(self, name: str, arguments: dict[str, Any]) -> str:
        connection, session = await self._running()
        try:
            text = await session.call(name, arguments)
        except (ServerGoneError, ServerHungError) as fault:
            self._replace(connection, "it hung" if isinstance(fault, ServerHungError) else "it exited or hung up")
            self._raise_if_stopped()
            raise
        except RefusalError:
            self._failures = 0
            raise
        self._failures = 0
        return text

    async def _running(self) -> tuple[_Connection, McpSession]:
        """The connection in use and its session, once the server has started."""
        while True:
            self._raise_if_stopped()
            connection = self._connections[-1]
            try:
                session = await connection.session()
            except NotStartedError as error:
                self._replace(connection, f"it did not start: {error}")
                continue
            if (session.tools, session.instructions) != (self.tools, self.instructions):
                self._stop("came back from a restart with other tools or instructions")
            elif connection is self._connections[-1]:
                return connection, session

    def _replace(self, connection: _Connection, cause: str) -> None:
        """Restart the server. When one failure interrupts several calls, only the first restarts it."""
        if self.stopped or connection is not self._connections[-1]:
            return
        self._failures += 1
        if self._failures == MOST_FAILURES:
            self._stop(f"failed {MOST_FAILURES} times in a row (the last time {cause})")
            return
        connection.close()
        self._connections = [each for each in self._connections if not each.task.done()] + [self._open()]

    def _stop(self, what_it_did: str) -> None:
        self.stopped = f"The approach {self._name} is stopped because its server {what_it_did}: mend it and run again."
        self._connections[-1].close()

    def _raise_if_stopped(self) -> None:
        if self.stopped:
            raise ApproachStoppedError(self.stopped)


@asynccontextmanager
async def keep_running(
    name: str, address: Address, seconds: float, start_seconds: float
) -> AsyncIterator[RestartingSession]:
    """A session that many cells can share. `seconds` limits each call. A failed first start is a NotStartedError."""
    session = RestartingSession(name, address, seconds, start_seconds)
    try:
        await session.start()
        yield session
    finally:
        await session.close()
