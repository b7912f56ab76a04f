"""The `ehr` command. Each command reads its arguments, calls the layers below and prints.

Commands import those layers inside their function, so that `ehr --help` loads no engine.
"""

import atexit
import gc
import signal
import sys
from pkgutil import resolve_name

import click

from ehr_pipeline.cli.printing import note
from ehr_pipeline.workspace import environment
from ehr_pipeline.workspace.disk import full_disk_explained
from ehr_pipeline.workspace.errors import EhrError

COMMANDS = {
    "run": "run:run",
    "doctor": "run:doctor",
    "build": "building:build",
    "verify": "building:verify",
    "status": "cells:status",
    "questions": "building:questions",
    "tool": "tools:tool",
    "mcp": "tools:mcp",
    "exam": "exam:command",
    "export": "cells:export",
    "show": "cells:show",
    "report": "report:command",
    "compare": "compare:command",
    "tune": "tune:command",
    "serve": "serve:command",
    "judge-check": "judge_check:command",
    "knowledge": "knowledge:command",
    "safety": "assistant:safety",
    "ask": "assistant:ask",
    "ingest": "assistant:ingest",
    "document": "assistant:document",
    "ui": "pages:ui",
    "forget": "cells:forget",
    "clean": "building:clean",
    "dev": "pages:dev",
    "generate": "building:generate",
}
"""Each command's module in this package and its name there, in the order of `ehr --help`."""


class _Commands(click.Group):
    """Imports a command only when it is used."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return resolve_name(f"{__name__}.{COMMANDS[cmd_name]}")


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="ehr-pipeline")
def ehr() -> None:
    """Find out how a language model should read patient records. Research software, not a medical device.

    Begin with `ehr run`, which needs no key. Settings come from ehr.toml, then EHR_* variables, then flags. The exit
    status is 0 when all is done, 1 when cells or checks are outstanding, and 2 for bad input.
    """


def main() -> None:
    gc.set_threshold(100_000)  # at the default, tracing the engines' modules and a plan's cells is a seventh of a run
    atexit.register(gc.freeze)  # or Python traces every object once more, for up to a second, before it exits
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # being terminated cleans up as Ctrl-C does
    try:
        with environment.borrowed(), full_disk_explained():
            ehr(prog_name="ehr")
    except EhrError as error:
        note(f"ehr: {error}")
        sys.exit(error.exit_status)
    except OSError as error:
        note(f"ehr: {error}. Mend that and run the same command again.")
        sys.exit(EhrError.exit_status)
