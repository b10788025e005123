"""The one way to make an HTTP request: a single exchange, within a time and a size. It follows and repeats nothing.

urllib3 is loaded by the first request, since most previews make none.
"""

import functools
import ssl
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from flux_components.clients.background import in_background
from flux_components.clients.http import proxies
from flux_components.clients.http.tls import system_context

if TYPE_CHECKING:
    import urllib3

ERROR_BODY_LIMIT = 64 * 1024

_CONNECTIONS = 16
# Checksums and digests are of the bytes as stored, so nothing may be encoded or decoded on the way.
_HEADERS = {"Accept": "*/*", "Accept-Encoding": "identity", "User-Agent": "flux-components"}


class NoReplyError(Exception):
    """`cause` is the HTTP library's own error, whose text may hold the whole URL."""

    def __init__(self, cause: BaseException) -> None:
        self.cause = cause


class TooSlowError(Exception):
    pass


class TooLargeError(Exception):
    pass


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str] = field(repr=False)
    content: bytes = field(repr=False)
    url: str = field(repr=False)
    from_other_host: bool = False


@dataclass(frozen=True)
class Limits:
    """In seconds and bytes. `connect` also bounds each write. With a `size`, the body of a refusal is cut short."""

    connect: float
    silence: float
    total: float
    size: int | None = None


class Transport:
    """Keeps connections for reuse. The TLS contexts are made on first need, since CAs are slow to load."""

    def __init__(
        self,
        tls: Callable[[], ssl.SSLContext],
        proxy_for: Callable[[str], str | None],
        *,
        proxy_tls: Callable[[], ssl.SSLContext] = system_context,
        server_name: str | None = None,
        check_peer: Callable[[str], None] | None = None,
    ) -> None:
        """`check_peer` gets the address that a direct connection without TLS has reached, before a byte is sent."""
        self._check_peer = check_peer
        self._tls, self._proxy_tls = functools.cache(tls), proxy_tls
        self._proxy_for, self._server_name = proxy_for, server_name
        self._pools: dict[tuple[str | None, bool], urllib3.PoolManager] = {}

    def close(self) -> None:
        for pool in list(self._pools.values()):
            pool.clear()

    def send(
        self,
        method: str,
        url: str,
        headers: Iterable[tuple[str, str]],
        body: bytes | Iterable[bytes] | None,
        limits: Limits,
    ) -> Reply:
        import urllib3

        fields = urllib3.HTTPHeaderDict(headers)
        for name, value in _HEADERS.items():
            fields.setdefault(name, value)
        deadline = time.monotonic() + limits.total

        def exchange() -> Reply:
            try:
                response = self._pool_for(url).urlopen(
                    method,
                    url,
                    body=body,
                    headers=fields,
                    timeout=urllib3.Timeout(connect=limits.connect, read=limits.silence),
                    retries=False,
                    redirect=False,
                    preload_content=False,
                    decode_content=False,
                )
                return Reply(response.status, response.headers, _read(response, limits.size, deadline), url)
            except (OSError, ValueError, urllib3.exceptions.HTTPError) as error:
                raise NoReplyError(error) from None

        # Socket timeouts bound neither a name lookup nor a server that sends one byte at a time.
        try:
            return in_background(exchange).result(limits.total)
        except TimeoutError:
            raise TooSlowError from None

    def _pool_for(self, url: str) -> "urllib3.PoolManager":
        key = self._proxy_for(url), urlsplit(url).scheme == "https"
        return self._pools.get(key) or self._pools.setdefault(key, self._open_pool(*key))

    def _open_pool(self, proxy: str | None, is_secure: bool) -> "urllib3.PoolManager":
        import urllib3

        options: dict[str, Any] = {"maxsize": _CONNECTIONS}
        if is_secure:
            tls = self._tls()
            options |= {"ssl_context": tls, "cert_reqs": tls.verify_mode, "server_hostname": self._server_name}
            if tls.verify_mode == ssl.CERT_NONE:
                urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
        if not proxy:
            direct = urllib3.PoolManager(**options)
            if self._check_peer and not is_secure:
                direct.pool_classes_by_scheme = {"http": _checked_pool(self._check_peer)}
            return direct
        address = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
        without_login = address._replace(auth=None).url
        if proxy.startswith("socks"):
            from urllib3.contrib.socks import SOCKSProxyManager

            user, _, password = map(unquote, (address.auth or "").partition(":"))
            # Go lets the proxy resolve the name, which Python does only for socks5h.
            resolving = without_login.replace("socks5://", "socks5h://")
            return SOCKSProxyManager(resolving, user or None, password or None, **options)
        if address.scheme == "https":
            options["proxy_ssl_context" if is_secure else "ssl_context"] = self._proxy_tls()
        return urllib3.ProxyManager(without_login, proxy_headers=proxies.login_headers(address.url), **options)


def _checked_pool(check_peer: Callable[[str], None]) -> "type[urllib3.HTTPConnectionPool]":
    import urllib3

    class Connection(urllib3.connection.HTTPConnection):
        def connect(self) -> None:
            super().connect()
            check_peer(self.sock.getpeername()[0])

    class Pool(urllib3.HTTPConnectionPool):
        ConnectionCls = Connection

    return Pool


def _read(response: "urllib3.BaseHTTPResponse", size_limit: int | None, deadline: float) -> bytes:
    content, succeeded = bytearray(), 200 <= response.status < 300
    try:
        for chunk in response.stream(2**16, decode_content=False):
            content += chunk
            if time.monotonic() > deadline:
                raise TooSlowError
            if size_limit is not None and len(content) > (size_limit if succeeded else ERROR_BODY_LIMIT):
                if succeeded:
                    raise TooLargeError
                break
    finally:
        # A connection whose reply was read to its end is back in the pool already.
        response.close()
        response.release_conn()
    return bytes(content)
