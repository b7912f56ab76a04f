"""Running a service so that neither it nor its children outlive this process, even if this one is killed.

A supervisor, which is this file run as a script, stands between the two. It stops the service's process group when its
own standard input closes, which the system does however the parent ends.
"""

import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

_GRACE_SECONDS = 8


@contextmanager
def supervised(command: Sequence[str], variables: Mapping[str, str]) -> Iterator[subprocess.Popen[bytes]]:
    """Start the service and yield its supervisor, which ends when the service does. Leaving the block stops both."""
    supervisor = subprocess.Popen(
        [sys.executable, "-I", __file__, *command], stdin=subprocess.PIPE, env=variables, start_new_session=True
    )
    try:
        yield supervisor
    finally:
        supervisor.communicate()  # closes its input, and waits


def _supervise(command: Sequence[str]) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    service = subprocess.Popen(command, stdin=subprocess.DEVNULL, process_group=0)
    with suppress(KeyboardInterrupt):
        while service.poll() is None and not select.select([sys.stdin], [], [], 0.5)[0]:
            pass
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    deadline = time.monotonic() + _GRACE_SECONDS
    with suppress(ProcessLookupError, PermissionError):  # the group is empty, or on macOS has only zombies
        os.killpg(service.pid, signal.SIGTERM)
        while time.monotonic() < deadline:
            time.sleep(0.1)
            service.poll()
            os.killpg(service.pid, 0)
        os.killpg(service.pid, signal.SIGKILL)


if __name__ == "__main__":
    _supervise(sys.argv[1:])
