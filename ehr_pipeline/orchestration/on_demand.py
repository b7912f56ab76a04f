"""A command's way to Dagster, which is imported and opened only when there is something to run or to show."""

from contextlib import ExitStack, suppress
from functools import cached_property
from types import TracebackType
from typing import TYPE_CHECKING, Self

from ehr_pipeline.orchestration.pipeline import Pipeline
from ehr_pipeline.workspace.content import digest

if TYPE_CHECKING:
    from ehr_pipeline.orchestration.launching import Launcher

_NOTE = "shown-by-dagster"


class Dagster:
    """A command that leaves Dagster in agreement with the ledger makes a note of it, so that the next need not ask."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._workspace = pipeline, pipeline.settings.workspace
        self._open = ExitStack()
        self.is_open = False
        self.now_shows: str | None = None
        """The version of the results that Dagster shows, where the command has seen to that."""

    @cached_property
    def launcher(self) -> "Launcher":
        from ehr_pipeline.orchestration.instance import open_instance
        from ehr_pipeline.orchestration.launching import Launcher

        self.is_open = True
        return Launcher(self._open.enter_context(open_instance(self._pipeline.settings)), self._pipeline)

    def still_shows(self, version: str) -> bool:
        """Whether an earlier command left Dagster showing these results, and nothing has written to it since."""
        if self.is_open or self._pipeline.settings.ledger_url:
            return False
        return bool(self._workspace.read(_NOTE) == digest(version, self._history()))

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._open.__exit__(kind, error, trace)
        if self.is_open and self.now_shows and not error:
            self._workspace.write(_NOTE, digest(self.now_shows, self._history()))

    def _history(self) -> list[tuple[str, int, int]]:
        """The size and the time of each file in which Dagster keeps its runs and events."""
        found = []
        for path in sorted((self._workspace.home / "dagster" / "history").rglob("*")):
            with suppress(FileNotFoundError):  # SQLite's journals come and go
                facts = path.stat()
                found.append((path.name, facts.st_size, facts.st_mtime_ns))
        return found
