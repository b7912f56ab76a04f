"""The table of models that LiteLLM ships, read as a file, since importing LiteLLM takes seconds."""

import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

_FILE = "model_prices_and_context_window_backup.json"


def shipped_row(litellm_id: str) -> dict[str, Any]:
    """Return the row under the model's id, or under that id without its provider, or nothing."""
    return _table().get(litellm_id) or _table().get(litellm_id.partition("/")[2]) or {}


@cache
def _table() -> dict[str, dict[str, Any]]:
    package = find_spec("litellm")
    assert package and package.origin
    table: dict[str, dict[str, Any]] = json.loads(Path(package.origin).with_name(_FILE).read_bytes())
    return table
