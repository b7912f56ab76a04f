"""Writing files for the user, which appear whole, and for their owner alone if they hold sensitive records."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def drafts_for(folder: Path, is_private: bool) -> Iterator[Path]:
    """Yield an empty folder that no other user can enter. If the block succeeds, its content moves into `folder`.

    An old file is replaced and never written into, so its permissions, and whoever has it open, get nothing new.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=folder) as scratch:
        drafts = Path(scratch)
        yield drafts
        if is_private:
            for path in drafts.rglob("*"):
                make_private(path)
        for draft in sorted(drafts.iterdir()):
            if draft.is_dir():
                shutil.rmtree(folder / draft.name, ignore_errors=True)
            draft.replace(folder / draft.name)


def make_private(file: Path | int) -> None:
    """Take every permission on a file, a folder or an open descriptor from all but its owner."""
    os.chmod(file, stat.S_IMODE(os.stat(file).st_mode) & stat.S_IRWXU)  # noqa: PTH101, PTH116
