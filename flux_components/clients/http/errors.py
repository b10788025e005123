"""Why a server gave no answer. The HTTP library's own messages hold whole URLs, so none of them is passed on."""

import ssl
from collections.abc import Iterator
from urllib.parse import urlsplit

from flux_components.errors import FluxError

_NOT_TLS_REASONS = ("wrong version number", "record layer failure", "unknown protocol", "packet length too long")


class DownloadError(FluxError):
    """A server gave no usable answer. The message names the cause and the way on, and holds no credential."""


class NotTlsError(DownloadError):
    """A server answered a TLS handshake with something else, such as plain HTTP."""


class UntrustedError(DownloadError):
    """A server's certificate was refused. `problem` is the message without its advice."""

    def __init__(self, problem: str) -> None:
        super().__init__(f"{problem}. For a private CA, set SSL_CERT_FILE or REQUESTS_CA_BUNDLE to its PEM file.")
        self.problem = problem


class UnavailableError(DownloadError):
    """A server could not be reached, was too slow, or kept failing."""


class TransientError(DownloadError):
    """Worth another attempt."""


def public_url(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def explain(error: BaseException, url: str) -> DownloadError:
    import socks
    import urllib3

    shown = public_url(url)
    causes = list(_causes(error))
    for cause in causes:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return UntrustedError(f"the certificate of {shown} is not trusted ({cause.verify_message})")
        if isinstance(cause, ssl.SSLError) and not isinstance(cause, ssl.SSLEOFError):
            # By text, since Python has no name for a reason that is newer than its own table of them.
            if any(reason in str(cause) for reason in _NOT_TLS_REASONS):
                return NotTlsError(f"{shown} does not speak TLS. Check the scheme and the port.")
            return DownloadError(f"TLS with {shown} failed ({cause}). Check the server and the CA bundle.")
    if isinstance(error, ValueError | urllib3.exceptions.InvalidHeader):
        return DownloadError(f"{shown} cannot be requested ({type(error).__name__}). Check the address and any proxy.")
    if any(isinstance(cause, TimeoutError) for cause in causes):
        return TransientError(f"{shown} timed out")
    if any(str(cause).startswith("Tunnel connection failed: 407") for cause in causes):
        return UnavailableError(f"the proxy for {shown} wants a valid login (HTTP 407). Check its user and password.")
    if any(isinstance(cause, socks.SOCKS5AuthError) for cause in causes):
        return UnavailableError(f"the proxy for {shown} wants a valid login (SOCKS5). Check its user and password.")
    details = [cause.strerror for cause in causes if isinstance(cause, OSError) and isinstance(cause.errno, int)]
    through = " through the proxy" if isinstance(error, urllib3.exceptions.ProxyError) else ""
    return TransientError(f"{shown} could not be fetched{through} ({details[-1] if details else 'connection lost'})")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        # urllib3 passes some causes on only as an argument.
        wrapped = (argument for argument in error.args if isinstance(argument, BaseException))
        error = error.__cause__ or next(wrapped, None) or error.__context__
