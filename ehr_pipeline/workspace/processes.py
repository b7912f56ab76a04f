"""Naming a process so that another can tell later whether it has died."""

import os
import socket
from pathlib import Path

import psutil


def own_name() -> str:
    return f"{_place()} {os.getpid()} {_age_mark(psutil.Process()):.0f}"


def is_dead(name: str) -> bool:
    """False for a process on another machine, of which nothing can be known from here."""
    place, pid, mark = name.rsplit(" ", 2)
    if place != _place():
        return False
    try:
        process = psutil.Process(int(pid))
        return process.status() == psutil.STATUS_ZOMBIE or abs(_age_mark(process) - float(mark)) > 2
    except psutil.NoSuchProcess:
        return True


def _place() -> str:
    """Containers can share a host name and not their process ids."""
    namespace = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()}/{namespace.stat().st_ino if namespace.exists() else 0}"


def _age_mark(process: psutil.Process) -> float:
    """Tells a process from a later one with its id. Counted from boot, it does not move when the clock is set."""
    return process.create_time() - psutil.boot_time()
