"""Names made from content, the same on every machine and at every time."""

import hashlib
import json
from pathlib import Path


def digest(*parts: object) -> str:
    """A 128-bit name for JSON-like values. The order of a mapping's keys does not matter."""
    text = json.dumps(parts, sort_keys=True, default=str, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def file_digest(path: Path) -> str:
    """A 128-bit name for a file's bytes."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:32]
