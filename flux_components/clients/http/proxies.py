"""Which proxy a request takes, and its login."""

import base64
import ipaddress
import os
import re
from collections.abc import Mapping
from urllib.parse import quote, unquote_to_bytes, urlsplit

_ADDRESS = re.compile(r"(https?|socks5h?)://(?:[^/@\s]*@)?([\w.:\[\]-]+)(?:/\S*)?", re.IGNORECASE)
_WITH_PORT = re.compile(r"(?:\[(?P<bracketed>.*)\]|(?P<plain>[^:]*)):(?P<port>[^:]*)")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def as_in_go(url: str) -> str | None:
    """The environment's proxy as a Go program finds it, and so the Kubernetes provider."""
    return None if _is_direct(url) else _variable(f"{urlsplit(url).scheme}_proxy") or None


def from_environment(url: str) -> str | None:
    """For downloads: also ALL_PROXY and the system's settings, and NO_PROXY as either Go or Python reads it."""
    from urllib.request import getproxies

    if _is_direct(url) or not getproxies():
        return None
    from requests.utils import get_environ_proxies, select_proxy  # Slow to import.

    return select_proxy(url, get_environ_proxies(url))


def _variable(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name, "")


def _is_direct(url: str) -> bool:
    return is_loopback(urlsplit(url).hostname or "") or is_excepted(url)


def is_excepted(url: str) -> bool:
    """By NO_PROXY, as Go reads it."""
    parts = urlsplit(url)
    host, port = parts.hostname or "", str(parts.port or (443 if parts.scheme == "https" else 80))
    entries = filter(None, map(str.strip, _variable("no_proxy").lower().split(",")))
    return any(_covers(entry, host, port) for entry in entries)


def _covers(entry: str, host: str, port: str) -> bool:
    """Whether an entry of NO_PROXY names this server."""
    if entry == "*":
        return True
    split = _WITH_PORT.fullmatch(entry)
    name, only_port = (split["bracketed"] or split["plain"], split["port"]) if split else (entry, "")
    if not name or only_port not in ("", port):
        return False
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        # With a leading "." or "*.", a domain stands only for the names below it.
        suffix = name.removeprefix("*") if name.startswith((".", "*.")) else f".{name}"
        return host == name or host.endswith(suffix)
    try:
        return address in ipaddress.ip_network(name, strict=False)
    except ValueError:
        return False


def from_credentials(credentials: Mapping[str, str]) -> str | None:
    """The URL for `proxy.address`, `proxy.username` and `proxy.password`. Raises ValueError with the message."""
    if "proxy.address" not in credentials:
        return None
    if not (address := _ADDRESS.fullmatch(credentials["proxy.address"].strip())):
        raise ValueError(
            "The proxy's address cannot be used. It must start with http://, https:// or socks5://, "
            'as in "http://proxy.example.com:3128".'
        )
    # Flux leaves it to a SOCKS proxy to look names up.
    scheme = "socks5h" if address[1].lower() == "socks5" else address[1].lower()
    user, password = (quote(credentials.get(key, ""), safe="") for key in ("proxy.username", "proxy.password"))
    return f"{scheme}://{user}:{password}@{address[2]}" if user else f"{scheme}://{address[2]}"


def login_headers(proxy: str) -> dict[str, str]:
    """As Go and curl send it. Python's libraries would turn it into Latin-1."""
    if not (login := urlsplit(proxy).netloc.rpartition("@")[0]):
        return {}
    user, _, password = login.partition(":")
    return {"Proxy-Authorization": basic_authorization(unquote_to_bytes(f"{user}:{password}"))}


def basic_authorization(user_and_password: bytes) -> str:
    return f"Basic {base64.b64encode(user_and_password).decode()}"
