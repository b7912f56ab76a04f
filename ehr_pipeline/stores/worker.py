"""The main loop of a query worker: read a model's query from each line of input, and write a line of JSON."""

import json
import resource
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from ehr_pipeline.stores import child
from ehr_pipeline.stores.limits import MIB, QueryLimits

Message = dict[str, Any]
"""A `reply`, a `refusal`, or why the store is `down`. With `spent`, the worker is not used again."""


def serve(open_store: Callable[[Path, QueryLimits], Callable[[str], Message]]) -> None:
    """Open the store that the command line names, and answer queries until the parent ends."""
    path, limits = Path(sys.argv[1]), QueryLimits(**json.loads(sys.argv[2]))
    child.die_with_parent(int(sys.argv[3]))
    try:
        answer = open_store(path, limits)
    except Exception as error:
        _send({"down": str(error)})
        return
    _confine(limits)
    _send({"ready": True})
    for line in sys.stdin.buffer:
        _send(answer(json.loads(line)))


def _send(message: Message) -> None:
    print(json.dumps(message), flush=True)


def _confine(limits: QueryLimits) -> None:
    """Set resource limits, as a defence behind the guard: no file writes, no core dump, and a bounded heap."""
    caps = {resource.RLIMIT_FSIZE: 0, resource.RLIMIT_CORE: 0}
    if sys.platform == "linux":
        # What is mapped by now is mostly an engine's reserved address space, which it fills only up to its own limit.
        caps[resource.RLIMIT_DATA] = psutil.Process().memory_info().data + limits.memory_mb * MIB
    for kind, cap in caps.items():
        with suppress(ValueError):  # the system's own limit is lower
            resource.setrlimit(kind, (cap, cap))
