"""An agent that is a Python function, plain or async."""

import ast
import asyncio
import contextvars
import dis
import importlib
import importlib.util
import inspect
import sys
import textwrap
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import asynccontextmanager, suppress
from enum import Enum
from functools import partial
from operator import attrgetter
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from ehr_pipeline.approaches.agents.question import AgentQuestion
from ehr_pipeline.models.faults import redact
from ehr_pipeline.workspace.content import digest, file_digest
from ehr_pipeline.workspace.errors import ApproachStoppedError
from ehr_pipeline.workspace.settings import config_path

Function = Callable[..., Any]


def program(python: str | Function) -> str:
    """The digest of an agent's code: a function's statements and plain values, or the file of a `module:function`."""
    if not isinstance(python, str):
        return digest(_code_of(python))
    path = _local_file(python.rpartition(":")[0])
    return digest(python, file_digest(path) if path else None)


@asynccontextmanager
async def reach(name: str, python: str | Function) -> AsyncIterator[Callable[[AgentQuestion], Awaitable[Any]]]:
    """Give the function that asks the agent. Raises ApproachStoppedError if the agent cannot be imported."""
    function = await asyncio.to_thread(_imported, name, python) if isinstance(python, str) else python

    async def ask(question: AgentQuestion) -> Any:
        reply = await asyncio.wrap_future(_in_thread(partial(function, question)))
        return await reply if inspect.isawaitable(reply) else reply

    yield ask


def _in_thread(work: Callable[[], Any]) -> Future[Any]:
    """Start the work in a daemon thread. A pool's threads would keep the process alive while an agent hangs."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except (SystemExit, StopIteration) as error:  # neither can pass through an event loop
            future.set_exception(RuntimeError(repr(error)))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True).start()
    return future


def _imported(name: str, python: str) -> Function:
    module, _, attribute = python.rpartition(":")
    try:
        function = attrgetter(attribute)(_module(module))
    except (Exception, SystemExit) as error:
        raise ApproachStoppedError(
            f"The agent {name} could not be imported ({type(error).__name__}: {redact(str(error))}). "
            f"Check agents.{name}.python in ehr.toml."
        ) from None
    if not callable(function):
        raise ApproachStoppedError(f"{python} is not a function. Check agents.{name}.python in ehr.toml.")
    return function


def _module(name: str) -> ModuleType:
    """Import a module. A file beside ehr.toml is read anew, so that a notebook runs the code that is in the keys."""
    if (folder := str(config_path().parent)) not in sys.path:
        sys.path.insert(0, folder)  # until the command ends
    if not (path := _local_file(name)):
        return importlib.import_module(name)
    spec = importlib.util.spec_from_file_location(path.stem if name.endswith(".py") else name, path)
    assert spec
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def _local_file(module: str) -> Path | None:
    """The file of a module, if it lies in the folder of ehr.toml."""
    folder, stem = config_path().parent, module.replace(".", "/")
    places = [module] if module.endswith(".py") else [f"{stem}.py", f"{stem}/__init__.py"]
    return next((folder / place for place in places if (folder / place).is_file()), None)


def _code_of(function: Any) -> object:
    """What identifies a function: its statements, and the plain values that it is given or reads from outside.

    Comments and layout do not count.
    """
    if isinstance(function, partial):
        keywords = {name: _plain(value) for name, value in function.keywords.items()}
        return _code_of(function.func), _plain(function.args), keywords
    function = inspect.unwrap(function)
    if inspect.ismethod(function):
        function = function.__func__
    if not inspect.isfunction(function):
        call = type(function).__call__
        return type(function).__qualname__, _code_of(call) if inspect.isfunction(call) else None
    state = _reassigned(function, set())
    outer = {name: _plain(value) for name, value in _outer_variables(function).items() if name not in state}
    keyword_defaults = {name: _plain(value) for name, value in (function.__kwdefaults__ or {}).items()}
    return _statements(function), outer, _plain(function.__defaults__), keyword_defaults


def _statements(function: FunctionType) -> object:
    if function.__name__ != "<lambda>":  # a lambda's source is the whole line that it stands in
        with suppress(OSError, SyntaxError):
            return ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(function))))
    return _compiled(function.__code__)


def _outer_variables(function: FunctionType) -> dict[str, object]:
    """The variables that a function reads from its module and from the functions around it, with their values."""
    names = {each.argval for each in _instructions(function.__code__) if each.opname == "LOAD_GLOBAL"}
    variables = {name: function.__globals__[name] for name in names & function.__globals__.keys()}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # the variable has no value yet
            variables[name] = cell.cell_contents
    return variables


def _reassigned(function: FunctionType, seen: set[FunctionType]) -> set[str]:
    """The outer variables that a function assigns to, itself or through the functions of its module that it names.

    Such a variable is the agent's state, as a count of its calls is. In the key it would make every cell stale.
    """
    seen.add(function)
    code, names = function.__code__, set()
    for each in _instructions(code):
        if each.opname == "STORE_GLOBAL" or (each.opname == "STORE_DEREF" and each.argval in code.co_freevars):
            names.add(each.argval)
    for value in _outer_variables(function).values():
        called = inspect.unwrap(value) if inspect.isfunction(value) else None
        if inspect.isfunction(called) and called.__globals__ is function.__globals__ and called not in seen:
            names |= _reassigned(called, seen)
    return names


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """The instructions of compiled code, and those of the functions that are defined inside it."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _compiled(code: CodeType) -> object:
    """What identifies compiled code, for a function whose source cannot be read."""
    constants = [_compiled(each) if isinstance(each, CodeType) else _plain(each) for each in code.co_consts]
    return code.co_code.hex(), code.co_names, constants


def _plain(value: object) -> object:
    """An immutable plain value, written as it would be in any process. Any other value gives None."""
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    if isinstance(value, frozenset):
        return sorted(repr(_plain(item)) for item in value)
    if isinstance(value, Enum):
        return type(value).__name__, value.name
    return repr(value) if isinstance(value, str | bytes | int | float | Path | None) else None
