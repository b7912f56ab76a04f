"""The clients of `features.py`: a browser on our pages, and programs that call `ehr mcp` and `ehr serve`."""

import asyncio
import shutil
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest.mock import patch

import httpx
import httpx2
import numpy as np
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from numpy.typing import ArrayLike
from playwright.sync_api import Page, sync_playwright
from workbench import SECONDS, Timing, Workbench, cpu_seconds, script

from ehr_pipeline_tests.project import FIRST_CALLS
from ehr_pipeline_tests.servers import BEARER

REQUESTS = 100
OWN_MS = 20
"""The target for `ehr serve`'s own time, at the 95th percentile."""
_MODEL_SECONDS = 0.005
_ONLY_LOOPBACK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
_TIME_THE_TOOL = f"""
import statistics, timeit
from ehr_pipeline.api.serving import toolbox
with toolbox("sql", None) as (tools, stores):
    call = lambda: tools.call(stores, "run_sql", {FIRST_CALLS["run_sql"]})
    print(statistics.median(timeit.repeat(call, number=1, repeat={REQUESTS})))
"""


@contextmanager
def browser_page() -> Iterator[Page]:
    """A page in a new Chromium, so that no workbench gains from another's cache."""
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium") or shutil.which("google-chrome")
        page = playwright.chromium.launch(executable_path=chromium, args=[_ONLY_LOOPBACK]).new_page()
        page.set_default_timeout(180_000)
        yield page


def visit(bench: Workbench, address: str, selector: str) -> None:
    """Load a page of the running server, until it shows what the selector finds."""
    bench.page.goto(bench.url + bench.filled(address))
    bench.page.locator(selector).first.wait_for()


def visit_streamlit(bench: Workbench, query: str, selector: str) -> None:
    visit(bench, f"/?{query}", selector)
    _wait_for_streamlit(bench.page)


def chat(bench: Workbench) -> None:
    """Send a message from the page that is open, and wait for its answer."""
    bench.page.get_by_test_id("stChatInputTextArea").fill("Cough and fever for three days. Workup?")
    bench.page.keyboard.press("Enter")
    bench.page.get_by_text("Get a chest X-ray").first.wait_for()
    _wait_for_streamlit(bench.page)


def _wait_for_streamlit(page: Page) -> None:
    page.locator('[data-test-script-state="notRunning"]').wait_for()
    if errors := page.get_by_test_id("stException").all_inner_texts():
        raise RuntimeError(errors[0])


def open_report(bench: Workbench) -> None:
    bench.page.goto((bench.folder / ".ehr/report/index.html").as_uri())
    bench.page.screenshot()  # which waits until the page is laid out and painted


def call_tool(bench: Workbench, name: str, arguments: dict[str, object], times: int = REQUESTS) -> Timing:
    """The 95th percentile of calls to `ehr mcp`, and their mean processor time."""
    arguments = {key: bench.filled(value) if isinstance(value, str) else value for key, value in arguments.items()}

    async def calls() -> Timing:
        async with (
            httpx2.AsyncClient(headers=BEARER, timeout=SECONDS) as http,
            Client(streamable_http_client(f"{bench.url}/mcp", http_client=http)) as client,
        ):
            seconds, cpu = [], cpu_seconds()
            for _ in range(times):
                started = time.perf_counter()
                reply = await client.call_tool(name, arguments)
                seconds.append(time.perf_counter() - started)
                if reply.is_error:
                    raise RuntimeError(reply.content)
            return Timing(_p95(seconds), (cpu_seconds() - cpu) / times)

    with ThreadPoolExecutor() as thread:  # Playwright has this thread's event loop
        return thread.submit(asyncio.run, calls()).result()


def connect_to_tools(bench: Workbench) -> None:
    call_tool(bench, "search_patients", FIRST_CALLS["search_patients"], times=1)


def _complete(http: httpx.Client, bench: Workbench, question: str) -> None:
    body = {"messages": [{"role": "user", "content": question}]}
    http.post(f"{bench.url}/v1/chat/completions", json=body, headers=BEARER, timeout=SECONDS).raise_for_status()


def ask_once(bench: Workbench) -> None:
    with httpx.Client() as http:
        _complete(http, bench, "How many patients are there?")


def ask_often(bench: Workbench) -> Timing:
    """The 95th percentile of questions to `ehr serve`, each of two turns and a query, and whose time it is.

    The server's own time is what is left of each without the model's and the tool's. So it includes three hops over
    loopback. The tool's is the median of the same call, made directly.
    """
    tool, turns = float(bench.python("-c", _TIME_THE_TOOL)), []

    def timed(request: dict) -> object:
        started = time.perf_counter()
        time.sleep(_MODEL_SECONDS)
        turns.append(time.perf_counter() - started)
        return script(request)

    whole, model, cpu = [], [], cpu_seconds()
    with httpx.Client() as http, patch.object(bench.endpoint, "script", timed):
        for number in range(REQUESTS):
            turns.clear()
            started = time.perf_counter()
            _complete(http, bench, f"How many patients were there on day {number}?")
            whole.append(time.perf_counter() - started)
            model.append(sum(turns))
    own = 1000 * _p95(np.subtract(whole, model) - tool)
    remark = (
        f"its own time is {own:.1f} ms at the 95th percentile, beside the model's {1000 * _p95(model):.1f} ms and the "
        f"tool's {1000 * tool:.1f} ms (target: under {OWN_MS} ms) {'met' if own < OWN_MS else 'MISSED'}"
    )
    return Timing(_p95(whole), (cpu_seconds() - cpu) / REQUESTS, remark)


def _p95(seconds: ArrayLike) -> float:
    return float(np.quantile(seconds, 0.95))
