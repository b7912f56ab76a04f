"""Finds the Python files that a module may import, by reading its import statements and running nothing."""

import ast
import importlib.util
import re
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

_LIBRARIES = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
_OURS = __name__.partition(".")[0]
_HIDDEN_IMPORTS = re.compile(rb"\b(sys\.path|importlib|__import__|runpy)\b")


def imported_by(modules: Iterable[str], folder: Path | None = None) -> set[Path]:
    """The files of these modules and of all that they import. `folder` is searched before `sys.path`.

    Imports are followed through the user's own code. An installed package counts whole, without those that it imports
    in turn. The standard library and this package do not count.
    """
    importlib.invalidate_caches()
    found: set[Path] = set()
    followed: set[Path] = set()
    seen: set[str] = set()
    waiting = list(modules)
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        for path, package in _files_of(name, folder):
            found.add(path)
            if path.suffix == ".py" and path not in followed and is_own(path):
                followed.add(path)
                waiting += _imports(source := path.read_bytes(), package)
                if _HIDDEN_IMPORTS.search(source):  # its statements do not say what it imports
                    found.update(_python_files(path.parent))
    installed = [path.parent for path in found if path.name == "__init__.py" and not is_own(path)]
    return found.union(*map(_python_files, installed))


@lru_cache(maxsize=4096)
def is_own(path: Path | str) -> bool:
    """Whether a file is the user's own code, as opposed to Python's, an installed package's or ours."""
    return not any(Path(path).is_relative_to(each) for each in (*_LIBRARIES, str(Path(__file__).parents[2])))


def drop_bytecode(paths: Iterable[Path]) -> None:
    """Python trusts cached bytecode after an edit that keeps a file's size and falls in the same second."""
    for path in filter(is_own, paths):
        with suppress(OSError):
            Path(importlib.util.cache_from_source(str(path))).unlink()


def _files_of(name: str, folder: Path | None) -> Iterator[tuple[Path, str]]:
    """The files that importing a module or a path runs, each with the package that its relative imports start from."""
    if folder and name.endswith(".py") and (folder / name).is_file():
        yield folder / name, ""
        return
    parts = name.split(".")
    spec = _top_level(parts[0], folder)
    for depth in range(1, len(parts) + 1):
        if spec is None:
            return
        inside = list(spec.submodule_search_locations or ())
        if spec.has_location and spec.origin:
            yield Path(spec.origin), ".".join(parts[: depth if inside else depth - 1])
            if not is_own(spec.origin):
                return
        spec = PathFinder.find_spec(parts[depth], inside) if depth < len(parts) else None


def _top_level(name: str, folder: Path | None) -> ModuleSpec | None:
    local = PathFinder.find_spec(name, [str(folder)]) if folder else None
    if local and local.has_location:
        return local
    with suppress(ImportError, ValueError):
        if name.isidentifier() and name not in {*sys.stdlib_module_names, _OURS, "__main__"}:
            return importlib.util.find_spec(name) or local
    return None


def _python_files(folder: Path) -> Iterator[Path]:
    """Those under a folder, without hidden folders and virtual environments."""
    with suppress(OSError):
        for path in folder.iterdir():
            if path.suffix == ".py" and path.is_file():
                yield path
            elif path.is_dir() and not (path.is_symlink() or path.name[0] == "." or (path / "pyvenv.cfg").exists()):
                yield from _python_files(path)


@lru_cache(maxsize=1024)
def _imports(source: bytes, package: str) -> list[str]:
    """The names that a file imports, anywhere in it. `from a import b` gives `a.b`, since `b` may be a module."""
    names = []
    with suppress(SyntaxError, ValueError):  # the import will report it
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                names += [each.name for each in node.names]
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):
                    base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                    names += [f"{base}.{each.name}" for each in node.names]
    return names
