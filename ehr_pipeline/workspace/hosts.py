"""Hosts as `allow_hosts` names them: a name, `*.domain` or an address, each with or without a port."""

import re
import urllib.request
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Self
from urllib.parse import urlsplit

_NAME = re.compile(r"\*|(\*\.)?[\w-]+(\.[\w-]+)*")
_USUAL_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True)
class Host:
    name: str
    port: int | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        """The host of a URL, or a host as it is written. Raises ValueError for anything else."""
        text = text.strip()
        with suppress(ValueError):
            return cls(str(ip_address(text)))
        url = urlsplit(text if "://" in text else f"//{text}")
        name = (url.hostname or "").removesuffix(".")
        if ":" in name:
            name = str(ip_address(name))
        elif not _NAME.fullmatch(name) or (url.path and not url.scheme):
            raise ValueError('write a host like "llm.example.org", "*.example.org" or "10.0.0.5:8000"')
        return cls(name, _USUAL_PORTS.get(url.scheme) if url.port is None else url.port)

    @property
    def is_loopback(self) -> bool:
        """By the name alone. No name is looked up, since what it stands for can change before the request."""
        try:
            address = ip_address(self.name)
        except ValueError:
            return self.name == "localhost"
        return address.is_loopback or address.is_unspecified

    def covers(self, other: "Host") -> bool:
        """Whether this entry of `allow_hosts` allows that host. Every spelling of loopback allows every other."""
        if self.port not in (None, other.port):
            return False
        if self.name.startswith("*"):
            return other.name.endswith(self.name[1:])
        return self.name == other.name or (self.is_loopback and other.is_loopback)

    def __str__(self) -> str:
        if self.port is None:
            return self.name
        return f"[{self.name}]:{self.port}" if ":" in self.name else f"{self.name}:{self.port}"


def proxy_for(url: str) -> str | None:
    """Return the proxy that the environment gives for a URL. Libraries differ here, so no client decides by itself."""
    parts, proxies = urlsplit(url), urllib.request.getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or any(map(urllib.request.proxy_bypass, (parts.hostname or "", str(Host.parse(url))))):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
