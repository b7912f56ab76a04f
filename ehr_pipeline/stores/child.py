"""Start the stores' subprocesses: their command line, their environment, and their exit with the parent."""

import fcntl
import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

_INHERITED = (
    "PATH",
    "PYTHONPATH",
    "PYTHONHOME",
    "PYTHONUTF8",
    "LD_LIBRARY_PATH",
    "TMPDIR",
    "LANG",
    "LC_ALL",
    "LC_CTYPE",
)


def command(module: str, *arguments: object) -> list[str]:
    """Return the command that runs a module of this package. `-P` keeps the working folder off `sys.path`."""
    return [sys.executable, "-P", "-m", f"ehr_pipeline.{module}", *map(str, arguments)]


def environment() -> dict[str, str]:
    """Return a minimal environment. A process that runs a model's queries gets no key and no password."""
    return {name: os.environ[name] for name in _INHERITED if name in os.environ}


@contextmanager
def lifeline() -> Iterator[int]:
    """Yield the read end of a pipe for a child process, which passes it to `die_with_parent`."""
    theirs, ours = os.pipe()
    try:
        yield theirs
    finally:
        os.close(theirs)
        os.close(ours)


class Child:
    """A process that runs a module of this package, with a `lifeline` as its last argument."""

    def __init__(self, module: str, *arguments: object, stderr: int) -> None:
        with ExitStack() as held:
            pipe = held.enter_context(lifeline())
            self.process = subprocess.Popen(
                command(module, *arguments, pipe),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                pass_fds=[pipe],
                env=environment(),
                start_new_session=True,  # Ctrl-C is for the parent; here it would look like a crash
            )
            self._lifeline = held.pop_all()
        assert self.process.stdin and self.process.stdout
        self._input, self.output = self.process.stdin, self.process.stdout

    def send(self, message: object) -> None:
        """Write a line of JSON. If the process has died, that shows as the end of its output."""
        with suppress(BrokenPipeError):
            self._input.write(json.dumps(message).encode() + b"\n")
            self._input.flush()

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        for pipe in (self._input, self.output, self._lifeline):
            with suppress(OSError):
                pipe.close()


def die_with_parent(pipe: int) -> None:
    """Exit when the pipe closes. Only the parent holds the write end, so this works however the parent ends.

    On Linux the closing raises SIGIO, which is fatal even while Kuzu holds the interpreter's lock. Elsewhere the
    thread does it.
    """
    signal.signal(signal.SIGIO, signal.SIG_DFL)
    with suppress(OSError):
        fcntl.fcntl(pipe, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)

    def watch() -> None:
        os.read(pipe, 1)
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()
