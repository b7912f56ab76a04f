"""Names made from content, the same on every machine and at every time."""

import hashlib
import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path
from typing import cast

_CAT = shutil.which("cat", path=os.defpath) or "cat"


def digest(*parts: object) -> str:
    """A 128-bit name for JSON-like values. The order of a mapping's keys does not matter."""
    text = json.dumps(parts, sort_keys=True, default=str, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def file_digest(path: Path) -> str:
    """A 128-bit name for a file's bytes."""
    with open_in_child(path) as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:32]


@contextmanager
def open_in_child(path: Path) -> Iterator[BufferedReader]:
    """Stream a file's bytes from a child process. Use it for any file that might be a user's database.

    Closing any descriptor of a file drops all of this process's POSIX locks on it. If our caller has that file open in
    SQLite or DuckDB, other programs then take it for unused, and corrupt it.
    """
    pipe = subprocess.PIPE
    with subprocess.Popen([_CAT, path.absolute()], stdout=pipe, stderr=pipe) as cat:
        stream = cast(BufferedReader, cat.stdout)
        yield stream
        if stream.peek(1):  # the caller wanted only the start
            cat.kill()
        elif cat.wait():
            cause = cat.communicate()[1].decode(errors="replace").rpartition(":")[2].strip()
            raise OSError(f"{path} cannot be read ({cause or 'its reader was killed'})")
