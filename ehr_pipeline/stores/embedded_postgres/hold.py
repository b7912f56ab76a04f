"""A process's hold on the workspace's embedded PostgreSQL. The server runs while any process has one."""

import errno
import fcntl
import os
import subprocess
import tempfile
import threading
from pathlib import Path

from filelock import FileLock

from ehr_pipeline.stores import child
from ehr_pipeline.stores.embedded_postgres.supervisor import ADMIN, ALIVE, LOG, USERS
from ehr_pipeline.workspace.disk import has_no_room, says_disk_is_full

_SOCKETS = "sockets"


class Embedded:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._hold = (folder / USERS).open("a")
        fcntl.flock(self._hold, fcntl.LOCK_SH)
        self._supervisor: subprocess.Popen[bytes] | None = None

    def address(self) -> dict[str, str]:
        """Return the server's address, starting the server if none is running. It may not be listening yet."""
        with FileLock(self._folder / "start.lock"), (self._folder / ALIVE).open("a") as alive:
            try:
                fcntl.flock(alive, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                pass
            else:
                if not self.failure():
                    self._start(alive.fileno())
            sockets = (self._folder / _SOCKETS).read_text(encoding="utf-8")
        return {"host": sockets, "port": "5432", "user": ADMIN, "dbname": "postgres"}

    def failure(self) -> str | None:
        """Return the error of a server that this process started, or None unless it has failed."""
        if self._supervisor is None or (self._supervisor.poll() or 0) <= 0:
            return None
        lines = (self._folder / LOG).read_text(encoding="utf-8", errors="replace").strip().splitlines()
        if has_no_room(self._folder) or any(map(says_disk_is_full, lines)):  # the log itself may have found no room
            return os.strerror(errno.ENOSPC)
        return lines[-1] if lines else "it ended without a word"

    def close(self) -> None:
        self._hold.close()

    def _start(self, alive: int) -> None:
        # A socket's path holds about a hundred bytes, which a workspace's own path may exceed.
        sockets = tempfile.mkdtemp(prefix="ehr-pg-", dir="/tmp")
        (self._folder / _SOCKETS).write_text(sockets, encoding="utf-8")
        with (self._folder / LOG).open("wb") as log:
            self._supervisor = subprocess.Popen(
                child.command("stores.embedded_postgres.supervisor", sockets),
                cwd=self._folder,
                stdin=alive,
                stdout=log,
                stderr=log,
                env=child.environment() | {"PATH": os.defpath},
                start_new_session=True,  # it outlives this process if others still use it
            )
        threading.Thread(target=self._supervisor.wait, daemon=True).start()
