"""Requests that follow redirects and are repeated, within one deadline. Credentials stay with their own host."""

import email.utils
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self
from urllib.parse import urljoin, urlsplit

from flux_components.clients.http.errors import DownloadError, TransientError, UnavailableError, explain, public_url
from flux_components.clients.http.routes import Route
from flux_components.clients.http.transport import (
    ERROR_BODY_LIMIT,
    Limits,
    NoReplyError,
    Reply,
    TooLargeError,
    TooSlowError,
)

DEADLINE_SECONDS = 180.0
CONNECT_SECONDS = 10.0
SILENCE_SECONDS = 30.0
RETRY_PAUSES = (0.5, 1.0, 2.0)
LONGEST_PAUSE_SECONDS = 60.0
STORED_BYTES_PER_SECOND = 4 * 1024 * 1024
REDIRECT_LIMIT = 10

_REDIRECTS = {301, 302, 303, 307, 308}
_TRANSIENT_STATUSES = {408, 429, 500, 502, 503, 504}


@dataclass(frozen=True)
class Stream:
    """A body too large for memory. `chunks` starts it anew for each attempt."""

    size: int
    chunks: Callable[[], Iterator[bytes]]

    def __iter__(self) -> Iterator[bytes]:
        return self.chunks()


@dataclass(frozen=True, repr=False)
class _Request:
    method: str
    url: str
    headers: Mapping[str, str]
    authorization: str | None
    body: bytes | Stream | None
    size_limit: int
    to_other_host: bool


class Downloader:
    """The requests of one job, which share connections and one deadline."""

    def __init__(self, route: Route | None = None, seconds: float | None = None) -> None:
        self._route = route = route or Route()
        self._seconds = seconds or DEADLINE_SECONDS
        self._deadline = time.monotonic() + self._seconds
        self._transport = route.transport(with_certificate=True)
        self._for_other_hosts = route.transport(with_certificate=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._transport.close()
        self._for_other_hosts.close()

    def request(
        self,
        method: str,
        url: str,
        *,
        size_limit: int,
        headers: Mapping[str, str] | None = None,
        authorization: str | None = None,
        body: bytes | None = None,
    ) -> Reply:
        """Return the final reply, which may be a refusal such as 404. The request must be safe to repeat."""
        request = _Request(method, url, headers or {}, authorization, body, size_limit, to_other_host=False)
        return self.retry(url, lambda: self._follow(request))

    def upload(self, url: str, body: Stream, *, authorization: str | None, to_other_host: bool) -> Reply:
        """PUT `body` once. Call it within `retry`, together with whatever makes `url` usable again."""
        headers = {"Content-Type": "application/octet-stream", "Content-Length": str(body.size)}
        watched = Stream(body.size, lambda: self._until_deadline(body, url))
        authorization = None if to_other_host else authorization
        return self._follow(_Request("PUT", url, headers, authorization, watched, ERROR_BODY_LIMIT, to_other_host))

    def retry(self, url: str, attempt: Callable[[], Reply]) -> Reply:
        """Repeat `attempt` while it fails in a way that may pass. `url` names it in errors."""
        pauses = list(RETRY_PAUSES)
        while True:
            asked_pause = 0.0
            try:
                reply = attempt()
                if reply.status not in _TRANSIENT_STATUSES:
                    return reply
                asked_pause = _retry_after(reply)
                problem = f"{public_url(url)} answered HTTP {reply.status}"
                way_on = "Try again later."
            except TransientError as error:
                problem = str(error)
                way_on = "Check the address, the network and any proxy."
            if not pauses:
                raise UnavailableError(f"{problem}, in {len(RETRY_PAUSES) + 1} attempts. {way_on}")
            pause = max(pauses.pop(0), asked_pause)
            if pause > min(LONGEST_PAUSE_SECONDS, self._remaining()):
                raise UnavailableError(f"{problem}, and there is no time to wait {pause:.0f} s for a retry. {way_on}")
            time.sleep(pause)

    def _remaining(self) -> float:
        return max(self._deadline - time.monotonic(), 0.0)

    def _too_slow(self, url: str) -> UnavailableError:
        return UnavailableError(f"{public_url(url)} did not arrive within {self._seconds:g} s. Check the network.")

    def _until_deadline(self, body: Stream, url: str) -> Iterator[bytes]:
        for chunk in body:
            if not self._remaining():
                raise self._too_slow(url)
            yield chunk

    def _follow(self, first: _Request) -> Reply:
        request, left_host = first, first.to_other_host
        for _ in range(REDIRECT_LIMIT + 1):
            reply = self._send(request)
            if reply.status not in _REDIRECTS or "Location" not in reply.headers:
                return replace(reply, from_other_host=left_host)
            target = redirect_target(request.url, reply.headers["Location"])
            left_host = left_host or not same_server(request.url, target)
            if left_host and request.body is not None:
                raise DownloadError(
                    f"{public_url(first.url)} redirects what was sent to {public_url(target)}. "
                    "Name that server directly."
                )
            authorization = None if left_host else request.authorization
            request = replace(request, url=target, authorization=authorization, to_other_host=left_host)
        raise DownloadError(f"{public_url(first.url)} redirects more than {REDIRECT_LIMIT} times. Check the server.")

    def _send(self, request: _Request) -> Reply:
        self._route.check(request.url)
        transport = self._for_other_hosts if request.to_other_host else self._transport
        headers = {**request.headers, **({"Authorization": request.authorization} if request.authorization else {})}
        limits = Limits(*_timeouts(request.body), self._remaining(), request.size_limit)
        try:
            return transport.send(request.method, request.url, headers.items(), request.body, limits)
        except NoReplyError as error:
            raise explain(error.cause, request.url) from None
        except TooSlowError:
            raise self._too_slow(request.url) from None
        except TooLargeError:
            raise DownloadError(
                f"{public_url(request.url)} is larger than {request.size_limit} bytes. Check the address."
            ) from None


def _timeouts(body: bytes | Stream | None) -> tuple[float, float]:
    if not isinstance(body, Stream):
        return CONNECT_SECONDS, SILENCE_SECONDS
    # The first also bounds each write. A server says nothing while it checks and stores what it was sent.
    return SILENCE_SECONDS, SILENCE_SECONDS + body.size / STORED_BYTES_PER_SECOND


def redirect_target(url: str, location: str) -> str:
    try:
        target = urljoin(url, location)
        parts = urlsplit(target)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and "\\" not in parts.netloc
    except ValueError:
        usable = False
    if not usable:
        raise DownloadError(f"{public_url(url)} redirects to something that is not an HTTP address. Check the server.")
    if urlsplit(url).scheme == "https" and parts.scheme == "http":
        raise DownloadError(
            f"{public_url(url)} redirects from TLS to plain HTTP, at {public_url(target)}. Check the server."
        )
    return target


def same_server(url: str, target: str) -> bool:
    old, new = urlsplit(url), urlsplit(target)
    ports = tuple(parts.port or (443 if parts.scheme == "https" else 80) for parts in (old, new))
    upgraded = ports == (80, 443) and new.scheme == "https"
    return old.hostname == new.hostname and (ports[0] == ports[1] or upgraded)


def _retry_after(reply: Reply) -> float:
    value = reply.headers.get("Retry-After", "").strip()
    try:
        return float(value) if value.isdigit() else email.utils.parsedate_to_datetime(value).timestamp() - time.time()
    except (ValueError, OverflowError):
        return 0.0
