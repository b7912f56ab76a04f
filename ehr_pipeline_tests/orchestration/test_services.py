"""Whom `ehr dev` lets in, and what it leaves behind."""

from pathlib import Path
from urllib.parse import quote

import httpx
import pytest

from ehr_pipeline.orchestration.instance import open_instance
from ehr_pipeline.workspace.settings import load_settings
from ehr_pipeline_tests.orchestration.conftest import Ui
from ehr_pipeline_tests.project import wait_for
from ehr_pipeline_tests.servers import (
    BEARER,
    TOKEN,
    assert_closed_to_strangers,
    family,
    free_port,
    is_running,
    listening,
    neighbour,
)

SENDS_EVERY_WAY = """async address => {
    await fetch(address, {mode: "no-cors", credentials: "include"});
    await fetch(address, {mode: "no-cors", credentials: "include", method: "POST"});
    await new Promise(done => Object.assign(new Image(), {onerror: done, onload: done, src: address}));
}"""


def try_to_launch_from_another_port(ui, page, launch):
    """With a browser that is signed in, and even with the secret prefix."""
    ui.sign_in(page)
    prefix = page.evaluate("localStorage.getItem('ehr-prefix')")
    with neighbour("another page") as (other, _):
        for root in (ui.url, ui.url + prefix):
            page.goto(other)
            page.evaluate(SENDS_EVERY_WAY, address := f"{root}/graphql?query={quote(launch)}")
            page.evaluate("address => { location = address }", address)
            page.get_by_text("Send a mutation by POST").wait_for()


@pytest.mark.slow
def test_it_is_closed_to_strangers_starts_once_and_stops_whole(project, serve, browser):
    project.configure('approaches = ["llm-only"]')
    project.endpoint.script = lambda _: wait_for(lambda: first.poll() is not None, 600) and "ANSWER: late"
    first = serve("--port", port := free_port())
    ui = Ui(port)
    assert_closed_to_strangers(first, port, TOKEN, "/server_info", "/graphql", subprotocols=["graphql-ws"])
    sockets = [Path(address) for address in listening(first, "unix") if address.startswith("/")]
    assert sockets and not any(socket.parent.stat().st_mode & 0o077 for socket in sockets)

    launch = f"mutation {{launchRun(executionParams: {{selector: {ui.selector(jobName='backfill')}}}) {{__typename}}}}"
    try_to_launch_from_another_port(ui, browser.new_page(), launch)
    assert httpx.get(f"{ui.url}/graphql", params={"query": launch}, headers=BEARER).status_code == 405
    assert not ui.runs("backfill")

    assert "is in use" in project.here("dev", "--port", port, status=2).stderr
    assert "Another `ehr dev`" in project.here("dev", "--port", free_port(), status=2).stderr

    ui.ask(launch)
    wait_for(lambda: project.endpoint.requests, 300)
    started = family(first)
    assert not any(TOKEN in " ".join(each.cmdline()) for each in started if is_running(each))
    first.terminate()
    assert first.wait(60) == 0
    wait_for(lambda: not any(map(is_running, started)), 30)
    assert not any(TOKEN.encode() in path.read_bytes() for path in project.folder.rglob("*") if path.is_file())


@pytest.mark.slow
def test_a_web_server_alone_shows_no_run_from_before_the_data_became_sensitive(project, serve):
    with open_instance(load_settings()) as instance:
        assert instance.get_runs()
    project.configure("sensitive = true")
    serve("--only", "webserver", "--port", port := free_port())
    assert not Ui(port).runs()
