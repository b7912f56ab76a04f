"""Keeps an agent that is Python code to `allow_hosts`, by an audit hook that sees each look-up and connection.

In the agent's own process, every thread is the agent's. In the caller's, nothing shows who started a thread or gave a
worker its task. So all count as the agent's but those that run our code, and those that were already at other work.
"""

import asyncio
import re
import socket
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from ipaddress import ip_address
from itertools import takewhile
from types import FrameType
from typing import Any

from ehr_pipeline.models.guard import Guard, HostRefusedError
from ehr_pipeline.workspace.hosts import Host

_LOOK_UPS = {"socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"}
_SENDS = {"socket.connect", "socket.sendto", "socket.sendmsg"}
_PROGRAMS = {"subprocess.Popen", "os.system", "os.exec", "os.spawn", "os.posix_spawn"}
_SPAWNERS = (".popen_spawn_posix", ".popen_forkserver", ".popen_loky_posix")
"""multiprocessing and joblib start a new Python with no audit event, and then open a pipe to send it its work."""
_EVENTS = _LOOK_UPS | _SENDS | _PROGRAMS | {"http.client.send"}

_INTERNET = (socket.AF_INET, socket.AF_INET6)
_POOLS = {"concurrent.futures.thread", "multiprocessing.pool"}
_OUR_CODE = ("ehr_pipeline.", "psycopg_pool.", "huggingface_hub.file_download")
"""With the two libraries that connect for us from threads of their own."""
_SYSTEM_PROBES = {"platform", "uuid", "ctypes.util"}
"""These run programs such as uname, on behalf of OpenAI's client and many others."""
_REQUEST_CLASSES = {"httpx": "Request", "httpx2": "Request", "aiohttp": "ClientRequest"}
_TO_A_PROXY = re.compile(rb"(?:CONNECT (\S+)|[A-Z]+ (https?://\S+)) HTTP/1\.[01]\r\n")

_Refusals = list[HostRefusedError]
_context: ContextVar["tuple[list[Firewall], _Refusals | None]"] = ContextVar("firewalls")
"""The firewalls of the running code, which are none if it is ours, and the refusals of the question that it answers."""
_open: list["Firewall"] = []
_left_running: dict[threading.Thread, tuple[FrameType, "Firewall"]] = {}
"""The task of each thread that outlasted its run, such as one that uploads traces. It stays guarded until it ends."""


class Firewall:
    """What one agent may reach. It does nothing where the records are not sensitive."""

    def __init__(self, agent: str, guard: Guard) -> None:
        self._agent, self._guard = agent, guard
        self._is_needed = guard.allow_hosts is not None and "*" not in guard.allow_hosts
        self._allowed = [Host.parse(entry) for entry in guard.allow_hosts or ()]
        self._addresses: dict[str, set[str]] = {
            each.name: set() for each in self._allowed if not (each.name.startswith("*") or each.is_loopback)
        }
        """Every address that each allowed name has resolved to."""
        self._in_flight: dict[object, _Refusals] = {}
        self._is_alone = False
        self._callers: set[threading.Thread] = set()
        if self._is_needed:
            _install_hook()

    def around_process(self) -> None:
        """Guard every thread of this process, until it ends."""
        self._is_alone = True
        _open.append(self)

    @contextmanager
    def around_run(self) -> Iterator[None]:
        """Guard the threads that start in this block, and those that wait for tasks from a pool or a queue."""
        before = _threads()
        self._callers = {thread for thread, frame in before.items() if not _modules_in(frame) & {*_POOLS, "queue"}}
        _open.append(self)
        try:
            yield
        finally:
            for thread in [each for each in _left_running.copy() if not each.is_alive()]:
                _left_running.pop(thread, None)
            for thread, frame in _threads().items():
                if self._is_needed and thread not in before and (task := _task_of(frame)):
                    _left_running[thread] = task, self
            _open.remove(self)

    def covers(self, thread: threading.Thread) -> bool:
        """Whether the running thread, which carries no context, counts as the agent's."""
        if self._is_alone:
            return True
        frames = [frame for frame in _stack(sys._getframe()) if _module_of(frame) != __name__]
        if thread in self._callers or any(_module_of(frame).startswith(_OUR_CODE) for frame in frames):
            return False
        return self in _open or (thread in _left_running and _left_running[thread][0] in frames)

    @contextmanager
    def answering(self) -> Iterator[None]:
        """Mark this context as the agent's. Raises HostRefusedError after a refusal, even one that the agent caught."""
        refusals: _Refusals = []
        token = _context.set(([self], refusals))
        self._in_flight[id(refusals)] = refusals
        try:
            yield
        except Exception:
            if not refusals:
                raise
        finally:
            del self._in_flight[id(refusals)]
            _context.reset(token)
        if refusals:
            raise refusals[0]

    def check_open(self, sockets: Iterable[socket.socket]) -> None:
        """Raise HostRefusedError if the agent already has a connection that it may not use. Sending has no event."""
        for each in sockets if self._is_needed else ():
            with suppress(OSError):  # it is not connected
                if each.family in _INTERNET:
                    address, port = each.getpeername()[:2]
                    self._check_host(Host(getattr(each, "server_hostname", None) or address, port))

    def audit(self, event: str, arguments: tuple[Any, ...], refusals: _Refusals | None) -> None:
        """Raise PermissionError, which libraries clean up after, unless the agent may do this."""
        if not self._is_needed:
            return
        try:
            with exempt():
                self._check(event, arguments)
        except HostRefusedError as refusal:
            for each in list(self._in_flight.values()) if refusals is None else [refusals]:
                each.append(refusal)
            raise PermissionError(str(refusal)) from None

    def _check(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _LOOK_UPS:
            self._check_look_up(*arguments[:2])
        elif event in _SENDS:
            connection, address = arguments
            if address and connection.family in _INTERNET:
                self._check_host(Host(address[0] or "localhost", address[1]))
            for url in _requests_in_flight():  # the socket may be a proxy's
                self._check_url(url)
        elif event == "http.client.send":
            connection, data = arguments
            self._check_host(Host(connection.host, connection.port))
            if isinstance(data, bytes) and (target := _TO_A_PROXY.match(data)):
                self._check_url((target[2] or b"tcp://" + target[1]).decode("latin-1"))
        elif not _modules_in(sys._getframe()) & _SYSTEM_PROBES:
            raise HostRefusedError(
                f"The records are sensitive, and the agent {self._agent} would start a program, whose connections "
                "cannot be checked against allow_hosts. Serve the agent as an HTTP endpoint, and give its url."
            )

    def _check_look_up(self, name: str | bytes | None, port: object = None) -> None:
        """The name itself can carry a record, so only allowed names are looked up."""
        name = (name.decode("latin-1") if isinstance(name, bytes) else name or "").lower().removesuffix(".")
        if not name or _is_address(name) or name == socket.gethostname().lower():
            return
        if not any(entry.covers(Host(name, entry.port)) for entry in self._allowed):
            self._check_url(f"tcp://{Host(name, port if isinstance(port, int) else None)}")
        if not Host(name).is_loopback:
            self._resolve(name)

    def _check_host(self, host: Host) -> None:
        if not self._allows(host):
            for name in list(self._addresses):
                self._resolve(name)
            self._check_url(f"tcp://{host}")

    def _check_url(self, url: str) -> None:
        with suppress(ValueError):
            if self._allows(Host.parse(url)):
                return
        self._guard.check({f"the agent {self._agent}": [url]})

    def _allows(self, host: Host) -> bool:
        names = [host.name, *(name for name, known in self._addresses.copy().items() if host.name in known)]
        return any(entry.covers(Host(name, host.port)) for name in names for entry in self._allowed)

    def _resolve(self, name: str) -> None:
        with suppress(OSError, UnicodeError):
            found = socket.getaddrinfo(name, None)
            self._addresses.setdefault(name, set()).update(str(address[0]) for *_, address in found)


@contextmanager
def exempt() -> Iterator[None]:
    """Mark this context as ours. A tool that an agent calls starts query workers and connects to the database."""
    token = _context.set(([], None))
    try:
        yield
    finally:
        _context.reset(token)


@cache
def _install_hook() -> None:
    """An audit hook cannot be removed, so there is one for all firewalls."""
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _EVENTS and not (event == "open" and isinstance(arguments[0], int) and _is_spawning()):
        return
    marked = _context.get(None)
    firewalls, refusals = marked or (_firewalls_of(threading.current_thread()), None)
    for firewall in firewalls:
        firewall.audit(event, arguments, refusals)


def _is_spawning() -> bool:
    return any(module.endswith(_SPAWNERS) for module in _modules_in(sys._getframe()))


def _firewalls_of(thread: threading.Thread) -> list[Firewall]:
    earlier = [_left_running[thread][1]] if thread in _left_running else []
    return [firewall for firewall in (*_open, *earlier) if firewall.covers(thread)]


def _threads() -> dict[threading.Thread, FrameType | None]:
    """Each thread, with the frame that it is running."""
    frames = sys._current_frames()
    return {thread: frames.get(thread.ident or 0) for thread in threading.enumerate()}


def _task_of(frame: FrameType | None) -> FrameType | None:
    """The outermost frame of a thread, or of a pool's worker that of its task. An idle worker has none."""
    inside = list(takewhile(lambda each: _module_of(each) not in _POOLS, _stack(frame)))
    return inside[-1] if inside else None


def _requests_in_flight() -> Iterator[str]:
    """The URL of each request that httpx or aiohttp is making in this thread. They raise no audit event themselves."""
    frames = list(_stack(sys._getframe()))
    with suppress(RuntimeError):  # no loop is running
        for task in asyncio.all_tasks():  # they connect in a task of its own, which the request awaits
            awaited: Any = task.get_coro()
            while frame := getattr(awaited, "cr_frame", None):
                frames.append(frame)
                awaited = awaited.cr_await
    for frame in frames:
        package = _module_of(frame).partition(".")[0]
        if package in _REQUEST_CLASSES:
            request = getattr(sys.modules[package], _REQUEST_CLASSES[package])
            yield from (str(value.url) for value in list(frame.f_locals.values()) if isinstance(value, request))


def _stack(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _modules_in(frame: FrameType | None) -> set[str]:
    return set(map(_module_of, _stack(frame)))


def _is_address(name: str) -> bool:
    try:
        ip_address(name)
    except ValueError:
        return False
    return True
