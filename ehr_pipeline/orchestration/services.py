"""Dagster's long-running processes, each started on the workspace's instance."""

import os
import sys
import sysconfig
from pathlib import Path
from typing import NoReturn

from ehr_pipeline.orchestration.instance import MODULE, environment
from ehr_pipeline.workspace.settings import Settings

_CODE = ("-m", MODULE)


def command(service: str, host: str, port: int) -> list[str]:
    address = ("--host", host, "--port", str(port))
    name = ("--hostname", f"{os.getpid()}@%h")
    arguments = {
        "dev": ("-m", "dagster", "dev", *_CODE, *address),
        "webserver": ("-m", "dagster_webserver", *_CODE, *address),
        "daemon": (str(Path(sysconfig.get_path("scripts"), "dagster-daemon")), "run", *_CODE),
        "worker": ("-m", "celery", "-A", f"{__package__}.worker", "worker", "--pool=threads", "--concurrency=1", *name),
    }[service]
    return [sys.executable, *arguments]


def become(service: str, settings: Settings, host: str = "127.0.0.1", port: int = 3000) -> NoReturn:
    """Replace this process, so that signals reach the service itself."""
    path = {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])}
    quiet = {"PYTHONWARNINGS": os.environ.get("PYTHONWARNINGS", "ignore")}
    os.execve(sys.executable, command(service, host, port), os.environ | environment(settings) | path | quiet)
