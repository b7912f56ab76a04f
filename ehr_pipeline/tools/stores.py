"""Protocols for the stores that the tools read, so that listing the tools imports no engine."""

from collections.abc import Callable, Sequence
from datetime import date
from functools import wraps
from threading import Lock
from typing import Any, Protocol, TypeVar
from weakref import WeakKeyDictionary

from ehr_pipeline.terminology.lexicon import Terminology

T = TypeVar("T")
Similarity = Callable[[str, Sequence[str]], list[float]]
"""A function that gives how near in meaning a query is to each of some texts, from -1 to 1."""


class Store(Protocol):
    """A graph or a SQL database. `query` runs our own queries, and `untrusted` guards and runs a model's."""

    def query(self, text: str, /, **parameters: Any) -> list[dict[str, Any]]: ...

    def untrusted(self, text: str, /) -> dict[str, Any]: ...


class _Tier(Protocol):
    @property
    def as_of(self) -> date: ...

    @property
    def shifted_dates(self) -> bool: ...

    @property
    def code_systems(self) -> dict[str, list[str]]: ...

    @property
    def rows(self) -> dict[str, int]: ...

    @property
    def encounter_classes(self) -> list[str]: ...

    def has(self, name: str) -> bool: ...


class _Limits(Protocol):
    @property
    def rows(self) -> int: ...


class ToolStores(Protocol):
    """The first parameter of every tool over patient records."""

    @property
    def graph(self) -> Store: ...

    @property
    def sql(self) -> Store: ...

    @property
    def graph_schema(self) -> str: ...

    @property
    def sql_schema(self) -> str: ...

    @property
    def tier(self) -> _Tier: ...

    @property
    def limits(self) -> _Limits: ...

    @property
    def terminology(self) -> Terminology: ...

    @property
    def similarity(self) -> Similarity | None: ...

    @property
    def may_skip_embeddings(self) -> bool: ...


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
