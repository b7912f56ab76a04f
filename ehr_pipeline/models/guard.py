"""The guard that lets sensitive records go only to `allow_hosts`: before a run, and again at each HTTP request."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.hosts import Host, proxy_for

_OR_HARMLESS = "If they are not real patients' records, set sensitive = false."


class HostRefusedError(EhrError):
    """Sensitive records would go to a host that is not allowed. The message holds nothing of them."""

    may_quote_records = False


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
