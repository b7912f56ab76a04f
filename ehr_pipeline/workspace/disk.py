"""Telling a full disk from other failures. Each engine reports it in its own way, and some name no cause."""

import re
import resource
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ehr_pipeline.workspace.errors import DiskFullError, EhrError, causes

_DISK_FULL = re.compile(
    "no space left on device|disk quota exceeded|database or disk is full|file too large", re.IGNORECASE
)
_SQLITE_COULD_NOT_WRITE = "disk I/O error"
_LEAST_ROOM = 2**20


def says_disk_is_full(message: str) -> bool:
    """Whether the message of the system or of an engine blames a full disk, a quota or a limit on a file's size."""
    if _SQLITE_COULD_NOT_WRITE in message:
        return resource.getrlimit(resource.RLIMIT_FSIZE)[0] != resource.RLIM_INFINITY
    return bool(_DISK_FULL.search(message))


def has_no_room(folder: Path) -> bool:
    """Whether a folder's disk is as good as full, which explains a failed write whose message names no cause."""
    return folder.exists() and shutil.disk_usage(folder).free < _LEAST_ROOM


@contextmanager
def full_disk_explained(home: Path | None = None) -> Iterator[None]:
    """Turn whatever a library raises for lack of room into a DiskFullError. `home` is the workspace's folder."""
    try:
        yield
    except Exception as error:
        if home and has_no_room(home):
            raise DiskFullError(home) from error
        if not isinstance(error, EhrError) and any(says_disk_is_full(str(cause)) for cause in causes(error)):
            raise DiskFullError(f"{home or 'the workspace'} or {tempfile.tempdir or 'temporary files'}") from error
        raise
