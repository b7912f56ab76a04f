"""Whether this machine has the disk and the memory for a run."""

import shutil
import tempfile
from pathlib import Path

import psutil

from ehr_pipeline.study.doctor.finding import Finding

GB = 10**9
LEAST_DISK, AMPLE_DISK = GB // 4, 5 * GB
LEAST_MEMORY, AMPLE_MEMORY = GB // 2, 3 * GB
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def check_disk(subject: str, folder: Path, variable: str) -> Finding:
    """Check the disk that holds a folder, or will hold it. `variable` is the one that moves the folder."""
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    try:
        with tempfile.TemporaryFile(dir=existing):
            free = shutil.disk_usage(existing).free
    except OSError as error:
        return Finding(subject, "problem", f"{folder} cannot be written ({error.strerror}). Set {variable} to another.")
    seen = f"{free / GB:,.1f} GB are free for {folder}."
    remedy = f"Free some space, or set {variable} to a folder on another disk."
    if free < LEAST_DISK:
        return Finding(subject, "problem", f"{seen} {remedy}")
    if free < AMPLE_DISK:
        return Finding(subject, "warning", f"{seen} A large export needs more. {remedy}")
    return Finding(subject, "ok", seen)


def check_memory() -> Finding:
    available = psutil.virtual_memory().available
    limit = CONTAINER_LIMIT.read_text(encoding="ascii").strip() if CONTAINER_LIMIT.exists() else ""
    if limit.isdecimal():  # in a container, psutil gives the host's memory
        available = min(available, int(limit))
    seen = f"{available / GB:,.1f} GB are available."
    remedy = "Close other programs, or give the container more."
    if available < LEAST_MEMORY:
        return Finding("memory", "problem", f"{seen} {remedy}")
    if available < AMPLE_MEMORY:
        return Finding("memory", "warning", f"{seen} A large tier or a heavy query needs more. {remedy}")
    return Finding("memory", "ok", seen)
