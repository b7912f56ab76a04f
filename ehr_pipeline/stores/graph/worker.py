"""The process that runs a model's Cypher. For each line of input, a query, it writes a line of JSON."""

import json
import resource
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from ehr_pipeline.stores import child
from ehr_pipeline.stores.graph import values
from ehr_pipeline.stores.graph.kuzu_engine import DAMAGE, KuzuDatabase
from ehr_pipeline.stores.limits import MIB, QueryLimits
from ehr_pipeline.stores.replies import rejected


def main(path: Path, limits: QueryLimits, lifeline: int) -> None:
    child.die_with_parent(lifeline)
    try:
        # One thread keeps the order of rows and the last digit of a sum the same from run to run.
        database = KuzuDatabase(path, buffer_mb=max(32, limits.memory_mb * 3 // 4), threads=1)
        database.query("RETURN 1")
    except Exception as error:
        _send({"down": str(error)})
        return
    _confine(limits)
    _send({"ready": True})
    for line in sys.stdin.buffer:
        _send(_answer(database, json.loads(line), limits))


def _answer(database: KuzuDatabase, text: str, limits: QueryLimits) -> dict[str, Any]:
    try:
        return {"reply": values.answer(database, text, limits)}
    except Exception as error:  # Kuzu's binding raises many kinds for values that it cannot convert
        message = str(error)
        if isinstance(error, MemoryError) or message.startswith(("Buffer manager exception", "std::bad_alloc")):
            return {"refusal": str(limits.out_of_memory()), "spent": True}
        if message.startswith(DAMAGE):
            return {"down": message}
        return {"refusal": str(limits.out_of_time() if message == "Interrupted." else rejected("Kuzu", message))}


def _send(message: dict[str, Any]) -> None:
    print(json.dumps(message), flush=True)


def _confine(limits: QueryLimits) -> None:
    """Behind the guard and the parent's watch: no byte to any file, no core dump, and a heap of bounded size."""
    caps = {resource.RLIMIT_FSIZE: 0, resource.RLIMIT_CORE: 0}
    if sys.platform == "linux":
        # What is mapped by now is mostly Kuzu's reserved address space, which it fills only up to its buffer pool.
        caps[resource.RLIMIT_DATA] = psutil.Process().memory_info().data + limits.memory_mb * MIB
    for kind, cap in caps.items():
        with suppress(ValueError):  # the system's own limit is lower
            resource.setrlimit(kind, (cap, cap))


if __name__ == "__main__":
    main(Path(sys.argv[1]), QueryLimits(**json.loads(sys.argv[2])), int(sys.argv[3]))
