"""The real MCP client against a scripted server that speaks streamable HTTP on loopback."""

import asyncio

import pytest

from ehr_pipeline.models.guard import Guard
from ehr_pipeline.tools.restarts import NotStartedError, keep_running
from ehr_pipeline.tools.session import HttpAddress
from ehr_pipeline_tests.endpoint import Endpoint, Raw


class Sessions:
    """A server whose every session expires after one call."""

    def __init__(self):
        self.opened, self.live = 0, set()

    def __call__(self, request):
        method, session = request.get("method"), request["headers"].get("mcp-session-id")
        if "id" not in request:
            return Raw(202 if method else 405, b"")
        headers = {}
        if method == "initialize":
            self.opened += 1
            self.live.add(str(self.opened))
            headers["Mcp-Session-Id"] = self.opened
            result = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "s", "version": "1"}}
        elif session not in self.live:
            return Raw(404, b"")
        elif method == "tools/list":
            result = {"tools": [{"name": "count", "inputSchema": {"type": "object"}}]}
        else:
            self.live.remove(session)
            result = {"content": [{"type": "text", "text": "7"}]}
        return Raw(200, {"jsonrpc": "2.0", "id": request["id"], "result": result}, headers)


def count(times, url, *allowed):
    async def go():
        async with keep_running("clinic", HttpAddress(url, {}, Guard(allowed or None)), 30, 60) as session:
            return [await session.call("count", {}) for _ in range(times)]

    return asyncio.run(go())


def test_a_session_that_has_expired_is_replaced():
    with Endpoint(Sessions()) as server:
        assert count(5, server.url) == ["7"] * 5 and server.script.opened == 5


def test_neither_a_proxy_nor_a_redirect_gets_past_the_guard(monkeypatch):
    with Endpoint(Sessions()) as server, Endpoint(Sessions()) as other:
        host = f"localhost:{server.server_port}"
        monkeypatch.setenv("http_proxy", other.root)
        monkeypatch.setenv("no_proxy", ".localhost")
        assert count(1, f"http://{host}", host) == ["7"]
        monkeypatch.setenv("no_proxy", "")
        with pytest.raises(NotStartedError, match="through the proxy"):
            count(1, server.url, host)
        monkeypatch.delenv("http_proxy")
        server.script = lambda _: Raw(307, b"", {"Location": other.url})
        with pytest.raises(NotStartedError):
            count(1, server.url, host)
        assert other.requests == []
