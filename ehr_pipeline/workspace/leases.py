"""Leases on store folders, so that none is removed while it is read.

A lease is a shared lock on the folder itself. It needs no disk space, and the system releases it when its holder dies.
"""

import fcntl
import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from ehr_pipeline.workspace.errors import StoreInUseError


class Lease:
    """A reader's hold on store folders. It lasts until it is closed or no longer referred to."""

    def __init__(self, *folders: Path) -> None:
        self._descriptors: list[int] = []
        weakref.finalize(self, _release, self._descriptors)
        for folder in folders:
            self.add(folder)

    def add(self, folder: Path) -> None:
        """Hold this folder too, if it exists. A removal that has begun is waited for."""
        descriptor = _lock(folder, fcntl.LOCK_SH)
        if descriptor is not None:
            self._descriptors.append(descriptor)

    def close(self) -> None:
        _release(self._descriptors)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@contextmanager
def unused(folder: Path) -> Iterator[None]:
    """Keep readers out of a folder while it is removed, or raise a StoreInUseError if it has one."""
    try:
        descriptor = _lock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise StoreInUseError(folder.name) from None
    try:
        yield
    finally:
        if descriptor is not None:
            os.close(descriptor)


def _lock(folder: Path, mode: int) -> int | None:
    """A locked descriptor of the folder that has this name now, or None if there is none."""
    while True:
        try:
            descriptor = os.open(folder, os.O_RDONLY)
        except FileNotFoundError:
            return None
        is_held = False
        try:
            fcntl.flock(descriptor, mode)
            is_held = os.path.samestat(os.fstat(descriptor), folder.stat())
        except FileNotFoundError:
            return None
        finally:
            if not is_held:
                os.close(descriptor)
        if is_held:
            return descriptor


def _release(descriptors: list[int]) -> None:
    while descriptors:
        os.close(descriptors.pop())
