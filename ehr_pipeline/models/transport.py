"""How a request reaches a model and its response comes back. A transport decides nothing about what they mean."""

import asyncio
import json
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from functools import cached_property
from typing import Any

import httpx

from ehr_pipeline.models import destination, network
from ehr_pipeline.models.completion import WRITING, Response
from ehr_pipeline.models.faults import BrokenOffError, StoppedError, TooLargeError, TransientError
from ehr_pipeline.models.guard import Guard
from ehr_pipeline.models.identity import Identity
from ehr_pipeline.models.repair import strict_json
from ehr_pipeline.models.request import Body
from ehr_pipeline.workspace.errors import EhrError

_LONGEST_PAUSE = 30.0
"""Seconds without a word, at the end of its time, after which a model no longer counts as writing."""
_KEY_HEADERS = ("x-api-key", "api-key", "x-goog-api-key", "x-amz-security-token")
_AS_A_STREAM = {"stream": True, "stream_options": {"include_usage": True}}

Chunk = dict[str, Any]
"""A piece of a streamed chat completion, in OpenAI's layout."""


class Wire(httpx.AsyncBaseTransport):
    """Records the HTTP exchange of one request, so that what a server said is known whatever a library makes of it."""

    def __init__(self, onward: httpx.AsyncBaseTransport, is_keyless: bool = False) -> None:
        self._onward, self._is_keyless = onward, is_keyless
        self._first: httpx.URL | None = None
        self.status: int | None = None
        self.headers = httpx.Headers()
        self.content = bytearray()
        self.error: Exception | None = None
        self.seconds = 0.0
        """From the request's last byte to the reply's: the server's time, without ours to prepare, connect and read."""
        self._sent = 0.0

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        self._withhold_keys(request)
        request.extensions["timeout"] = network.TIMEOUT.as_dict()
        request.extensions["on_sent"] = self._start_clock
        self.status, self.content, self.error, self._sent = None, bytearray(), None, time.monotonic()
        try:
            reply = await self._onward.handle_async_request(request)
        except Exception as error:
            self.error = error
            raise
        self.status, self.headers = reply.status_code, reply.headers
        return httpx.Response(reply.status_code, headers=reply.headers, stream=_Recorded(self, reply))

    def _start_clock(self) -> None:
        self._sent = time.monotonic()

    def receive(self, piece: bytes) -> None:
        self.content += piece
        self.seconds = time.monotonic() - self._sent

    def _withhold_keys(self, request: httpx.Request) -> None:
        """On a redirect to another host, httpx drops only `Authorization`. Vertex's token comes with any `api_key`."""
        self._first = self._first or request.url
        if request.url.netloc != self._first.netloc:
            for name in _KEY_HEADERS:
                request.headers.pop(name, None)
        if self._is_keyless and "authorization" in request.headers and not self._first.userinfo:
            request.headers["authorization"] = f"Bearer {destination.NO_KEY}"


class _Recorded(httpx.AsyncByteStream):
    def __init__(self, wire: Wire, reply: httpx.Response) -> None:
        self._wire, self._reply = wire, reply

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for piece in self._reply.aiter_bytes():
                self._wire.receive(piece)
                yield piece
        except Exception as error:
            self._wire.error = error
            raise

    async def aclose(self) -> None:
        await self._reply.aclose()


class Transport(ABC):
    def __init__(self, identity: Identity, guard: Guard) -> None:
        self.identity, self.guard = identity, guard
        self._onward = network.GuardedTransport(guard, identity.name)

    @cached_property
    def key(self) -> str | None:
        return destination.api_key(self.identity)

    async def prepare(self, request: Body) -> None:  # noqa: B027, since most need nothing
        """Do what must come before a request of this kind, outside the model's time."""

    async def send(self, request: Body, seconds: float, as_stream: bool) -> Response:
        """Send one request. Raises TimeoutError after `seconds`, unless it is a stream and words are still arriving."""
        wire, response = Wire(self._onward, is_keyless=self.key == destination.NO_KEY), Response()
        async with asyncio.timeout(None if as_stream else seconds):
            try:
                if as_stream:
                    await self._stream(wire, request | _AS_A_STREAM, seconds, response)
                else:
                    await self.post(wire, request, response)
            except (TimeoutError, StoppedError):
                raise
            except Exception as error:  # what it means is read from the wire, if the request got that far
                response.failure = error
        _raise_if_undelivered(self.identity.name, wire)
        response.status, response.headers, response.seconds = wire.status, wire.headers, wire.seconds
        response.text = wire.content.decode(errors="replace")
        return response

    async def _stream(self, wire: Wire, request: Body, seconds: float, response: Response) -> None:
        chunks, last_wrote = [], None
        try:
            async with asyncio.timeout(seconds), aclosing(self.chunks(wire, request)) as arriving:
                async for chunk in arriving:
                    chunks.append(chunk)
                    if any(_delta(chunk).get(part) for part in WRITING):
                        last_wrote = time.monotonic()
        except TimeoutError:
            if last_wrote is None or time.monotonic() - last_wrote > min(_LONGEST_PAUSE, seconds / 2):
                raise
            response.is_unfinished = True
        if last_wrote:
            response.translated = self.joined(chunks)

    @abstractmethod
    async def post(self, wire: Wire, request: Body, response: Response) -> None:
        """Send the request over the wire, and add to the response what the wire does not show."""

    @abstractmethod
    def chunks(self, wire: Wire, request: Body) -> AsyncGenerator[Chunk, None]:
        """Send the request over the wire, and yield the pieces of its reply."""

    @abstractmethod
    def joined(self, chunks: list[Chunk]) -> dict[str, Any]:
        """Return the chat completion that these pieces make."""


class Direct(Transport):
    """A POST to an OpenAI-compatible `api_base`. It is several times as fast as the same request through LiteLLM."""

    _OPTIONS_OF_LITELLM = ("api_base", "base_url", "timeout", "drop_params", "allowed_openai_params", "extra_body")

    async def post(self, wire: Wire, request: Body, response: Response) -> None:
        await httpx.AsyncClient(transport=wire, follow_redirects=True).post(**self._arguments(request))

    async def chunks(self, wire: Wire, request: Body) -> AsyncGenerator[Chunk, None]:
        client = httpx.AsyncClient(transport=wire, follow_redirects=True)
        async with client.stream("POST", **self._arguments(request)) as reply:
            async for line in reply.aiter_lines():
                if line.startswith("data:") and isinstance(chunk := strict_json(line.removeprefix("data:")), dict):
                    yield chunk

    def joined(self, chunks: list[Chunk]) -> dict[str, Any]:
        body: dict[str, Any] = {}
        choice: dict[str, Any] = {}
        message: dict[str, Any] = {}
        calls: dict[int, dict[str, Any]] = {}
        for chunk in chunks:
            body |= _given(chunk)
            choice |= _given((chunk.get("choices") or [{}])[0])
            delta = dict(_delta(chunk))
            for piece in delta.pop("tool_calls", None) or ():
                call = calls.setdefault(piece.get("index", len(calls)), {"function": {}})
                _extend(call["function"], piece.get("function") or {})
                call |= _given(piece) | {"function": call["function"]}
            _extend(message, delta | {"role": None})
        return body | {"choices": [choice | {"message": message | {"tool_calls": list(calls.values())}}]}

    def _arguments(self, request: Body) -> dict[str, Any]:
        body = {name: value for name, value in _given(request).items() if name not in self._OPTIONS_OF_LITELLM}
        body["messages"] = list(map(_given, body["messages"]))
        body |= {"model": self.identity.litellm_id.removeprefix("openai/")} | request.get("extra_body", {})
        headers = {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json"}
        return {"url": self._url, "content": json.dumps(body), "headers": headers}

    @cached_property
    def _url(self) -> httpx.URL:
        base = httpx.URL(destination.base_url(self.identity) or "")
        return base.copy_with(path=f"{base.path.rstrip('/')}/chat/completions")


def _raise_if_undelivered(model: str, wire: Wire) -> None:
    error = wire.error
    if isinstance(error, network.UntrustedCertificateError):
        raise StoppedError(f"{model} is stopped because {error}.") from None
    if isinstance(error, network.ReplyTooLargeError):
        raise TooLargeError(str(error)) from None
    if isinstance(error, EhrError):
        raise StoppedError(f"{model} is stopped. {error}") from None
    if error:  # whose words may quote the key
        kind = BrokenOffError if wire.status == httpx.codes.OK else TransientError
        raise kind(f"the connection failed ({type(error).__name__})") from None


def _delta(chunk: Chunk) -> dict[str, Any]:
    return (chunk.get("choices") or [{}])[0].get("delta") or {}


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _extend(whole: dict[str, Any], pieces: dict[str, Any]) -> None:
    for name, piece in _given(pieces).items():
        whole[name] = whole[name] + piece if name in whole and isinstance(piece, str | list) else piece
