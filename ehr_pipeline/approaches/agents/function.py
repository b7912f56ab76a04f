"""An agent that is a Python function, plain or async."""

import ast
import asyncio
import contextvars
import importlib
import importlib.util
import inspect
import sys
import textwrap
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Future
from contextlib import asynccontextmanager, suppress
from functools import partial
from operator import attrgetter
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from ehr_pipeline.approaches.agents.question import AgentQuestion
from ehr_pipeline.content import digest, file_digest
from ehr_pipeline.errors import ApproachStoppedError
from ehr_pipeline.models.faults import redact
from ehr_pipeline.settings import config_path

Function = Callable[..., Any]


def program(python: str | Function) -> str:
    """The digest of an agent's code: a function's own statements, or the file of a `module:function`."""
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
    """What identifies a function: its statements, the text that it closes over, and a partial's plain arguments.

    Comments and layout do not count.
    """
    if isinstance(function, partial):
        given = [*function.args, *function.keywords.values()]
        return _code_of(function.func), [value for value in given if isinstance(value, str | int | float)]
    function = inspect.unwrap(function)
    if inspect.ismethod(function):
        function = function.__func__
    if not inspect.isfunction(function):
        call = type(function).__call__
        return type(function).__qualname__, _code_of(call) if inspect.isfunction(call) else None
    enclosed = [value for value in inspect.getclosurevars(function).nonlocals.values() if isinstance(value, str)]
    if function.__name__ != "<lambda>":  # a lambda's source is the whole line that it stands in
        with suppress(OSError, SyntaxError):
            return ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(function)))), enclosed
    return _compiled(function.__code__), enclosed


def _compiled(code: CodeType) -> object:
    """What identifies compiled code, for a function whose source cannot be read."""
    constants = [_compiled(each) if isinstance(each, CodeType) else _plain(each) for each in code.co_consts]
    return code.co_code.hex(), code.co_names, constants


def _plain(value: object) -> object:
    """A constant of compiled code, as it would be in any process."""
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    if isinstance(value, frozenset):
        return sorted(map(repr, value))
    return value if isinstance(value, str | int | float) else None
