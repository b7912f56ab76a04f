"""ASGI middleware for every port that we open: one refuses other sites, and one asks for the token.

A program sends the token as `Authorization: Bearer`. A browser trades it for a cookie. Browsers send a host's cookies
to all of its ports, where another user's server could collect them, so the pages are served under a secret path prefix
and the cookie is valid only under that path. The browser keeps the prefix in localStorage, which is separate for each
port, and the sign-in page uses it to forward a plain link such as `/runs` to `/s-…/runs`.
"""

import hmac
import re
import socket
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import parse_qs

from starlette.datastructures import Headers
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from ehr_pipeline.workspace.hosts import Host

_COOKIE = "ehr-session"
_FORM_BYTES = 4096
_PAGE = Path(__file__).with_name("templates") / "sign_in.html"
_PAGE_HEADERS = {"Cache-Control": "no-store", "Referrer-Policy": "same-origin", "X-Frame-Options": "DENY"}
_CHALLENGE = {"WWW-Authenticate": "Bearer"}


@dataclass(frozen=True)
class SameOriginOnly:
    """Refuses a Host that is not this machine's, as in DNS rebinding, and an Origin that is not the Host."""

    app: ASGIApp
    bound_to: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self.app
        if scope["type"] != "lifespan":
            headers = Headers(scope=scope)
            host = headers.get("host", "")
            if not self._is_ours(host):
                app = _refusal(scope, 403, "This server does not answer to that name. Use the address that it printed.")
            elif set(headers.getlist("origin")) - {f"http://{host}", f"https://{host}"}:
                app = _refusal(scope, 403, "This server does not answer the pages of another site or port.")
        await app(scope, receive, send)

    def _is_ours(self, header: str) -> bool:
        """Any port is accepted, since a tunnel or a container may forward another."""
        try:
            host, bound = Host.parse(header), Host.parse(self.bound_to)
            if host.is_loopback or host.name == bound.name:
                return True
            if not ip_address(bound.name).is_unspecified:
                return False
            return host.name == socket.gethostname().lower() or bool(ip_address(host.name))
        except ValueError:
            return False


class TokenRequired:
    """Lets through only requests with the token, for a server that programs call."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or _has_bearer(HTTPConnection(scope), self._token):
            await self._app(scope, receive, send)
        else:
            await _no_token(scope)(scope, receive, send)


class SignInRequired:
    """Lets through requests with the token and those of a signed-in browser. `app` serves under `prefix`."""

    def __init__(self, app: ASGIApp, token: str, prefix: str) -> None:
        self._app, self._token, self._prefix = app, token, prefix
        self._cookie = _derive(token, f"cookie for {prefix}")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        request = HTTPConnection(scope)
        is_prefixed = _same(scope["path"][: len(self._prefix) + 1], f"{self._prefix}/")
        if _has_bearer(request, self._token):
            return await self._app(scope if is_prefixed else _under(self._prefix, scope), receive, send)
        if is_prefixed and _same(request.cookies.get(_COOKIE, ""), self._cookie):
            return await self._app(scope, receive, send)
        reply = await self._sign_in(Request(scope, receive)) if scope["type"] == "http" else _no_token(scope)
        return await reply(scope, receive, send)

    async def _sign_in(self, request: Request) -> ASGIApp:
        """Set the cookie if the address or the form has the token, and else ask for it."""
        given = request.query_params.get("token") or await _token_in_form(request)
        if _same(given, self._token):
            page = _page(200, self._prefix)
            page.set_cookie(_COOKIE, self._cookie, path=self._prefix, httponly=True, samesite="lax")
            return page
        if "text/html" in request.headers.get("accept", ""):
            return _page(401, "refused" if given else "")
        return _no_token(request.scope)


def secret_prefix(token: str, port: int) -> str:
    """The path under which pages are served. With the same token, browsers stay signed in after a restart."""
    return "/s-" + _derive(token, f"prefix on port {port}")[:20]


def _derive(token: str, purpose: str) -> str:
    return hmac.new(token.encode(), purpose.encode(), "sha256").hexdigest()


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(), secret.encode())


def _has_bearer(request: HTTPConnection, token: str) -> bool:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and _same(given.strip(), token)


async def _token_in_form(request: Request) -> str:
    length = request.headers.get("content-length", "")
    if not re.fullmatch("[0-9]+", length) or int(length) > _FORM_BYTES or "transfer-encoding" in request.headers:
        return ""
    return parse_qs((await request.body()).decode(errors="replace")).get("token", [""])[0].strip()


def _under(prefix: str, scope: Scope) -> Scope:
    return {**scope, "path": prefix + scope["path"], "raw_path": prefix.encode() + scope["raw_path"]}


def _page(status: int, outcome: str) -> Response:
    text = _PAGE.read_text(encoding="utf-8").replace("{{ outcome }}", outcome)
    return HTMLResponse(text, status, _PAGE_HEADERS | (_CHALLENGE if status == 401 else {}))


def _no_token(scope: Scope) -> ASGIApp:
    return _refusal(scope, 401, "Send this server's token as `Authorization: Bearer TOKEN`.", _CHALLENGE)


def _refusal(scope: Scope, status: int, reason: str, headers: dict[str, str] | None = None) -> ASGIApp:
    return PlainTextResponse(reason, status, headers) if scope["type"] == "http" else WebSocketClose()
