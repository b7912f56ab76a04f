"""What a model-written query may use, and the errors for a store that cannot be reached."""

from dataclasses import dataclass, fields
from pathlib import Path

from ehr_pipeline.workspace.errors import EhrError, RefusalError

MIB = 2**20


class StoreDownError(EhrError):
    """The store itself cannot be reached. Unlike a refusal, this is never the fault of the query."""

    exit_status = 1


class StoreClosedError(StoreDownError):
    """The store was closed under a query, as when the command is stopped."""

    def __init__(self, message: str = "The store was closed while a query ran. Run the command again.") -> None:
        super().__init__(message)


def remedy(store: Path) -> str:
    """What to do about a damaged store's folder. `--force` builds the patients' stores again, and no others."""
    if store.name.startswith(("graph-", "sql-")):
        return "Run `ehr build --force`."
    return "Delete its folder and run `ehr build`."


@dataclass(frozen=True)
class QueryLimits:
    """The limits on one query that a model wrote, and on its reply."""

    rows: int = 100
    seconds: float = 30.0
    """How long a query may run. The time that it waits for its turn does not count."""
    memory_mb: int = 1024
    query_chars: int = 20_000
    nesting: int = 32
    """How deeply a query may nest its brackets."""
    reply_bytes: int = 200_000
    """The most bytes that the rows of one reply may take as JSON."""
    concurrent: int = 8
    """How many such queries one store runs at once in one process."""

    def __post_init__(self) -> None:
        for field in fields(self):
            if not 0 < (value := getattr(self, field.name)) < float("inf"):
                raise EhrError(f"The query limit {field.name} is {value}. Set it to a number above 0.")

    def out_of_time(self) -> RefusalError:
        return RefusalError(
            f"The query was stopped at the time limit of {self.seconds:g} seconds. Filter earlier or join less."
        )

    def out_of_memory(self) -> RefusalError:
        return RefusalError(
            f"The query was stopped at the memory limit of {self.memory_mb} MB. Filter earlier or aggregate."
        )
