"""Time and memory, PostgreSQL's included."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import numpy as np
import psutil


@dataclass
class Measured:
    seconds: float = 0.0
    gib: float = 0.0


def memory() -> float:
    """Proportional set size of this process and those that it started, so that shared pages count once."""
    total = 0
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with suppress(psutil.Error):
            usage = process.memory_full_info()
            total += getattr(usage, "pss", usage.rss)
    return total / 2**30


@contextmanager
def measured(name: str) -> Iterator[Measured]:
    found, done, started = Measured(), threading.Event(), time.monotonic()

    def watch() -> None:
        while not done.wait(0.5):
            found.gib = max(found.gib, memory())

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield found
    finally:
        done.set()
    found.seconds = time.monotonic() - started
    print(f"{name}: {found.seconds:.1f} s, peak {found.gib:.2f} GiB", flush=True)


def verdict(name: str, ratio: float, target: float, at_least: bool = False) -> None:
    met = ratio >= target if at_least else ratio <= target
    print(
        f"{name}: {ratio:.3g} (target: at {'least' if at_least else 'most'} {target:g}) {'met' if met else 'MISSED'}",
        flush=True,
    )


def p95(name: str, works: list[Callable[[], object]]) -> float:
    """Each is run once to warm the caches, and then timed once."""
    times = []
    for work in works * 2:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    median, high = np.quantile(times[len(works) :], [0.5, 0.95])
    cold = max(times[: len(works)])
    print(f"{name}: {len(works)} calls, median {1000 * median:.1f} ms, p95 {1000 * high:.1f} ms; cold, {cold:.2f} s")
    return float(high)
