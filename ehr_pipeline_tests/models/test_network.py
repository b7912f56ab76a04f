"""The guarded client. Every server and proxy here is the test's own, on loopback."""

import asyncio
import gzip
import itertools

import httpx
import pytest

from ehr_pipeline.models import network
from ehr_pipeline.models.guard import Guard, HostRefusedError
from ehr_pipeline_tests.endpoint import Endpoint, Raw


def post(url, *allowed):
    async def go():
        async with network.client(Guard(allowed or None), "the test") as client:
            return await client.post(url, json={"name": "Ada"}, follow_redirects=True)

    return asyncio.run(go())


def only(endpoint):
    return f"localhost:{endpoint.server_port}"


def test_a_redirect_is_followed_only_to_an_allowed_host():
    with Endpoint(lambda _: "Hello") as other, Endpoint(lambda _: Raw(307, b"", {"Location": other.url})) as first:
        with pytest.raises(HostRefusedError, match=str(other.server_port)):
            post(first.url, only(first))
        assert other.requests == []
        assert post(first.url, only(first), only(other)).is_success


@pytest.mark.parametrize(
    ("no_proxy", "is_direct"), [(".localhost", True), ("localhost:{port}", True), ("*", True), ("other", False)]
)
def test_a_proxy_gets_a_request_only_where_the_guard_has_checked_it(no_proxy, is_direct, monkeypatch):
    with Endpoint(lambda _: "Hello") as server, Endpoint(lambda _: "Hello") as proxy:
        monkeypatch.setenv("http_proxy", proxy.root)
        monkeypatch.setenv("no_proxy", no_proxy.format(port=server.server_port))
        url = f"http://{only(server)}"
        if not is_direct:
            with pytest.raises(HostRefusedError, match="through the proxy"):
                post(url, only(server))
        post(url, only(server), *([] if is_direct else [only(proxy)]))
    assert (len(server.requests), len(proxy.requests)) == ((1, 0) if is_direct else (0, 1))


def test_a_reply_is_refused_while_it_is_read_by_its_size_after_decompression():
    packed = {"Content-Encoding": "gzip"}
    for reply in (Raw(200, itertools.repeat(b" " * 2**20)), Raw(200, gzip.compress(b" " * 33_000_000, 1), packed)):
        with Endpoint(lambda _, reply=reply: reply) as server, pytest.raises(network.ReplyTooLargeError, match="32 MB"):
            post(server.url)
    with Endpoint(lambda _: Raw(200, gzip.compress(b"small"), packed)) as server:
        assert post(server.url).text == "small"


def test_no_compression_is_offered_that_cannot_be_read_and_no_cookie_is_kept():
    async def go(url):
        for _ in range(2):
            await network.client(Guard(), "the test", {"Accept-Encoding": "unknown"}).post(url)

    with Endpoint(lambda _: Raw(200, {}, {"Set-Cookie": "session=1"})) as server:
        asyncio.run(go(f"http://{only(server)}"))
    headers = server.requests[-1]["headers"]
    assert "gzip" in headers["accept-encoding"] and "unknown" not in headers["accept-encoding"]
    assert "cookie" not in headers


def test_a_server_that_is_down_is_told_from_one_that_breaks_off():
    with Endpoint(lambda _: Raw(200, None)) as server, pytest.raises(httpx.ReadError):
        post(server.url)
    with pytest.raises(httpx.ConnectError):
        post(server.url)
