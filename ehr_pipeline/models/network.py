"""The HTTP client for all that may carry records. It checks the host at each request, a redirect's too.

Callers and LiteLLM speak httpx. The connections are aiohttp's, since httpx's own take four times the CPU, and more
with many in flight.
"""

import asyncio
import os
import ssl
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import aiohttp
import httpx
import yarl

from ehr_pipeline.models.guard import Guard
from ehr_pipeline.workspace.errors import EhrError, causes
from ehr_pipeline.workspace.hosts import proxy_for

MAX_REPLY_MB = 32
TIMEOUT = httpx.Timeout(None, connect=30)
"""Callers limit the time of a whole request themselves."""

_TLS_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "SSL_VERIFY", "SSL_CERTIFICATE")

_IDLE_SECONDS = 4
"""How long a connection is kept for reuse. Many servers close one after five seconds."""
_LONGEST_HEADER = 100_000
_SET_BY_AIOHTTP = ("accept-encoding", "transfer-encoding")
"""It encodes the request and decodes the reply, and httpx may offer a compression that it cannot read."""

_sessions: dict[asyncio.AbstractEventLoop, tuple[aiohttp.ClientSession, asyncio.Task[None]]] = {}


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
    """Chooses the proxy as the guard does, and limits the size of the reply. Connections are shared within a loop.

    A request's extension `on_sent`, if it has one, is called as its body is written.
    """

    def __init__(self, guard: Guard, receiver: str) -> None:
        self._guard, self._receiver = guard, receiver
        self._routes: dict[str, tuple[str | None, ssl.SSLContext]] = {}

    def _route(self, url: str) -> tuple[str | None, ssl.SSLContext]:
        """Return the proxy and the TLS settings for a URL that the guard allows."""
        if url not in self._routes:
            self._guard.check({self._receiver: [url]})
            self._routes[url] = proxy_for(url), tls_context()
        return self._routes[url]

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        # The guard and aiohttp get the same text. httpx has made a header of any password in the URL.
        url = f"{request.url.scheme}://{request.url.netloc.decode()}{request.url.raw_path.decode()}"
        (proxy, context), limits = self._route(url), request.extensions["timeout"]
        with _as_httpx_errors():
            sent = await _session().request(
                request.method,
                yarl.URL(url, encoded=True),
                headers=[pair for pair in request.headers.multi_items() if pair[0] not in _SET_BY_AIOHTTP],
                data=await request.aread() or None,
                allow_redirects=False,
                proxy=proxy,
                ssl=context,
                timeout=aiohttp.ClientTimeout(connect=limits["connect"], sock_read=limits["read"]),
                trace_request_ctx=request.extensions,
            )
        headers = [pair for pair in sent.raw_headers if pair[0].lower() != b"content-encoding"]
        return httpx.Response(sent.status, headers=headers, stream=_Limited(sent))


class _Limited(httpx.AsyncByteStream):
    """A reply's body, decompressed so that its real size is what counts."""

    def __init__(self, reply: aiohttp.ClientResponse) -> None:
        self._reply = reply

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        with _as_httpx_errors():
            async for piece in self._reply.content.iter_any():
                size += len(piece)
                if size > MAX_REPLY_MB * 1_000_000:
                    raise ReplyTooLargeError(f"the reply is larger than {MAX_REPLY_MB} MB")
                yield piece

    async def aclose(self) -> None:
        self._reply.release()  # which closes the connection if the body was not read to its end


@contextmanager
def _as_httpx_errors() -> Iterator[None]:
    """A ConnectError says that nothing was sent. aiohttp's own words are left out, since they may quote a key."""
    try:
        yield
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError) as error:
        if refusal := untrusted_certificate(error):
            raise UntrustedCertificateError(refusal) from None
        raise httpx.ConnectError(type(error).__name__) from None
    except (aiohttp.ClientError, aiohttp.http.HttpProcessingError) as error:
        raise httpx.ReadError(type(error).__name__) from None


def untrusted_certificate(error: BaseException) -> str | None:
    """Return the cause and the remedy as a clause, if the error comes from a certificate that was refused."""
    for cause in causes(error):
        if isinstance(cause, ssl.SSLCertVerificationError) and hasattr(cause, "verify_message"):  # not a wrapper of it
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


def _session() -> aiohttp.ClientSession:
    """Return the running loop's pool of connections. It keeps no cookies and reads no proxy from the environment."""
    loop = asyncio.get_running_loop()
    if loop not in _sessions:
        tracing = aiohttp.TraceConfig()
        tracing.on_request_chunk_sent.append(_on_sent)
        session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            trace_configs=[tracing],
            max_field_size=_LONGEST_HEADER,
        )
        _sessions[loop] = session, loop.create_task(_close_at_the_end(loop))
    return _sessions[loop][0]


async def _on_sent(_: aiohttp.ClientSession, context: SimpleNamespace, __: object) -> None:
    if on_sent := context.trace_request_ctx.get("on_sent"):
        on_sent()


async def _close_at_the_end(loop: asyncio.AbstractEventLoop) -> None:
    """Close a loop's connections when its tasks are cancelled."""
    try:
        await asyncio.Event().wait()
    finally:
        await _sessions.pop(loop)[0].close()
