"""PostgreSQL refuses to run as root. These are ways to start it under another id with no change to anyone's folders.

Each runs in the child, between fork and exec, and leaves it able to reach the files that root can.
"""

import ctypes
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

NOBODY = 65534

_CLONE_NEWUSER = 0x10000000
_PR_SET_PDEATHSIG, _PR_SET_SECUREBITS, _PR_CAP_AMBIENT, _PR_CAP_AMBIENT_RAISE = 1, 28, 47, 2
_SECBIT_NO_SETUID_FIXUP = 4
_CAP_DAC_OVERRIDE = 1
_CAPABILITY_VERSION = 0x20080522


@dataclass(frozen=True)
class Account:
    enter: Callable[[], None]
    owner: int
    """Who must own the data folder, as seen from outside."""


def identity(binary: Path) -> Account | None:
    """The first way that lets `binary` run and write to the working folder, or None."""
    if os.geteuid() != 0:
        return Account(lambda: None, os.geteuid())
    for way in WAYS if sys.platform == "linux" else ():
        probe = ["/bin/sh", "-c", 'test -w "$1" && test -x "$2"', "sh", str(Path.cwd()), str(binary)]
        try:
            subprocess.run(probe, preexec_fn=way.enter, check=True)
        except subprocess.SubprocessError:
            continue
        return way
    return None


def signal_at_parents_death(number: int) -> None:
    """Call this after changing id, which clears it."""
    if sys.platform == "linux":
        _call("prctl", _PR_SET_PDEATHSIG, number, 0, 0, 0)


def _user_namespace() -> None:
    """Enter a user namespace as nobody. The file system still sees root's id, with no privilege."""
    group = os.getegid()
    _call("unshare", _CLONE_NEWUSER)
    for name, text in (("setgroups", "deny"), ("uid_map", f"{NOBODY} 0 1"), ("gid_map", f"{NOBODY} {group} 1")):
        Path("/proc/self", name).write_text(text)


def _nobody_with_file_access() -> None:
    """Become nobody, and keep root's access to files alone. Docker forbids namespaces by default, and allows this."""
    _call("prctl", _PR_SET_SECUREBITS, _SECBIT_NO_SETUID_FIXUP, 0, 0, 0)
    os.setgroups([])
    os.setgid(NOBODY)
    os.setuid(NOBODY)
    kept = 1 << _CAP_DAC_OVERRIDE
    _call("capset", (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)(kept, kept, kept, 0, 0, 0))
    _call("prctl", _PR_CAP_AMBIENT, _PR_CAP_AMBIENT_RAISE, _CAP_DAC_OVERRIDE, 0, 0)


def _call(function: str, *arguments: object) -> None:
    words = [ctypes.c_ulong(argument) if isinstance(argument, int) else argument for argument in arguments]
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*words) != 0:
        raise OSError(ctypes.get_errno(), f"{function} failed")


WAYS = (Account(_user_namespace, 0), Account(_nobody_with_file_access, NOBODY))
