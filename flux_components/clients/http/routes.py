"""The CA, the client certificate and the proxy with which a server is reached."""

import os
import ssl
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from flux_components.clients.http import proxies, tls
from flux_components.clients.http.errors import DownloadError
from flux_components.clients.http.transport import Transport

_CA_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")

HostCheck = Callable[[str], None]
"""Raises for a name or an address that must not be contacted."""


@dataclass(frozen=True, repr=False)
class Route:
    """What is needed beyond the environment's settings."""

    proxy: str | None = None
    authority: bytes = b""
    certificate_and_key: bytes = b""
    check_host: HostCheck | None = None

    @classmethod
    def of(cls, credentials: Mapping[str, str], check_host: HostCheck | None = None) -> "Route":
        """From the keys of Flux's Secrets, with a proxy's behind `proxy.`."""
        own = "".join(f"{credentials[key]}\n" for key in ("tls.crt", "tls.key") if key in credentials)
        try:
            proxy = proxies.from_credentials(credentials)
            return cls(proxy, credentials.get("ca.crt", "").encode(), own.encode(), check_host)
        except ValueError as error:
            raise DownloadError(str(error)) from None

    def check(self, url: str) -> None:
        """Ask `check_host` about the URL's host, and the proxy's."""
        if self.check_host:
            for address in filter(None, (url, self.proxy)):
                self.check_host(urlsplit(address).hostname or "")

    def transport(self, *, with_certificate: bool) -> Transport:
        own = self.certificate_and_key if with_certificate else b""
        return Transport(
            lambda: self._context(own),
            lambda url: self.proxy or proxies.from_environment(url),
            proxy_tls=lambda: self._context(b""),
            # A name may lead elsewhere when it is looked up again. With TLS, the certificate shows that.
            check_peer=self.check_host,
        )

    def _context(self, certificate_and_key: bytes) -> ssl.SSLContext:
        try:
            tls.context(self.authority)
        except (ssl.SSLError, ValueError):
            raise DownloadError("The CA certificate cannot be read. Pass its PEM text, not a path.") from None
        try:
            context = tls.context(self.authority, certificate_and_key)
        except ssl.SSLError:
            raise DownloadError(
                "The client certificate cannot be used. Pass its PEM text together with its own key, unencrypted."
            ) from None
        except OSError as error:
            raise DownloadError(
                f"The client certificate needs a temporary folder ({error.strerror}). Set TMPDIR."
            ) from None
        # The public authorities too, so that a redirect to a cloud's storage works.
        _trust_the_usual(context)
        return context


def _trust_the_usual(context: ssl.SSLContext) -> None:
    for variable in _CA_VARIABLES:
        if path := os.environ.get(variable):
            if not os.access(path, os.R_OK):
                raise DownloadError(f"{variable} names {path}, which cannot be read. Correct or unset it.")
            context.load_verify_locations(*((None, path) if Path(path).is_dir() else (path,)))
            return
    tls.trust_machine(context)
    if not os.access(os.environ.get("SSL_CERT_FILE", ""), os.R_OK):
        from requests.utils import DEFAULT_CA_BUNDLE_PATH  # Slow to import.

        context.load_verify_locations(DEFAULT_CA_BUNDLE_PATH)
