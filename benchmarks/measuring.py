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


@dataclass(frozen=True)
class Percentiles:
    """The 95th percentile of some calls' seconds, the first time that each is made and the later times."""

    cold: float
    warm: float


def p95(name: str, works: list[Callable[[], object]], warm_rounds: int = 1) -> Percentiles:
    times = []
    for work in works * (1 + warm_rounds):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    first, later = times[: len(works)], times[len(works) :]
    found = Percentiles(float(np.quantile(first, 0.95)), float(np.quantile(later, 0.95)))
    print(
        f"{name}: {len(works)} calls, p95 {1000 * found.warm:.1f} ms warm and {1000 * found.cold:.1f} ms cold; "
        f"slowest cold, {max(first):.2f} s"
    )
    return found
