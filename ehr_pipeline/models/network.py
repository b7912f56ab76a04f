"""The HTTP client for all that may carry records. It checks the host at each request, a redirect's too."""

import asyncio
import os
import ssl
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Mapping
from functools import cache, partial
from pathlib import Path

import httpx

from ehr_pipeline.models.guard import Guard
from ehr_pipeline.workspace.errors import EhrError, causes
from ehr_pipeline.workspace.hosts import proxy_for

MAX_REPLY_MB = 32
TIMEOUT = httpx.Timeout(None, connect=30)
"""Callers limit the time of a whole request themselves."""

_TLS_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "SSL_VERIFY", "SSL_CERTIFICATE")

_Idle = dict[tuple[str | None, ssl.SSLContext], list[httpx.AsyncHTTPTransport]]
_idle_by_loop: dict[asyncio.AbstractEventLoop, tuple[_Idle, asyncio.Task[None]]] = {}


class UntrustedCertificateError(httpx.TransportError):
    """The server's certificate was refused. The message has the cause and the remedy."""


class ReplyTooLargeError(httpx.TransportError):
    """The reply passed `MAX_REPLY_MB`, and the rest was not read."""


def client(guard: Guard, receiver: str, headers: Mapping[str, str] | None = None) -> httpx.AsyncClient:
    """Return a client that raises HostRefusedError before it connects to a host or proxy that the guard refuses.

    `receiver` names the other party in that error. Redirects are not followed unless the request asks for it.
    """
    return httpx.AsyncClient(transport=GuardedTransport(guard, receiver), headers=headers, timeout=TIMEOUT)


class GuardedTransport(httpx.AsyncBaseTransport):
    """Chooses the proxy as the guard does, and limits the size of the reply. Connections are shared within a loop."""

    def __init__(self, guard: Guard, receiver: str) -> None:
        self._guard, self._receiver = guard, receiver

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        url = str(request.url)
        self._guard.check({self._receiver: [url]})
        proxy, context = proxy_for(url), tls_context()
        # One pool would do, but it looks at every connection for each request, which is slow with many.
        idle = _idle()[proxy, context]
        pool = idle.pop() if idle else httpx.AsyncHTTPTransport(verify=context, proxy=proxy)
        try:
            reply = await pool.handle_async_request(request)
        except BaseException as error:
            idle.append(pool)
            if refusal := untrusted_certificate(error):
                raise UntrustedCertificateError(refusal) from None
            raise
        headers = [pair for pair in reply.headers.raw if pair[0].lower() != b"content-encoding"]
        return httpx.Response(reply.status_code, headers=headers, stream=_Limited(reply, partial(idle.append, pool)))


class _Limited(httpx.AsyncByteStream):
    """A reply's body, decompressed so that its real size is what counts."""

    def __init__(self, reply: httpx.Response, release: Callable[[], None]) -> None:
        self._reply, self._release = reply, release

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for piece in self._reply.aiter_bytes():
            size += len(piece)
            if size > MAX_REPLY_MB * 1_000_000:
                raise ReplyTooLargeError(f"the reply is larger than {MAX_REPLY_MB} MB")
            yield piece

    async def aclose(self) -> None:
        await self._reply.aclose()
        self._release()


def untrusted_certificate(error: BaseException) -> str | None:
    """Return the cause and the remedy as a clause, if the error comes from a certificate that was refused."""
    for cause in causes(error):
        if isinstance(cause, ssl.SSLCertVerificationError):
            return (
                f"its certificate is not trusted ({cause.verify_message}): "
                "set SSL_CERT_FILE or REQUESTS_CA_BUNDLE to a file with the authority that signed it"
            )
    return None


def tls_context() -> ssl.SSLContext:
    """Return the TLS settings that the environment asks for."""
    return _tls_context(tuple(map(os.environ.get, _TLS_VARIABLES)))


@cache
def _tls_context(variables: tuple[str | None, ...]) -> ssl.SSLContext:
    *_, bundle, verify, own_certificate = variables
    switch = (verify or "true").lower()
    try:
        context = httpx.create_ssl_context(verify=switch != "false")
        context.load_default_certs()
        for path in filter(None, (bundle, None if switch in ("true", "false") else verify)):
            context.load_verify_locations(*((None, path) if Path(path).is_dir() else (path, None)))
        if own_certificate:
            context.load_cert_chain(own_certificate)
    except OSError as error:
        names = " or ".join(name for name, value in zip(_TLS_VARIABLES, variables, strict=True) if value)
        raise EhrError(f"The certificates in {names} cannot be read ({error.strerror}). Mend the variable.") from None
    return context


def _idle() -> _Idle:
    """Return the running loop's connection pools that no request is using, by proxy and TLS settings."""
    loop = asyncio.get_running_loop()
    if loop not in _idle_by_loop:
        _idle_by_loop[loop] = defaultdict(list), loop.create_task(_close_at_the_end(loop))
    return _idle_by_loop[loop][0]


async def _close_at_the_end(loop: asyncio.AbstractEventLoop) -> None:
    """Close a loop's connections when its tasks are cancelled."""
    try:
        await asyncio.Event().wait()
    finally:
        idle, _ = _idle_by_loop.pop(loop)
        for pool in [pool for pools in idle.values() for pool in pools]:
            await pool.aclose()
