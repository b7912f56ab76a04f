"""The HTTP server of `ehr ui`, `ehr dev`, `ehr serve` and `ehr mcp --port`. None of them opens another port."""

import logging
import os
import re
import secrets
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Self

import uvicorn
from starlette.types import ASGIApp

from ehr_pipeline.web import sign_in
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.hosts import Host


class Server:
    """Takes its port at once, so that a command which cannot have it fails before it starts anything."""

    def __init__(self, port: int, announce: Callable[[str], None], host: str = "127.0.0.1") -> None:
        given = os.environ.get("EHR_TOKEN", "")
        if not re.fullmatch("[!-~]*", given):
            raise EhrError("EHR_TOKEN is sent in a header, so it must be ASCII with no space. Set it to another.")
        self._token, self._is_token_given = given or secrets.token_hex(24), bool(given)
        self._host, self._announce = host, announce
        self._url = f"http://{Host('127.0.0.1' if host in ('0.0.0.0', '::') else host, port)}"
        self.prefix = sign_in.secret_prefix(self._token, port)
        """The path under which the app of `serve_pages` must serve."""
        try:
            self._socket = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as error:
            raise EhrError(f"Port {port} of {host} is in use, or not yours to take. Give --port another.") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    def serve_pages(self, app: ASGIApp, is_healthy: Callable[[], bool] = lambda: True) -> None:
        """Serve browsers and programs until Ctrl-C or SIGTERM, or until `is_healthy` returns false."""
        if self._is_token_given:
            self._announce(f"Open {self._url}/ and sign in with the value of EHR_TOKEN.")
        else:
            self._announce(f"To sign in, open {self._url}/?token={self._token}")
        self._run(sign_in.SignInRequired(app, self._token, self.prefix), is_healthy)

    def serve_api(self, app: ASGIApp, path: str, is_sensitive: bool) -> None:
        """Serve programs until Ctrl-C or SIGTERM. They need the token if the data is sensitive or EHR_TOKEN is set."""
        if is_sensitive or self._is_token_given:
            shown = "$EHR_TOKEN" if self._is_token_given else self._token
            self._announce(f"Serving at {self._url}{path} to clients that send Authorization: Bearer {shown}")
            app = sign_in.TokenRequired(app, self._token)
        else:
            self._announce(f"Serving at {self._url}{path} with no token, since the data is not sensitive.")
        self._run(app, lambda: True)

    def _run(self, app: ASGIApp, is_healthy: Callable[[], bool]) -> None:
        async def stop_if_unhealthy() -> None:
            if not is_healthy():
                server.should_exit = True

        config = uvicorn.Config(
            sign_in.SameOriginOnly(app, self._host),
            log_level="warning",
            callback_notify=stop_if_unhealthy,
            timeout_notify=1,
            timeout_graceful_shutdown=3,
        )
        # The sign-in address holds the token. Streamlit would undo `access_log=False`.
        logging.getLogger("uvicorn.access").disabled = True
        server = uvicorn.Server(config)
        with suppress(KeyboardInterrupt):
            server.run([self._socket])
