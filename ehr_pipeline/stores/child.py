"""How the stores start a process of their own."""

import os
import sys

_INHERITED = (
    "PATH",
    "PYTHONPATH",
    "PYTHONHOME",
    "PYTHONUTF8",
    "LD_LIBRARY_PATH",
    "TMPDIR",
    "LANG",
    "LC_ALL",
    "LC_CTYPE",
)


def command(module: str, *arguments: object) -> list[str]:
    """Run a module of this package, and nothing that happens to lie in the working folder."""
    return [sys.executable, "-P", "-m", f"ehr_pipeline.stores.{module}", *map(str, arguments)]


def environment() -> dict[str, str]:
    """Enough to start Python. A process that runs a model's queries gets no key and no password."""
    return {name: os.environ[name] for name in _INHERITED if name in os.environ}
