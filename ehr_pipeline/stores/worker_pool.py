"""A pool of worker processes for a model's queries. A worker is killed when it exceeds its time or memory limit.

A pool built on multiprocessing would run the caller's script again in each worker, and hand it the caller's keys.
"""

import json
import os
import selectors
import signal
import subprocess
import threading
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import psutil

from ehr_pipeline.stores.child import Child
from ehr_pipeline.stores.limits import MIB, QueryLimits, StoreClosedError, StoreDownError, remedy
from ehr_pipeline.stores.replies import ToolResult
from ehr_pipeline.workspace.errors import RefusalError

_START_SECONDS = 120
_GRACE_SECONDS = 0.25
"""The engine's own timeout, where it works, saves the worker. It gets this long to do so."""
_PATIENCE_SECONDS = 1.0
"""A busy worker is mostly free again sooner than a new one can start, so a query waits this long for one."""
_WATCH_SECONDS = 0.02


class _Worker(Child):
    def __init__(self, module: str, path: Path, limits: QueryLimits) -> None:
        self._path, self._limits = path, limits
        super().__init__(module, path, json.dumps(asdict(limits)), stderr=subprocess.DEVNULL)
        self._usage = psutil.Process(self.process.pid)
        self._ready = False
        self._at_start = 0
        """The memory that opening the store takes, which no query is charged for. Kuzu needs 5 MB for each table."""

    def ask(self, text: str) -> dict[str, Any] | None:
        """Send a query and return the worker's message, or None if it died first."""
        if not self._ready:
            self._await_start()
        self.send(text)
        try:
            return self._receive(self._limits.seconds + _GRACE_SECONDS)
        except TimeoutError:
            raise self._limits.out_of_time() from None

    def bloated(self) -> bool:
        """Whether it retains so much memory from past queries that the next could exceed its limit."""
        return self._resident() > self._limits.memory_mb * MIB * 0.9

    def _await_start(self) -> None:
        try:
            message = self._receive(_START_SECONDS) or {"down": "its worker ended while starting"}
        except TimeoutError:
            message = {"down": f"its worker did not start in {_START_SECONDS} seconds"}
        if "down" in message:
            raise damaged(self._path, message["down"])
        self._ready, self._at_start = True, self._resident()

    def _receive(self, seconds: float) -> dict[str, Any] | None:
        deadline = time.monotonic() + seconds
        line = b""
        with selectors.DefaultSelector() as selector:
            selector.register(self.output, selectors.EVENT_READ)
            while not line.endswith(b"\n"):
                if selector.select(_WATCH_SECONDS):
                    if not (chunk := os.read(self.output.fileno(), MIB)):
                        return None
                    line += chunk
                elif time.monotonic() > deadline:
                    raise TimeoutError
                elif self._ready and self._resident() > self._limits.memory_mb * MIB:
                    raise self._limits.out_of_memory()
        return json.loads(line)

    def _resident(self) -> int:
        try:
            return self._usage.memory_info().rss - self._at_start
        except psutil.Error:
            return 0


class Workers:
    """Starts workers as they are needed, up to `limits.concurrent`. Each runs `module` of this package."""

    def __init__(self, module: str, path: Path, limits: QueryLimits) -> None:
        self._module, self._path, self._limits = module, path, limits
        self._all: set[_Worker] = set()
        self._idle: list[_Worker] = []
        self._closed = False
        self._change = threading.Condition()

    def run(self, text: str) -> ToolResult:
        for _ in range(2):
            worker = self._take()
            reusable = False
            try:
                message = worker.ask(text)
                reusable = message is not None and not message.keys() & {"spent", "down"} and not worker.bloated()
            finally:
                closed = self._give_back(worker, reusable)
            if message is None:
                if closed:
                    raise StoreClosedError
                if worker.process.returncode in (-signal.SIGKILL, -signal.SIGTERM):
                    continue  # ended from outside, which says nothing about the query
                raise RefusalError(
                    f"The query crashed the {_kind(self._path)} engine or ran it out of memory. Write it another way."
                )
            if "down" in message:
                raise damaged(self._path, message["down"])
            if "refusal" in message:
                raise RefusalError(message["refusal"])
            return message["reply"]
        raise StoreDownError(
            f"The {_kind(self._path)}'s workers are being killed. Free some memory and run the command again."
        )

    def close(self) -> None:
        """Kill every worker. A query that is running or waiting ends in a StoreClosedError."""
        with self._change:
            self._closed = True
            for worker in self._all:
                worker.process.kill()
            while self._idle:
                self._idle.pop().stop()
            self._all.clear()
            self._change.notify_all()

    def _take(self) -> _Worker:
        with self._change:
            self._change.wait_for(lambda: self._idle or not self._all, _PATIENCE_SECONDS)
            while True:
                self._change.wait_for(lambda: self._idle or len(self._all) < self._limits.concurrent)
                if self._closed:
                    raise StoreClosedError
                if not self._idle:
                    worker = _Worker(self._module, self._path, self._limits)
                    self._all.add(worker)
                    return worker
                worker = self._idle.pop()
                if worker.process.poll() is None:
                    return worker
                self._all.remove(worker)
                worker.stop()

    def _give_back(self, worker: _Worker, reusable: bool) -> bool:
        """Return a worker to the pool. The result says whether the pool was closed meanwhile."""
        with self._change:
            closed = worker not in self._all
            if reusable and not closed:
                self._idle.append(worker)
            else:
                self._all.discard(worker)
            self._change.notify()
        if closed or not reusable:
            worker.stop()
        return closed


def damaged(path: Path, cause: object) -> StoreDownError:
    """The error for a store's file that cannot be read."""
    return StoreDownError(f"The {_kind(path)} {path} cannot be read ({cause}). {remedy(path.parent)}")


def _kind(path: Path) -> str:
    return "database" if path.suffix in (".sqlite", ".duckdb") else "graph"
