"""What a user's servers and agents share: the files that they depend on, their headers, and their addresses."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit, urlunsplit

from ehr_pipeline.records.export import known_digests
from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.settings import Settings, config_path, with_variables

_CREDENTIAL = re.compile("auth|key|token|secret|password|cookie", re.IGNORECASE)


def file_digests(patterns: list[str], setting: str, settings: Settings) -> list[str]:
    """A digest for each file, folder or pattern. It does not depend on where the folder of ehr.toml lies."""
    folder, found = config_path().parent, []
    for pattern in patterns:
        paths = sorted(path for path in _paths_of(pattern, folder) if _counts(path, settings))
        if not paths:
            raise EhrError(f"{setting}.files: there is no file {pattern!r} in {folder}. Mend the name, or take it out.")
        known = known_digests(settings.workspace, f"digests/{digest(setting, pattern)}", set(paths))
        found.append(digest([(path.name, known[path]) for path in paths]))
    return found


def _paths_of(pattern: str, folder: Path) -> Iterator[Path]:
    """The paths that a name or a pattern matches, with all that a folder holds in place of the folder."""
    pattern = os.path.expanduser(pattern)  # noqa: PTH111, since Path.expanduser raises on a name such as ~draft.txt
    globbed = glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207, since it may be absolute
    matches = [pattern] if (folder / pattern).exists() else globbed
    for match in matches:
        path = folder / match
        yield from path.rglob("*") if path.is_dir() else [path]


def _counts(path: Path, settings: Settings) -> bool:
    """Whether a path is a file of the user's. One that a run or git writes would make cells stale by itself."""
    is_generated = {"__pycache__", ".git"}.intersection(path.parts) or path.is_relative_to(settings.workspace.home)
    return path.is_file() and not is_generated


def headers(given: dict[str, str], setting: str) -> dict[str, str]:
    """The headers, with their variables filled in. They are checked here, as httpx's error would quote a secret."""
    filled = {name: with_variables(value, f"{setting}.headers").strip() for name, value in given.items()}
    for name, value in filled.items():
        if not (f"{name}{value}".isascii() and f"{name}{value}".isprintable()):
            raise EhrError(f"{setting}.headers: {name!a} holds a character that HTTP cannot carry. Mend it.")
    return filled


def address(url: str, given_headers: dict[str, str]) -> str:
    """What stands for an endpoint in a key, which is a hash of it. A query or a header may choose what answers.

    The login and the headers that hold credentials are left out, so that a new password does not make it another.
    """
    parts = urlsplit(url)
    chosen = [f"{name.lower()}: {value}" for name, value in given_headers.items() if not _CREDENTIAL.search(name)]
    place = urlunsplit((parts.scheme, parts.netloc.rpartition("@")[2], parts.path, parts.query, ""))
    return "\n".join([place, *sorted(chosen)])
