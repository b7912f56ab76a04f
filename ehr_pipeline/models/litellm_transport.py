"""LiteLLM as a transport: it translates a request and its reply, and our own HTTP client carries them.

LiteLLM takes a client in one of two ways, and which one depends on the provider, the model and the request. Given the
wrong one, it fails or connects by itself, unguarded. So each kind of request is first rehearsed, with no records and
on a wire that leads nowhere, and records go only the way that was seen to reach our client.

LiteLLM is called synchronously, in a thread, because `acompletion` drops the client for OpenAI's Responses API.
"""

import asyncio
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import aclosing, suppress
from contextvars import ContextVar, copy_context
from functools import cache, partial
from typing import Any, Literal, TypeVar

import httpx

from ehr_pipeline.models import destination, gateway
from ehr_pipeline.models.completion import Response
from ehr_pipeline.models.faults import StoppedError, classify
from ehr_pipeline.models.guard import Guard
from ehr_pipeline.models.identity import Identity
from ehr_pipeline.models.request import Body
from ehr_pipeline.models.transport import Chunk, Transport, Wire

T = TypeVar("T")
Way = Literal["argument", "session", "own"]
"""`argument`: our client is passed as `client`. `session`: it is `litellm.client_session`, for providers that LiteLLM
reaches through OpenAI's SDK. `own`: LiteLLM takes no client for this provider."""

_REHEARSAL = [{"role": "user", "content": "Reply with OK."}]
_REHEARSAL_SECONDS = 60
_NO_TIME_LIMIT = 86_400
"""The caller limits the time."""

_threads = ThreadPoolExecutor(max_workers=10_000, thread_name_prefix="litellm")
"""They are started as needed, so `concurrency` is what limits them."""
_bridge_of_thread: ContextVar["_Bridge | None"] = ContextVar("bridge_of_thread", default=None)


class ThroughLiteLLM(Transport):
    def __init__(self, identity: Identity, guard: Guard) -> None:
        super().__init__(identity, guard)
        self._litellm = gateway.load()
        self._litellm.client_session = _session()  # type: ignore[attr-defined]
        self._ways: dict[tuple[bool, bool], Way] = {}
        self._rehearsing = asyncio.Lock()

    async def prepare(self, request: Body) -> None:
        if _kind(request) not in self._ways:
            async with self._rehearsing:
                if _kind(request) not in self._ways:
                    self._ways[_kind(request)] = await self._rehearse(request | {"messages": _REHEARSAL})
        if self._ways[_kind(request)] == "own" and self.guard.allow_hosts is not None:
            raise StoppedError(
                f"{self.identity.name} is stopped because the records are sensitive, and LiteLLM makes this provider's "
                "connections where allow_hosts cannot be checked: reach it as openai/NAME with an api_base."
            )

    async def _rehearse(self, request: Body) -> Way:
        failures = []
        ways: tuple[Way, ...] = ("argument", "session")
        for way in ways:
            wire = Wire(httpx.MockTransport(lambda _: httpx.Response(httpx.codes.IM_A_TEAPOT)))
            try:
                async with asyncio.timeout(_REHEARSAL_SECONDS), aclosing(_Bridge(wire)) as bridge:
                    await self._call(way, bridge, request)
            except StoppedError:
                raise
            except Exception as error:
                if wire.status:
                    return way
                failures.append(error)
            else:
                return "own"
        raise classify(self.identity.name, getattr(failures[-1], "status_code", 500), str(failures[-1]), {})

    async def post(self, wire: Wire, request: Body, response: Response) -> None:
        async with aclosing(_Bridge(wire)) as bridge:
            reply = await self._call(self._ways[_kind(request)], bridge, request)
        response.translated = reply.model_dump(exclude_none=True)
        with suppress(Exception):  # which is what LiteLLM raises for a model that has no price
            response.listed_cost = self._litellm.completion_cost(
                reply, self.identity.litellm_id, base_model=request.get("base_model")
            )

    async def chunks(self, wire: Wire, request: Body) -> AsyncGenerator[Chunk, None]:
        async with aclosing(_Bridge(wire)) as bridge:
            arriving = await self._call(self._ways[_kind(request)], bridge, request)
            while (chunk := await bridge.in_thread(partial(next, arriving, None))) is not None:
                yield chunk.model_dump(exclude_none=True)

    def joined(self, chunks: list[Chunk]) -> dict[str, Any]:
        pieces = [self._litellm.ModelResponseStream(**chunk) for chunk in chunks]
        return dict(self._litellm.stream_chunk_builder(pieces).model_dump(exclude_none=True))

    async def _call(self, way: Way, bridge: "_Bridge", request: Body) -> Any:
        given = arguments(self.identity, request)
        if way == "argument":
            given["client"] = self._litellm.HTTPHandler(client=httpx.Client(transport=bridge, follow_redirects=True))
        return await bridge.in_thread(partial(gateway.load().completion, **given))


def arguments(identity: Identity, request: Body) -> dict[str, Any]:
    """Return the request with what LiteLLM needs to know to translate and address it."""
    given = {"api_base": identity.api_base, "api_key": destination.api_key(identity)}
    found = request | {name: value for name, value in given.items() if value}
    if identity.provider == "ollama":
        found["num_ctx"] = identity.window
    if identity.provider == "vertex_ai" and "codestral" in identity.litellm_id:
        # LiteLLM checks the arguments against Codestral's API for completing code, which has no tools.
        found["allowed_openai_params"] = ["tools"]
    return found | {"model": identity.litellm_id, "timeout": _NO_TIME_LIMIT, "max_retries": 0, "num_retries": 0}


def _kind(request: Body) -> tuple[bool, bool]:
    """What differs between one model's requests and can change LiteLLM's route."""
    return "tools" in request, "response_format" in request


class _Bridge(httpx.BaseTransport):
    """Lets a thread use a wire, which belongs to the event loop. Closing it ends the request and frees the thread."""

    def __init__(self, wire: Wire) -> None:
        self._wire, self._loop = wire, asyncio.get_running_loop()
        self._lock, self._is_closed = threading.Lock(), False
        self._wait: Future[Any] = Future()
        self._replies: list[httpx.Response] = []

    async def in_thread(self, work: Callable[[], T]) -> T:
        context = copy_context()
        context.run(_bridge_of_thread.set, self)
        return await self._loop.run_in_executor(_threads, context.run, work)

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        reply = self._on_loop(partial(self._wire.handle_async_request, request))
        self._replies.append(reply)
        return httpx.Response(reply.status_code, headers=reply.headers, content=self._body(reply))

    def _body(self, reply: httpx.Response) -> Iterator[bytes]:
        pieces = reply.aiter_raw()
        while (piece := self._on_loop(lambda: anext(pieces, None))) is not None:
            yield piece

    def _on_loop(self, work: Callable[[], Awaitable[T]]) -> T:
        async def run() -> T:
            return await work()

        with self._lock:
            if self._is_closed:
                raise httpx.ReadError("the request was given up")
            self._wait = wait = asyncio.run_coroutine_threadsafe(run(), self._loop)
        return wait.result()

    async def aclose(self) -> None:
        with self._lock:
            self._is_closed = True
        self._wait.cancel()
        for reply in self._replies:
            await reply.aclose()


class _BridgeOfThread(httpx.BaseTransport):
    """The session is one for the whole process, so it also carries a calling program's own use of LiteLLM."""

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        if bridge := _bridge_of_thread.get():
            return bridge.handle_request(request)
        return _usual_client().send(request, stream=True)


@cache
def _usual_client() -> httpx.Client:
    return httpx.Client()


@cache
def _session() -> httpx.Client:
    return httpx.Client(transport=_BridgeOfThread(), follow_redirects=True)
