"""How the stores start a process of their own."""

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
    """Run a module of this package, and nothing that happens to lie in the working folder."""
    return [sys.executable, "-P", "-m", f"ehr_pipeline.{module}", *map(str, arguments)]


def environment() -> dict[str, str]:
    """Enough to start Python. A process that runs a model's queries gets no key and no password."""
    return {name: os.environ[name] for name in _INHERITED if name in os.environ}


@contextmanager
def lifeline() -> Iterator[int]:
    """The end of a pipe to pass to a child, which calls `die_with_parent` on it."""
    theirs, ours = os.pipe()
    try:
        yield theirs
    finally:
        os.close(theirs)
        os.close(ours)


def die_with_parent(pipe: int) -> None:
    """End this process when the pipe closes. Only the parent holds its other end, so that is however the parent ends.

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
