"""The process that writes a graph. Kuzu aborts when the disk fills, which must not end the command that builds."""

import json
import resource
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ehr_pipeline.stores.child import Child, die_with_parent
from ehr_pipeline.stores.replies import Row
from ehr_pipeline.workspace.disk import has_no_room, says_disk_is_full
from ehr_pipeline.workspace.errors import DiskFullError, EhrError


@contextmanager
def writing(path: Path, buffer_mb: int) -> Iterator[Callable[[str], list[Row]]]:
    """A function that runs one statement on a new database. The database is closed when the block ends."""
    writer = Child("stores.graph.writer", path, buffer_mb, stderr=subprocess.STDOUT)

    def run(statement: str | None) -> list[Row]:
        writer.send(statement)
        line = writer.output.readline()
        if line.startswith(b"["):
            return json.loads(line)
        raise _failure(path, (line + writer.output.read()).decode(errors="replace"))

    try:
        yield run
        run(None)
    finally:
        writer.stop()


def _failure(path: Path, last_words: str) -> Exception:
    cause = " ".join(last_words.split()) or "its process was killed"
    if says_disk_is_full(cause) or has_no_room(path.parent):
        return DiskFullError(path.parent.parent)
    if cause.startswith(("Binder exception", "Parser exception", "Copy exception", "Conversion exception")):
        return RuntimeError(cause)  # a fault in our own statements
    return EhrError(f"The graph could not be written ({cause[:300]}). Free some disk and memory, or use less data.")


def main(path: Path, buffer_mb: int, lifeline: int) -> None:
    """Answer each statement with its rows, and a final null once the database is closed. Any other line is an error."""
    from ehr_pipeline.stores.graph.kuzu_engine import KuzuDatabase

    die_with_parent(lifeline)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with closing(KuzuDatabase(path, buffer_mb=buffer_mb, writable=True)) as database:
        for statement in iter(lambda: json.loads(sys.stdin.readline()), None):
            try:
                rows = database.query(statement)
            except RuntimeError as error:
                print(error, flush=True)  # before the closing, which may abort
                return
            print(json.dumps(rows, default=str), flush=True)
    print("[]", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
