"""`ehr ui`: the chat, the patient pages and the cell browser."""

import os
from pathlib import Path

import click

from ehr_pipeline.cli import options
from ehr_pipeline.cli.printing import note

_STREAMLIT_OPTIONS = {
    "STREAMLIT_SERVER_HEADLESS": "true",
    "STREAMLIT_SERVER_FILE_WATCHER_TYPE": "none",
    "STREAMLIT_BROWSER_GATHER_USAGE_STATS": "false",
    "STREAMLIT_CLIENT_TOOLBAR_MODE": "minimal",
    "STREAMLIT_LOGGER_LEVEL": "warning",
}


@click.command("ui")
@click.option("--port", type=click.IntRange(1, 65535), default=8501, help="Default: 8501.")
@options.assistant_model
def command(port: int, assistant_model: str | None) -> None:
    """Serve the chat, patient graph, timeline, documents and benchmark viewer on loopback. Not a medical device.

    Sign in by opening the printed address, or with EHR_TOKEN if that is set.
    """
    from ehr_pipeline.web.server import Server
    from ehr_pipeline.workspace.settings import load_settings

    os.environ["EHR_ASSISTANT_MODEL"] = load_settings(assistant_model=assistant_model).assistant_model or ""
    with Server(port, note) as server:
        os.environ.update(_STREAMLIT_OPTIONS, STREAMLIT_SERVER_BASE_URL_PATH=server.prefix)
        import streamlit  # only now, since it reads its options once

        server.serve_pages(streamlit.App(Path(__file__).parents[1] / "web" / "app.py"))
