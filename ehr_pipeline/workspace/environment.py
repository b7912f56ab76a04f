"""The environment variables that we need while we work, which are set for that time and then put back."""

import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from dotenv import dotenv_values

from ehr_pipeline.workspace.errors import EhrError

_OF_LIBRARIES = ("LITELLM_", "TIKTOKEN_", "HF_HUB_")
"""These libraries set variables when they are first used, and read them again later."""

_lock = threading.Lock()
_borrowers = 0
_loan = ExitStack()
_library_variables: dict[str, str] = {}


@contextmanager
def borrowed() -> Iterator[None]:
    """Read `.env` in the working folder, and silence a warning of Dagster's. Threads can borrow at once."""
    global _borrowers
    with _lock:
        if not _borrowers:
            _loan.enter_context(_variables())
            _loan.enter_context(_quiet())
        _borrowers += 1
    try:
        yield
    finally:
        with _lock:
            _borrowers -= 1
            if not _borrowers:
                _loan.close()


@contextmanager
def _variables() -> Iterator[None]:
    """A variable that is already set wins over `.env`."""
    try:
        in_file = dotenv_values(Path(".env"), encoding="utf-8-sig")
    except UnicodeError:
        raise EhrError(f"{Path('.env').absolute()} is not UTF-8. Save it as UTF-8.") from None
    before = dict(os.environ)
    for name, value in (in_file | _library_variables).items():
        if value is not None:
            os.environ.setdefault(name, value)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            value = os.environ.pop(name)
            if name.startswith(_OF_LIBRARIES) and name not in in_file:
                _library_variables[name] = value
        os.environ.update(before)  # importing Polars, for one, adds to its allocator's variable


@contextmanager
def _quiet() -> Iterator[None]:
    with warnings.catch_warnings():
        # Dagster leaves this coroutine behind when it is called inside a running loop, as in a notebook.
        warnings.filterwarnings("ignore", message="coroutine .*shutdown_asyncgens. was never awaited")
        yield
