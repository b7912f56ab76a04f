"""Results go to standard output, and notes and progress to standard error. No text is read as markup."""

import os
import re
import stat
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import TYPE_CHECKING

import click

from ehr_pipeline.api.outcome import Listener
from ehr_pipeline.workspace.output import make_private

if TYPE_CHECKING:
    from ehr_pipeline.builds.privacy import Privacy
    from ehr_pipeline.study.runner import Progress

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_CLEAR_LINE = "\r\x1b[K"
_LOG_SECONDS = 10


def say(text: object = "") -> None:
    """Print a result to standard output. Control characters are replaced, since they could command a terminal."""
    click.echo(_CONTROL.sub("\ufffd", str(text)))


def note(text: object) -> None:
    """Print a note to standard error, in place of the line of progress if there is one."""
    start = _CLEAR_LINE if sys.stderr.isatty() else ""
    click.echo(start + _CONTROL.sub("\ufffd", str(text)), err=True)


def keep_output_private(privacy: "Privacy") -> None:
    """Call this before records are printed. If they are sensitive and go to a file, it is closed to other users."""
    with suppress(OSError):  # the output has no descriptor, or its disk has no permissions
        if privacy.is_sensitive and stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode):
            make_private(sys.stdout.fileno())


def dollars(amount: float | None) -> str:
    """An amount to the cent or, if it is under a dollar, to four places."""
    if amount is None:
        return "unknown"
    return f"${amount:,.2f}" if amount >= 0.995 or not amount else f"${amount:.4f}"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table, with columns of numbers set to the right. No line is wrapped, so that each can be searched."""
    texts = [list(header), *([_text(value) for value in row] for row in rows)]
    columns = list(zip(*texts, strict=True))
    widths = [max(map(len, column)) for column in columns]
    numeric = [all(re.fullmatch(r"[-+$\d.,e/]*|unknown", text) for text in column[1:]) for column in columns]
    for row in texts:
        cells = (text.rjust(w) if right else text.ljust(w) for text, w, right in zip(row, widths, numeric, strict=True))
        say("  ".join(cells).rstrip())


def _text(value: object) -> str:
    if value is None:
        return "-"
    return f"{value:.3f}" if isinstance(value, float) else str(value)


@contextmanager
def progress(work: "Progress") -> Iterator[None]:
    """Show the finished and planned cells and their cost: in a terminal on one line, and else as a log."""
    started, ended, live = time.monotonic(), threading.Event(), sys.stderr.isatty()

    def line() -> str:
        finished, planned, cost = len(work.finished), len(work.planned), work.cost
        seconds = time.monotonic() - started
        left = timedelta(seconds=round(seconds * (planned - finished) / finished)) if finished else "?"
        return f"{finished:,}/{planned:,} cells and verdicts, {dollars(cost)}, {left} left"

    def show() -> None:
        while not ended.wait(0.25 if live else _LOG_SECONDS):
            click.echo(_CLEAR_LINE + line() if live else line(), err=True, nl=not live)

    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
        if work.planned:
            note(line())


LISTENER = Listener(note, note, progress)
