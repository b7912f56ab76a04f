"""The guard that lets sensitive records go only to `allow_hosts`: before a run, and again at each HTTP request."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, wraps
from importlib import import_module
from typing import Any

from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.hosts import Host, proxy_for

_HTTP_LIBRARIES = ("httpx", "httpx2")
"""LiteLLM, OpenAI's client, MCP's and our own send every request through one of these."""
_OR_HARMLESS = "If they are not real patients' records, set sensitive = false."

_check_of_task: ContextVar[Callable[[str], None] | None] = ContextVar("check_of_task", default=None)


class HostRefusedError(EhrError):
    """Sensitive records would go to a host that is not allowed. The message holds nothing of them."""


@dataclass(frozen=True)
class Guard:
    allow_hosts: Sequence[str] | None = None
    """None where the records are not sensitive, and may go anywhere."""

    def check(self, receivers: Mapping[str, Sequence[str]]) -> None:
        """Refuse unless every URL of these receivers is allowed, and each proxy on the way. With none it is unknown."""
        if self.allow_hosts is None:
            return
        allowed = [Host.parse(entry) for entry in self.allow_hosts]
        has_ports = any(entry.port for entry in allowed)
        clauses, to_add = [], []
        for receiver, urls in receivers.items():
            for host, is_proxy in _hosts_on_the_way(receiver, urls):
                if not any(entry.covers(host) for entry in allowed):
                    to_add.append(str(host) if has_ports else host.name)
                    way = f"through the proxy {to_add[-1]} (see NO_PROXY)" if is_proxy else f"to {to_add[-1]}"
                    clauses.append(f"{receiver} would send them {way}")
        if clauses:
            raise HostRefusedError(
                f"The records are sensitive, and {' and '.join(dict.fromkeys(clauses))}, which allow_hosts does not "
                f"allow. {_OR_HARMLESS} If they may go there, put this line at the top of ehr.toml:\n"
                f"allow_hosts = {json.dumps([*self.allow_hosts, *dict.fromkeys(to_add)])}"
            )

    @contextmanager
    def watching(self, receiver: str) -> Iterator[None]:
        """Check each request that this task makes, and each redirect, before it is sent.

        `check` is told where requests should go. This sees where they do go, whatever a library makes of its settings.
        """
        if self.allow_hosts is None:
            yield
            return
        refusals: list[HostRefusedError] = []

        def check_request(url: str) -> None:
            try:
                self.check({receiver: [url]})
            except HostRefusedError as refusal:
                refusals.append(refusal)
                raise

        for library in _HTTP_LIBRARIES:
            _watch_clients_of(library)
        token = _check_of_task.set(check_request)
        try:
            yield
        except Exception:
            if refusals:  # which the library has made into an error of its own
                raise refusals[0] from None
            raise
        finally:
            _check_of_task.reset(token)


def _hosts_on_the_way(receiver: str, urls: Sequence[str]) -> list[tuple[Host, bool]]:
    """Each host that would be given the records, and whether it is a proxy."""
    with suppress(ValueError):
        if urls:
            proxies = [Host.parse(proxy) for url in urls if (proxy := proxy_for(url))]
            return [(Host.parse(url), False) for url in urls] + [(proxy, True) for proxy in proxies]
    raise HostRefusedError(
        f"The records are sensitive, and it is not known to which host {receiver} would send them. Give it one full "
        f"URL in its table of ehr.toml (api_base, for a model), and put that host in allow_hosts. {_OR_HARMLESS}"
    )


@cache
def _watch_clients_of(library: str) -> None:
    """LiteLLM makes its own clients, so each is given our request hook when it is first used under a guard."""
    module = import_module(library)
    module.Client.send = _with_hook(module.Client.send, _on_request)
    module.AsyncClient.send = _with_hook(module.AsyncClient.send, _on_async_request)


def _with_hook(send: Callable[..., Any], hook: Callable[[Any], Any]) -> Callable[..., Any]:
    @wraps(send)
    def send_with_hook(client: Any, *arguments: Any, **options: Any) -> Any:
        if _check_of_task.get() and hook not in client.event_hooks["request"]:
            client.event_hooks["request"].append(hook)
        return send(client, *arguments, **options)

    return send_with_hook


def _on_request(request: Any) -> None:
    if check := _check_of_task.get():
        check(str(request.url))


async def _on_async_request(request: Any) -> None:
    _on_request(request)
