"""Telling a lost or damaged ledger from a new one. A new one has spent nothing, and would pay for every cell again."""

import shlex
import sqlite3
from pathlib import Path

from sqlalchemy import URL

from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.folder import Workspace

_SMALLEST_PAGE = 512
_SQLITE_DAMAGE = ("not a database", "no such table", "Could not decode to UTF-8")


class DamagedLedgerError(EhrError):
    """The ledger is lost or damaged, so trying again cannot help."""


class DamageCheck:
    """Finds a lost or damaged ledger, by a note outside the ledger's own folder which says that it has existed."""

    def __init__(self, workspace: Workspace, url: URL) -> None:
        self._file = Path(str(url.database)) if url.drivername == "sqlite" else None
        name = "sqlite" if self._file else digest(url.host, url.port, url.database, url.query.get("host"))
        self._note = workspace.home / f"had-ledger-{name[:8]}"
        # A release of format 1 wrote no note, but left this lock behind when it made a ledger.
        self._old_lock = workspace.home / "locks" / "ledger.lock"
        signs = [self._note, self._old_lock] if self._file else [self._note]
        self._signs = [path for path in signs if path.exists()]

    def check_file(self) -> None:
        """Raise if the SQLite file is lost or cut short.

        Call this before SQLite opens the file, since it would make a new database of a missing or empty one.
        """
        if self._file is None:
            return
        size = _size(self._file)
        if not size:
            self.check_is_new("has been emptied" if self._file.exists() else "is gone")
        elif size % _SMALLEST_PAGE and not _size(Path(f"{self._file}-wal")):
            raise self.damaged("it is cut short")

    def check_is_new(self, state: str) -> None:
        """Raise if the workspace has had a ledger before. Call this on finding none, with `state` as what was found."""
        if self._signs:
            raise DamagedLedgerError(
                f"The ledger {self._place} {state}, and it held this workspace's answers and spending. Restore it from "
                f"a backup, or check ledger_url. {self._starting_anew}"
            )

    def note_it_exists(self) -> None:
        if not self._note.exists():
            self._note.parent.mkdir(parents=True, exist_ok=True)
            self._note.write_text("This workspace has had a ledger. While this file is here, a lost one is reported.\n")
            self._old_lock.unlink(missing_ok=True)

    def damaged(self, cause: str) -> DamagedLedgerError:
        """The error for a damaged ledger, with its remedies."""
        salvage = ""
        if self._file:
            salvage = (
                f", or save what is left with `sqlite3 {shlex.quote(str(self._file))} .recover | sqlite3 saved.sqlite` "
                "and put that file in its place"
            )
        return DamagedLedgerError(
            f"The ledger {self._place} is damaged ({cause}). Restore it from a backup{salvage}. {self._starting_anew}"
        )

    @property
    def _place(self) -> str:
        return str(self._file or "at ledger_url")

    @property
    def _starting_anew(self) -> str:
        files = [self._file.parent] if self._file and self._file.parent.exists() else []
        files += [path for path in (self._note, self._old_lock) if path.exists()]
        return f"To start anew at $0 and pay for every cell again, remove {' and '.join(map(str, files))}."


def damage_shown_by(error: BaseException | None) -> str | None:
    """What is wrong with the ledger's content, if that is what this error of its driver means."""
    if not isinstance(error, sqlite3.Error):
        return None
    if "malformed" in str(error):
        return "it is cut short or overwritten"  # SQLite's own words speak of a disk image
    return str(error)[:100] if any(words in str(error) for words in _SQLITE_DAMAGE) else None


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0
