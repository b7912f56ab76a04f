"""Hashes a function by value: its code, and all that it can reach by name, the same in every process.

A script or a notebook has no file that could stand for its agent, since most edits to it are about something else.
"""

import copyreg
import gc
import hashlib
import socket
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from types import CodeType, FrameType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

from ehr_pipeline.approaches.agents.sources import is_own

_ATOMS = (str, int, float, complex, bool, type(None), type(...))
_WRAPPED = {staticmethod: "__func__", classmethod: "__func__", property: "fget", cached_property: "func"}
_MACHINERY = {"asyncio", "concurrent", "http", "logging", "multiprocessing", "os", "queue", "threading"}
"""The objects of these modules count by their type alone. They hold ids, times and the whole environment."""
_TELLING_DUNDERS = ("__doc__", "__annotations__", "__pydantic_fields__")
"""The others of a class hold line numbers and addresses."""


class Snapshot:
    """A function as it is now."""

    def __init__(self, function: object) -> None:
        self.modules: set[str] = set()
        """The names of the modules that it uses, and of all that its code might import."""
        self.library_objects: list[object] = []
        self._seen: dict[int, tuple[object, str]] = {}
        self._note_module(function)
        self.digest = self._hash(function)
        self._seen.clear()

    def _hash(self, value: Any) -> str:
        if type(value) in _ATOMS:
            return ascii(value)
        if isinstance(value, bytes | bytearray):
            return hashlib.sha256(value).hexdigest()
        if id(value) not in self._seen:
            self._seen[id(value)] = value, "cycle"  # the value is kept, so that its id is not used again
            parts = [type(value).__qualname__]
            with suppress(Exception):  # what cannot be copied, such as a lock, counts by its type alone
                hashes = [self._hash(part) for part in list(self._parts(value))]
                parts += sorted(hashes) if type(value) in (set, frozenset) else hashes
            self._seen[id(value)] = value, hashlib.sha256(",".join(parts).encode()).hexdigest()
        return self._seen[id(value)][1]

    def _parts(self, value: Any) -> Any:
        if type(value) in (list, tuple, set, frozenset):
            return value
        if type(value) in (dict, MappingProxyType):
            return value.items()
        if isinstance(value, CodeType):
            return value.co_code, value.co_exceptiontable, value.co_consts, value.co_names, value.co_varnames
        if isinstance(value, FunctionType):
            return self._of_function(value)
        if isinstance(value, MethodType):
            return value.__func__, value.__self__
        if isinstance(value, ModuleType):
            return [value.__name__]
        if isinstance(value, type):
            return self._of_class(value)
        if type(value) in _WRAPPED:
            return [getattr(value, _WRAPPED[type(value)])]
        return self._of_object(value)

    def _of_function(self, function: FunctionType) -> Iterator[object]:
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # the variable has no value yet
                yield from self._used(cell.cell_contents, function)
        if not _is_own(function.__globals__):
            yield function.__module__, function.__qualname__
            return
        yield function.__code__, function.__defaults__, function.__kwdefaults__
        self._note_module(function)
        for name in _names(function.__code__):
            if name in function.__globals__:
                yield from self._used(function.__globals__[name], function)
            else:  # an attribute, or an import inside the function
                self.modules.add(name)
                if name in sys.modules and _is_own(vars(sys.modules[name])):
                    yield from self._used(sys.modules[name], function)

    def _used(self, value: object, function: FunctionType) -> Iterator[object]:
        """A value that a function reads. Of a module of the user's, it may read any variable whose name it has."""
        yield value
        waiting, seen = [value], set()
        while waiting and _is_own(function.__globals__):
            self._note_module(module := waiting.pop())
            if isinstance(module, ModuleType) and module not in seen and _is_own(vars(module)):
                seen.add(module)
                named = {name: vars(module)[name] for name in _names(function.__code__) if name in vars(module)}
                waiting += named.values()
                yield named

    def _of_class(self, kind: type) -> Iterator[object]:
        yield kind.__qualname__
        if _is_own_class(kind):
            self._note_module(kind)
            yield kind.__bases__
            for name, value in sorted(vars(kind).items()):
                if not name.startswith("__") or name in _TELLING_DUNDERS or isinstance(value, FunctionType):
                    yield name, value

    def _of_object(self, value: Any) -> Iterator[object]:
        """Its class, and its state as `copy` would take it."""
        kind = type(value)
        yield kind
        if not _is_own_class(kind):
            self.library_objects.append(value)
        if kind.__module__.partition(".")[0] in _MACHINERY:
            return
        try:
            reduced = copyreg.dispatch_table[kind](value) if kind in copyreg.dispatch_table else value.__reduce_ex__(4)
        except Exception:
            reduced = None, (), getattr(value, "__dict__", None)
        if isinstance(reduced, str):
            yield reduced, getattr(value, "__wrapped__", None)
            return
        _, arguments, state, items, pairs = (*reduced, None, None, None)[:5]
        if isinstance(state, dict) and _is_resource(value) and not _is_own_class(kind):
            # A client's settings count, but not its transport, which changes with each connection.
            state = {name: each for name, each in state.items() if not _is_resource(each)}
        yield set(value) if isinstance(value, set | frozenset) else arguments
        yield state, list(items or ()), list(pairs or ())

    def _note_module(self, value: object) -> None:
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
        else:
            self.modules.add(str((value if isinstance(value, type | FunctionType) else type(value)).__module__))


def sockets_of(function: object) -> Iterator[socket.socket]:
    """The sockets inside the library objects that a function can reach, such as a client's pool of connections."""
    waiting, seen = Snapshot(function).library_objects, set()
    while waiting:
        value = waiting.pop()
        if id(value) not in seen and not issubclass(type(value), type | ModuleType | FunctionType | FrameType):
            seen.add(id(value))
            if issubclass(type(value), socket.socket):
                yield value  # type: ignore[misc]
            waiting += gc.get_referents(value)


def _is_resource(value: object) -> bool:
    return hasattr(type(value), "__exit__") or hasattr(type(value), "__aexit__")


def _names(code: CodeType) -> list[str]:
    """The names of globals, attributes and modules in a function, and in those that are defined inside it."""
    inner = [name for each in code.co_consts if isinstance(each, CodeType) for name in _names(each)]
    return sorted({*code.co_names, *inner})


def _is_own(namespace: dict[str, Any]) -> bool:
    """Whether these are the globals of the user's code. A notebook's have no file, and nor have built-in modules."""
    if namespace.get("__name__") == "__main__" or not namespace.get("__file__"):
        return str(namespace.get("__name__")).partition(".")[0] not in sys.stdlib_module_names
    return is_own(namespace["__file__"])


def _is_own_class(kind: type) -> bool:
    return kind.__module__ in sys.modules and _is_own(vars(sys.modules[kind.__module__]))
