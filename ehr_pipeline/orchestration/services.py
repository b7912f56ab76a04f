"""Dagster's long-running services, on the workspace's instance. None of them opens a port."""

import json
import os
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from subprocess import Popen
from typing import NoReturn, Self

import dagster as dg
from filelock import Timeout
from starlette.applications import Starlette
from starlette.datastructures import QueryParams
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from ehr_pipeline.orchestration.instance import MODULE, environment
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.settings import Settings
from ehr_pipeline.workspace.supervisor import supervised


class Services:
    """The services that one `ehr dev` has started. They stop when it leaves this context, or when it dies."""

    def __init__(self, settings: Settings) -> None:
        self._stack = ExitStack()
        self._processes: dict[str, Popen[bytes]] = {}
        self._variables = _variables(settings)
        self._code = ["-m", MODULE]

    def __enter__(self) -> Self:
        # Dagster's code servers ask for no token. They listen on Unix sockets in TMPDIR, so that is made private.
        self._folder = Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="ehr-")))
        self._variables["TMPDIR"] = str(self._folder)
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        with self._stack:
            if not error:
                self._require_alive()

    def start_webserver(self, prefix: str) -> ASGIApp:
        """Start a code server, and return Dagster's UI on it as an ASGI app that serves under `prefix`."""
        # Dagster documents only a command, which opens a port to all. These are the parts that its module is made of.
        from dagster_webserver import cli

        workspace = self._start_code_server()
        os.environ.update(self._variables)
        instance = self._stack.enter_context(dg.DagsterInstance.get())
        instance.optimize_for_webserver(
            cli.DEFAULT_DB_STATEMENT_TIMEOUT, cli.DEFAULT_POOL_RECYCLE, cli.DEFAULT_POOL_MAX_OVERFLOW
        )
        target = cli.workspace_opts_to_load_target(cli.WorkspaceOpts(workspace=[str(workspace)]))
        context = self._stack.enter_context(cli.WorkspaceProcessContext(instance, target, version=dg.__version__))
        return _without_mutations_by_get(cli.create_app_from_workspace_process_context(context, prefix))

    def start_daemon(self) -> None:
        """It shares the web server's code server, if there is one, so that a reload in the UI reaches both."""
        self._start("daemon", str(Path(sysconfig.get_path("scripts"), "dagster-daemon")), "run", *self._code)

    def are_alive(self) -> bool:
        return all(process.poll() is None for process in self._processes.values())

    def wait(self) -> None:
        """Block until Ctrl-C or SIGTERM, or until a service ends."""
        with suppress(KeyboardInterrupt):
            while self.are_alive():
                time.sleep(0.5)

    def _start_code_server(self) -> Path:
        """Return a workspace file that points at it, once it listens."""
        socket, workspace = self._folder / "code", self._folder / "workspace.yaml"
        self._start("code server", "-m", "dagster", "code-server", "start", "--socket", str(socket), *self._code)
        location = {"grpc_server": {"socket": str(socket), "location_name": MODULE}}
        workspace.write_text(json.dumps({"load_from": [location]}), encoding="utf-8")
        self._code = ["--workspace", str(workspace)]
        while not socket.exists():
            self._require_alive()
            time.sleep(0.1)
        return workspace

    def _start(self, name: str, *arguments: str) -> None:
        self._processes[name] = self._stack.enter_context(supervised([sys.executable, *arguments], self._variables))

    def _require_alive(self) -> None:
        for name, process in self._processes.items():
            if process.poll() is not None:
                raise EhrError(f"Dagster's {name} has stopped. Mend what its log says, and start `ehr dev` again.")


@contextmanager
def daemon_lock(settings: Settings) -> Iterator[None]:
    """Two daemons on one instance would each launch its queued runs, sensors and schedules."""
    try:
        held = settings.workspace.lock("daemon").acquire(blocking=False)
    except Timeout:
        raise EhrError(
            "Another `ehr dev` runs this workspace's daemon. Stop it, or add `--only webserver` for a second UI."
        ) from None
    with held:
        yield


def become_worker(settings: Settings) -> NoReturn:
    """Replace this process, so that signals reach Celery itself."""
    if not settings.broker_url:
        raise EhrError("A worker needs a broker. Set EHR_BROKER_URL to a Redis URL.")
    celery = [sys.executable, "-m", "celery", "-A", f"{__package__}.worker", "worker"]
    options = ["--pool=threads", "--concurrency=1", "--hostname", f"{os.getpid()}@%h"]
    os.execve(sys.executable, [*celery, *options], _variables(settings))


def _variables(settings: Settings) -> dict[str, str]:
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    return {"PYTHONWARNINGS": "ignore", **os.environ, **environment(settings), "PATH": path}


def _without_mutations_by_get(app: Starlette) -> ASGIApp:
    """Dagster would run a mutation that is in the address of a link or an image."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        is_graphql_get = scope.get("method") == "GET" and scope["path"].endswith("/graphql")
        if is_graphql_get and "mutation" in QueryParams(scope["query_string"]).get("query", ""):
            await PlainTextResponse("Send a mutation by POST.", 405, {"Allow": "POST"})(scope, receive, send)
        else:
            await app(scope, receive, send)

    return guarded
