"""The process that runs a model's Cypher."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from ehr_pipeline.stores.graph import values
from ehr_pipeline.stores.graph.kuzu_engine import DAMAGE, KuzuDatabase
from ehr_pipeline.stores.limits import QueryLimits
from ehr_pipeline.stores.replies import rejected
from ehr_pipeline.stores.worker import Message, serve


def _open(path: Path, limits: QueryLimits) -> Callable[[str], Message]:
    # One thread keeps the order of rows and the last digit of a sum the same from run to run.
    database = KuzuDatabase(path, buffer_mb=max(32, limits.memory_mb * 3 // 4), threads=1)
    database.query("RETURN 1")
    return partial(_answer, database, limits)


def _answer(database: KuzuDatabase, limits: QueryLimits, text: str) -> Message:
    try:
        return {"reply": values.answer(database, text, limits)}
    except Exception as error:  # Kuzu's binding raises many kinds for values that it cannot convert
        message = str(error)
        if isinstance(error, MemoryError) or message.startswith(("Buffer manager exception", "std::bad_alloc")):
            return {"refusal": str(limits.out_of_memory()), "spent": True}
        if message.startswith(DAMAGE):
            return {"down": message}
        return {"refusal": str(limits.out_of_time() if message == "Interrupted." else rejected("Kuzu", message))}


if __name__ == "__main__":
    serve(_open)
