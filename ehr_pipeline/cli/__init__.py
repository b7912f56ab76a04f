"""The `ehr` command. Each command reads its arguments, calls the layers below and prints.

Commands import those layers inside their function, so that `ehr --help` loads no engine.
"""

import signal
import sys
from importlib import import_module

import click

from ehr_pipeline.workspace import environment
from ehr_pipeline.workspace.disk import full_disk_explained
from ehr_pipeline.workspace.errors import EhrError

COMMANDS = (
    "run",
    "doctor",
    "build",
    "verify",
    "status",
    "questions",
    "tool",
    "mcp",
    "exam",
    "export",
    "show",
    "report",
    "compare",
    "judge-check",
    "knowledge",
    "safety",
    "ask",
    "ingest",
    "document",
    "ui",
    "forget",
    "clean",
    "dev",
    "generate",
)


class _Commands(click.Group):
    """Finds each command as `command` in the module of its name."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return import_module(f"ehr_pipeline.cli.{cmd_name.replace('-', '_')}").command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="ehr-pipeline")
def ehr() -> None:
    """Find out how a language model should read patient records. Research software, not a medical device."""


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # being terminated cleans up as Ctrl-C does
    try:
        with environment.borrowed(), full_disk_explained():
            ehr(prog_name="ehr")
    except EhrError as error:
        click.echo(f"ehr: {error}", err=True)
        sys.exit(error.exit_status)
    except OSError as error:
        click.echo(f"ehr: {error}. Mend that and run the same command again.", err=True)
        sys.exit(EhrError.exit_status)
