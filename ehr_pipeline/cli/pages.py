"""The commands that serve pages: `ehr ui` and `ehr dev`."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ehr_pipeline.cli import options
from ehr_pipeline.cli.printing import LISTENER, note

if TYPE_CHECKING:
    from ehr_pipeline.workspace.settings import Settings


_STREAMLIT_OPTIONS = {
    "STREAMLIT_SERVER_HEADLESS": "true",
    "STREAMLIT_SERVER_FILE_WATCHER_TYPE": "none",
    "STREAMLIT_BROWSER_GATHER_USAGE_STATS": "false",
    "STREAMLIT_CLIENT_TOOLBAR_MODE": "minimal",
    "STREAMLIT_LOGGER_LEVEL": "warning",
}


@click.command("ui")
@options.port(8501)
@options.assistant_model
def ui(port: int, assistant_model: str | None) -> None:
    """Serve the assistant, patient pages and results to a browser.

    It listens on loopback. Sign in by opening the printed address, or with EHR_TOKEN if that is set. Not a medical
    device.
    """
    from ehr_pipeline.web.server import Server
    from ehr_pipeline.workspace.settings import load_settings

    os.environ["EHR_ASSISTANT_MODEL"] = load_settings(assistant_model=assistant_model).assistant_model or ""
    with Server(port, note) as server:
        os.environ.update(_STREAMLIT_OPTIONS, STREAMLIT_SERVER_BASE_URL_PATH=server.prefix)
        import streamlit  # only now, since it reads its options once

        server.serve_pages(streamlit.App(Path(__file__).parents[1] / "web" / "app.py"))


@click.command("dev")
@options.port(3000)
@options.host
@click.option("--only", type=click.Choice(["webserver", "daemon", "worker"]), help="Run this service alone.")
def dev(port: int, host: str, only: str | None) -> None:
    """Serve the Dagster UI and its daemon.

    A new workspace is built first. Sign in by opening the printed address, or with EHR_TOKEN if that is set.
    """
    from ehr_pipeline.orchestration import services
    from ehr_pipeline.web.server import Server
    from ehr_pipeline.workspace.settings import load_settings

    settings = load_settings()
    if only == "worker":
        services.become_worker(settings)
    has_daemon = only != "webserver"
    with ExitStack() as stack:
        server = None if only == "daemon" else stack.enter_context(Server(port, note, host))
        if has_daemon:
            stack.enter_context(services.daemon_lock(settings))
        _prepare_workspace(settings, has_daemon)
        running = stack.enter_context(services.Services(settings))
        if server:
            app = running.start_webserver(server.prefix)
        if has_daemon:
            running.start_daemon()
        if server:
            server.serve_pages(app, running.are_alive)
        else:
            running.wait()


def _prepare_workspace(settings: "Settings", has_daemon: bool) -> None:
    """Erase what Dagster may no longer show. For a daemon, build a new workspace and add the planned partitions."""
    from ehr_pipeline.api import building
    from ehr_pipeline.builds.manifest import Manifest
    from ehr_pipeline.orchestration.partitions import offer
    from ehr_pipeline.orchestration.pipeline import Pipeline

    if has_daemon and not Manifest.read(settings.workspace).suites:
        building.build(settings, LISTENER)
    with Pipeline(settings) as pipeline, building.on_demand(pipeline) as launch:
        if has_daemon:
            offer(launch().instance, pipeline.plan.partitions)
