"""Start the stores' subprocesses: their command line, their environment, and their exit with the parent."""

import fcntl
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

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
