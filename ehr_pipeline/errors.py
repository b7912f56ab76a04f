"""What the user can fix. The command line prints these as one sentence; any other exception is a bug."""

from collections.abc import Iterable
from difflib import get_close_matches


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


def suggestion(given: str, known: Iterable[str]) -> str:
    """The remedy for a misspelt name: the nearest right one, or else all of them."""
    names = sorted(known)
    nearest = get_close_matches(given.lower(), names, n=1)
    return f"Did you mean {nearest[0]}?" if nearest else f"Choose from {', '.join(names)}."
