"""What the user can fix. The command line prints these as one sentence; any other exception is a bug."""

import re
import shutil
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

_DISK_FULL = re.compile("no space left on device|disk quota exceeded|database or disk is full", re.IGNORECASE)
_LEAST_ROOM = 2**20


class EhrError(Exception):
    """Bad input or a missing precondition. The message names the cause and the remedy."""

    exit_status = 2


class OutstandingError(EhrError):
    """The input was fine, but cells or checks are outstanding."""

    exit_status = 1


class ApproachStoppedError(OutstandingError):
    """What an approach relies on keeps failing, so no further cell of it is paid for in this run."""


class RefusalError(EhrError):
    """A tool call that was not carried out. The message is written for the model or person who made the call."""


class StoreInUseError(EhrError):
    """A store was not removed, because something is reading it."""

    def __init__(self, name: str) -> None:
        super().__init__(
            f"The store {name} is in use by a run, an `ehr mcp` server or the web pages, so it was left as it is. "
            "Run the same command again when that has ended."
        )


class DiskFullError(EhrError):
    """A write failed for lack of room. `place` is the folder, or says what was being written."""

    def __init__(self, place: object = "the workspace or the temporary folder") -> None:
        super().__init__(f"The disk that holds {place} is full; free some space and run the same command again.")


def says_disk_is_full(message: str) -> bool:
    """Whether the message of the system or of an engine blames a full disk."""
    return bool(_DISK_FULL.search(message))


def has_no_room(folder: Path) -> bool:
    """Whether a folder's disk is as good as full, which explains a failed write whose message names no cause."""
    return folder.exists() and shutil.disk_usage(folder).free < _LEAST_ROOM


def suggestion(given: str, known: Iterable[str]) -> str:
    """The remedy for a misspelt name: the nearest right one, or else all of them."""
    names = sorted(known)
    nearest = get_close_matches(given.lower(), names, n=1)
    return f"Did you mean {nearest[0]}?" if nearest else f"Choose from {', '.join(names)}."
