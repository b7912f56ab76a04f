"""What the user can fix. The command line prints these as one sentence; any other exception is a bug."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches


class EhrError(Exception):
    """Bad input or a missing precondition. The message names the cause and the remedy."""

    exit_status = 2
    may_quote_records = True
    """If not, the message is in our own words alone, and Dagster may show it for sensitive records too."""


class OutstandingError(EhrError):
    """The input was fine, but cells or checks are outstanding."""

    exit_status = 1


class UnfinishedError(OutstandingError):
    """Cells or verdicts are left. The message gives only counts, and causes that are in our own words."""

    may_quote_records = False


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

    exit_status = 1

    def __init__(self, place: object) -> None:
        super().__init__(f"The disk that holds {place} is full; free some space and run the same command again.")


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """An error, then the one that it was raised from or during, and so on."""
    seen = set()
    while error and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def suggestion(given: str, known: Iterable[str]) -> str:
    """The remedy for a misspelt name: the nearest right one, or else all of them."""
    names = sorted(known)
    nearest = get_close_matches(given.lower(), names, n=1)
    return f"Did you mean {nearest[0]}?" if nearest else f"Choose from {', '.join(names)}."
