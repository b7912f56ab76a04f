"""`ehr ui`: the chat, the patient pages and the cell browser."""

import os
import sys
from pathlib import Path

import click

from ehr_pipeline.cli import options
from ehr_pipeline.cli.printing import note

_FLAGS = (
    "--server.address=127.0.0.1",
    "--server.headless=true",
    "--server.fileWatcherType=none",
    "--browser.gatherUsageStats=false",
    "--client.toolbarMode=minimal",
    "--logger.hideWelcomeMessage=true",
)


@click.command("ui")
@click.option("--port", type=click.IntRange(1, 65535), default=8501, help="Default: 8501.")
@options.assistant_model
def command(port: int, assistant_model: str | None) -> None:
    """Serve the chat, patient graph, timeline, documents and benchmark viewer on loopback. Not a medical device."""
    from ehr_pipeline.workspace.settings import load_settings

    chosen = {"EHR_ASSISTANT_MODEL": load_settings(assistant_model=assistant_model).assistant_model or ""}
    note(f"The pages will be at http://127.0.0.1:{port}")
    app = Path(__file__).parents[1] / "web" / "app.py"
    words = [sys.executable, "-m", "streamlit", "run", str(app), f"--server.port={port}", *_FLAGS]
    os.execve(sys.executable, words, os.environ | chosen)
