"""An agent's key: its address, or all the code and values that it can reach, with its `files` and its `revision`."""

import importlib
import sys
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import FunctionType, ModuleType

from ehr_pipeline.approaches import outside
from ehr_pipeline.approaches.agents import sources
from ehr_pipeline.approaches.agents.snapshot import Snapshot
from ehr_pipeline.records.export import known_digests
from ehr_pipeline.workspace import keys
from ehr_pipeline.workspace.content import digest, file_digest
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.settings import Settings, config_path


@dataclass(frozen=True)
class _Keyed:
    """A function's key, and what of its snapshot went into it."""

    key: str
    values: str
    modules: frozenset[str]


_of_call: dict[int, _Keyed] = {}
"""By the id of an agent's settings, which last for one call of the API. A key must not move while the agent runs."""
_before_run: dict[str, _Keyed] = {}
"""By the values that a run left. What an agent does to its own variables, such as counting calls, is no change."""
_loaded: weakref.WeakKeyDictionary[ModuleType, tuple[object, str]] = weakref.WeakKeyDictionary()
"""The spec of each module that a function uses, which a reload replaces, and the digest that its file had then."""


def key_of(name: str, settings: Settings) -> str:
    """The key of an agent of the settings."""
    agent = settings.agents[name]
    if agent.python is None:
        return _key(name, settings, outside.address(str(agent.url), agent.headers))
    if isinstance(agent.python, str):
        paths = sources.imported_by([agent.python.rpartition(":")[0]], config_path().parent)
        return _key(name, settings, digest(agent.python, *_digests(name, settings, paths)))
    if id(agent) not in _of_call:
        _of_call[id(agent)] = _of_function(name, settings)
        weakref.finalize(agent, _of_call.pop, id(agent), None)
    return _of_call[id(agent)].key


@contextmanager
def running(name: str, settings: Settings) -> Iterator[None]:
    """Let a function keep its key through whatever it does to its own variables in this block."""
    agent = settings.agents[name]
    key_of(name, settings)
    try:
        yield
    finally:
        _before_run[Snapshot(agent.python).digest] = _of_call[id(agent)]


def _of_function(name: str, settings: Settings) -> _Keyed:
    def keyed(values: str, modules: frozenset[str]) -> _Keyed:
        program = digest(values, *_digests(name, settings, _files(modules)))
        return _Keyed(_key(name, settings, program), values, modules)

    now = Snapshot(settings.agents[name].python)
    if _reload_changed(name, _files(frozenset(now.modules))):
        now = Snapshot(settings.agents[name].python)
    before = _before_run.get(now.digest)
    if before and keyed(before.values, before.modules) == before:
        return before
    return keyed(now.digest, frozenset(now.modules))


def _files(modules: frozenset[str]) -> set[Path]:
    """The files that a function may import. The script that calls `run` is in its snapshot instead."""
    script = getattr(sys.modules["__main__"], "__file__", None)
    return sources.imported_by(modules - {Path(script).stem} if script else modules)


def _key(name: str, settings: Settings, program: str) -> str:
    agent = settings.agents[name]
    return keys.agent(program, agent.revision, outside.file_digests(agent.files, f"agents.{name}", settings))


def _digests(name: str, settings: Settings, paths: set[Path]) -> list[str]:
    """The digests of Python files, in an order that does not depend on where the project or Python lies."""
    known = known_digests(settings.workspace, f"digests/{digest('imports', name)}", paths)
    return [each for _, each in sorted((path.name, known[path]) for path in paths)]


def _reload_changed(name: str, paths: set[Path]) -> bool:
    """Reload the user's modules whose files have changed since an earlier call. Returns whether there were any."""
    own, has_reloaded = {str(path) for path in paths if sources.is_own(path)}, False
    for module in list(sys.modules.values()):
        if type(module) is ModuleType and module.__name__ != "__main__" and vars(module).get("__file__") in own:
            now = file_digest(Path(str(module.__file__)))
            spec, then = _loaded.get(module, (None, now))
            if then != now and spec is module.__spec__:
                _reload(name, module)
                has_reloaded = True
            _loaded[module] = module.__spec__, now
    return has_reloaded


def _reload(name: str, module: ModuleType) -> None:
    """Reload a module, and give its new code to the functions that were imported from it, as IPython does."""
    before, spec = dict(vars(module)), module.__spec__
    sources.drop_bytecode([Path(str(module.__file__))])
    try:
        importlib.reload(module)
    except Exception as error:
        module.__spec__ = spec  # so that the next call tries again
        cause = f"{type(error).__name__}: {error}"
        raise EhrError(f"The agent {name} uses {module.__file__}, which cannot be reloaded ({cause}).") from None
    for variable, old in before.items():
        new = vars(module).get(variable)
        if isinstance(old, FunctionType) and isinstance(new, FunctionType) and not (old.__closure__ or new.__closure__):
            old.__code__, old.__defaults__, old.__kwdefaults__ = new.__code__, new.__defaults__, new.__kwdefaults__
