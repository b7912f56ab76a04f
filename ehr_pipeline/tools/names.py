"""Names for a server's tools that every provider takes. MCP allows dots and 128 characters; providers do not."""

import re
from collections import Counter
from collections.abc import Iterable

from ehr_pipeline.workspace.content import digest

LONGEST = 64
_SUFFIX_LENGTH = 8


def plain(name: str) -> str:
    """The name with an underscore for each sign that providers refuse."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name) or "_"


def for_providers(listed: Iterable[str]) -> dict[str, str]:
    """The name that a model is given for each listed one. A name that providers take already is never changed.

    Names that would be too long or the same get a suffix from their own text, so their order does not matter.
    """
    names = set(listed)
    uses = Counter(map(plain, names))
    given = {}
    for name in names:
        stem = plain(name)
        if len(stem) <= LONGEST and (stem == name or uses[stem] == 1):
            given[name] = stem
        else:
            given[name] = f"{stem[: LONGEST - _SUFFIX_LENGTH - 1]}_{digest(name)[:_SUFFIX_LENGTH]}"
    return given
