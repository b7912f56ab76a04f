"""The server and its sign-in, on a real port, in front of an app that echoes what reaches it."""

import threading
from contextlib import ExitStack

import httpx
import pytest
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route, WebSocketRoute
from starlette.testclient import TestClient

from ehr_pipeline.web.server import Server
from ehr_pipeline.web.sign_in import SameOriginOnly
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline_tests.servers import BEARER, TOKEN, free_port, neighbour, websocket_status


class Echo:
    def __init__(self, port):
        self.port, self.url, self.said, self.reached = port, f"http://127.0.0.1:{port}", [], []
        self._server, self._is_wanted = Server(port, self.said.append), True
        self.prefix = self._server.prefix
        app = Starlette(
            routes=[Route("/{any:path}", self._page, methods=["GET", "PUT"]), WebSocketRoute("/{any:path}", self._talk)]
        )
        self._thread = threading.Thread(target=self._server.serve_pages, args=(app, lambda: self._is_wanted))
        self._thread.start()

    async def _page(self, request):
        self.reached.append(request.url.path)
        return PlainTextResponse(f"{request.url.path}?{request.url.query} {len(await request.body())} bytes")

    async def _talk(self, websocket):
        self.reached.append(websocket.url.path)
        await websocket.accept()
        await websocket.close()

    def stop(self):
        self._is_wanted = False
        self._thread.join()


@pytest.fixture(scope="module")
def _shared():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EHR_TOKEN", TOKEN)
        server = Echo(free_port())
    yield server
    server.stop()


@pytest.fixture
def echo(_shared):
    _shared.reached.clear()
    return _shared


def test_a_program_with_the_token_uses_plain_paths(echo):
    reply = httpx.put(f"{echo.url}/upload?a=1", content=bytes(3_000_000), headers=BEARER)
    assert reply.text == f"{echo.prefix}/upload?a=1 3000000 bytes"


@pytest.mark.parametrize("header", ["", "Bearer", f"Bearer {TOKEN}x", f"Basic {TOKEN}", "Bearer é".encode()])
def test_nothing_reaches_the_app_without_the_token(echo, header):
    for path in ("/", f"{echo.prefix}/", "/?token=", "/?token=%FF", "/%C3%A9"):
        reply = httpx.get(echo.url + path, headers={"Authorization": header, "Accept": "text/html"})
        assert reply.status_code == 401 and echo.prefix not in reply.text and not reply.cookies
    assert not echo.reached


@pytest.mark.parametrize("origin", ["http://elsewhere.test", "http://127.0.0.1:1", "http://127.0.0.1", "null", ""])
def test_another_origin_never_reaches_the_app(echo, origin):
    headers = BEARER | {"Origin": origin}
    assert httpx.get(echo.url, headers=headers).status_code == websocket_status(echo.port, "/", headers) == 403
    assert not echo.reached


@pytest.mark.parametrize(
    ("bound_to", "host", "status"),
    [
        ("127.0.0.1", "localhost:9000", 200),
        ("127.0.0.1", "[::1]:9000", 200),
        ("127.0.0.1", "localhost.elsewhere.test", 403),
        ("127.0.0.1", "192.0.2.7", 403),
        ("127.0.0.1", "localhost:port", 403),
        ("127.0.0.1", "", 403),
        ("0.0.0.0", "192.0.2.7:3000", 200),
        ("0.0.0.0", "elsewhere.test", 403),
        ("ward.test", "Ward.test:3000", 200),
        ("ward.test", "elsewhere.test", 403),
    ],
)
def test_which_hosts_are_ours(bound_to, host, status):
    client = TestClient(SameOriginOnly(PlainTextResponse("reached"), bound_to))
    assert client.get("/", headers={"Host": host}).status_code == status


def test_the_cookie_is_not_the_token_and_works_only_under_the_prefix(echo):
    [value] = httpx.post(echo.url, data={"token": TOKEN}).cookies.values()
    cookie = {"Cookie": f"ehr-session={value}"}
    assert TOKEN not in value and websocket_status(echo.port, f"{echo.prefix}/", cookie) == 101
    assert httpx.get(f"{echo.url}{echo.prefix}/", headers=cookie).status_code == 200
    assert httpx.get(echo.url, headers=cookie).status_code == 401


def test_a_token_that_the_user_set_is_never_printed(echo):
    httpx.get(f"{echo.url}/?token={TOKEN}")
    assert echo.said == [f"Open {echo.url}/ and sign in with the value of EHR_TOKEN."]


def test_a_taken_port_and_a_token_that_no_header_can_hold_are_refused(echo, monkeypatch):
    with pytest.raises(EhrError, match="is in use"):
        Server(echo.port, print)
    monkeypatch.setenv("EHR_TOKEN", "two words")
    with pytest.raises(EhrError, match="EHR_TOKEN"):
        Server(free_port(), print)


@pytest.mark.slow
def test_a_browser_signs_in_keeps_its_links_and_gives_another_port_nothing(browser, monkeypatch):
    page, port = browser.new_page(), free_port()

    def shown():
        return page.locator("pre").inner_text().removeprefix(server.prefix)

    def enter(token):
        page.get_by_label("Token").fill(token)
        page.get_by_role("button", name="Sign in").click()

    with ExitStack() as stack:
        server = Echo(port)
        stack.callback(lambda: server.stop())
        page.goto(f"{server.url}/runs?id=7#end")
        enter("wrong")
        page.get_by_text("That is not this server's token").wait_for()
        enter(server.said[0].rpartition("=")[2])
        assert shown() == "/runs?id=7 0 bytes" and page.url.endswith("#end")
        bookmark = page.url

        other, seen = stack.enter_context(neighbour(f'<a href="{server.url}/assets?a=b">link</a>'))
        page.evaluate("address => { location = address }", other)
        page.get_by_text("link").click()
        assert shown() == "/assets?a=b 0 bytes"
        assert seen and not any("ehr-session" in headers or server.prefix in headers for headers in seen)

        monkeypatch.setenv("EHR_TOKEN", TOKEN)
        server.stop()
        server = Echo(port)
        page.goto(bookmark)
        enter(TOKEN)
        assert shown() == "/runs?id=7 0 bytes"

        server.stop()
        server = Echo(port)
        page.goto(bookmark)
        assert shown() == "/runs?id=7 0 bytes"
