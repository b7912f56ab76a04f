"""The stores that the tools read, and what is cached for each graph."""

from collections.abc import Callable, Sequence
from functools import wraps
from threading import Lock
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar
from weakref import WeakKeyDictionary

if TYPE_CHECKING:  # listing the tools must import no engine
    from ehr_pipeline.stores.access import Stores

ToolStores: TypeAlias = "Stores"
"""The first parameter of every tool over patient records."""
T = TypeVar("T")
Similarity = Callable[[str, Sequence[str]], list[float]]
"""A function that gives how near in meaning a query is to each of some texts, from -1 to 1."""


class Store(Protocol):
    """A graph or a SQL database. `query` runs our own queries, and `untrusted` guards and runs a model's."""

    def query(self, text: str, /, **parameters: Any) -> list[dict[str, Any]]: ...

    def untrusted(self, text: str, /) -> dict[str, Any]: ...


def once_per_graph(load: Callable[[Store], T]) -> Callable[[Store], T]:
    """Cache `load`'s result for the lifetime of its graph. A built graph never changes."""
    loaded: WeakKeyDictionary[Store, T] = WeakKeyDictionary()
    lock = Lock()

    @wraps(load)
    def kept(graph: Store) -> T:
        if graph not in loaded:
            with lock:
                if graph not in loaded:
                    loaded[graph] = load(graph)
        return loaded[graph]

    return kept
