"""An agent that is Python code reaches only the allowed hosts. Both hosts are servers on loopback."""

import asyncio
import platform
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from ehr_pipeline.approaches.agents import function, process
from ehr_pipeline.approaches.agents.firewall import Firewall
from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.models.guard import Guard, HostRefusedError
from ehr_pipeline.workspace.errors import ApproachStoppedError
from ehr_pipeline_tests.approaches.agents import calling_out
from ehr_pipeline_tests.endpoint import Endpoint

WITH_PROXIES = ["by_httpx", "by_async_httpx", "by_requests", "by_aiohttp"]
WAYS = [*WITH_PROXIES, "by_urllib", "by_socket"]
WAYS += ["from_a_new_pool", "from_an_old_pool", "from_a_thread_that_hides_its_error"]


@pytest.fixture
def allowed():
    with Endpoint(lambda request: "") as server:
        yield server


@pytest.fixture
def other():
    with Endpoint(lambda request: "") as server:
        yield server


def only(server):
    return Guard([f"localhost:{server.server_port}"])


def as_function(guard):
    return function.reach("mine", calling_out.answer, guard)


def as_configured(guard):
    return process.reach("mine", "calling_out:answer", Path(__file__).parent, guard, 60)


def outcomes(reach, texts):
    """The reply to each text, or "refused"."""

    async def ask_all():
        found = {}
        async with reach as ask:
            for text in texts:
                try:
                    found[text] = await ask(Ask(text, "name"), "ehr", 4, None)
                except HostRefusedError:
                    found[text] = "refused"
        return found

    return asyncio.run(ask_all())


@pytest.mark.parametrize("reach", [as_function, as_configured])
def test_every_way_out_reaches_the_allowed_host_and_no_other(reach, allowed, other):
    by_name = allowed.url.replace("127.0.0.1", "localhost")
    sent = [f"{way} {by_name}" for way in WAYS] + [f"{way} {allowed.url} {allowed.root}" for way in WITH_PROXIES]
    refused = [f"{way} {other.url}" for way in [*WAYS, "by_subprocess", "by_multiprocessing", "by_shell"]]
    for way in WITH_PROXIES:
        refused += [f"{way} {allowed.url} {other.root}", f"{way} {other.url} {allowed.root}"]
        refused += [f"{way} {other.url.replace('http', 'https')} {allowed.root}"]
    expected = dict.fromkeys(refused, "refused") | dict.fromkeys(sent, "sent")
    assert outcomes(reach(only(allowed)), expected) == expected
    assert (len(allowed.requests), other.requests) == (len(sent), [])


def test_a_proxy_variable_is_no_way_out(allowed, other, monkeypatch):
    for proxy, target in [(other, allowed), (allowed, other)]:
        monkeypatch.setenv("http_proxy", proxy.root)
        monkeypatch.setenv("no_proxy", "")
        texts = [f"{way} {target.url}" for way in ("by_httpx", "from_an_old_pool")]
        assert set(outcomes(as_function(only(allowed)), texts).values()) == {"refused"}
    assert allowed.requests == other.requests == []


@pytest.mark.parametrize("look_up", [socket.gethostbyname, lambda name: socket.getaddrinfo(name, 80)])
def test_a_name_that_is_not_allowed_is_not_looked_up(look_up):
    reach = function.reach("mine", lambda question: str(look_up(question.text)), Guard([]))
    assert outcomes(reach, ["localhost"]) == {"localhost": "refused"}


@pytest.mark.parametrize("entry", ["llm.example.org:443", "*.example.org:443"])
def test_an_allowed_name_allows_the_address_that_it_resolves_to(entry, monkeypatch):
    """The events are handed to the firewall and the resolver is a stand-in, so nothing is sent."""
    monkeypatch.setattr(socket, "getaddrinfo", lambda name, port: [(0, 0, 0, "", ("192.0.2.1", 0))])
    firewall = Firewall("mine", Guard([entry]))
    firewall.audit("socket.getaddrinfo", ("llm.example.org", 443), None)
    with socket.socket() as unconnected:
        firewall.audit("socket.connect", (unconnected, ("192.0.2.1", 443)), None)
        for address in [("192.0.2.1", 80), ("192.0.2.2", 443)]:
            with pytest.raises(PermissionError):
                firewall.audit("socket.connect", (unconnected, address), None)


def test_records_that_are_not_sensitive_go_anywhere(other):
    texts = [f"{way} {other.url}" for way in ("from_an_old_pool", "by_subprocess")]
    assert set(outcomes(as_function(Guard()), texts).values()) == {"sent"} and len(other.requests) == 2


def test_a_library_may_ask_the_system_what_it_is():
    reach = function.reach("mine", lambda question: platform.architecture(sys.executable)[0], Guard([]))
    assert outcomes(reach, ["bits"]) == {"bits": platform.architecture()[0]}


def test_a_connection_that_was_opened_before_the_run_stops_the_agent(allowed, other):
    with httpx.Client(verify=False) as client:
        client.post(other.url, json={})
        reach = function.reach("mine", lambda question: client.post(other.url, json={}).text, only(allowed))
        with pytest.raises(ApproachStoppedError, match="already has a connection open"):
            outcomes(reach, ["Who?"])
    assert len(other.requests) == 1


def test_the_callers_own_threads_are_free_during_the_run_and_its_pools_after_it(allowed, other):
    asked, pool = threading.Event(), ThreadPoolExecutor(1)
    callers = threading.Thread(target=lambda: asked.wait() and calling_out.by_requests(other.url))
    callers.start()

    def agent(question):
        asked.set()
        callers.join()
        return pool.submit(str, "done").result()

    assert outcomes(function.reach("mine", agent, only(allowed)), ["Who?"]) == {"Who?": "done"}
    pool.submit(calling_out.by_requests, other.url).result()
    calling_out.by_subprocess(other.url)
    assert len(other.requests) == 3


def test_a_thread_that_outlasts_the_run_stays_guarded(allowed, other):
    is_over, pool, sending = threading.Event(), ThreadPoolExecutor(1), []

    def agent(question):
        started = threading.Event()
        sending.append(pool.submit(lambda: (started.set(), is_over.wait(), calling_out.by_urllib(other.url))))
        return started.wait()

    outcomes(function.reach("mine", agent, only(allowed)), ["Who?"])
    is_over.set()
    assert "allow_hosts does not allow" in str(sending[0].exception()) and not other.requests
