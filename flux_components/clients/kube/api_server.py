"""Requests to an API server that may be busy, restarting or gone. Each ends in bounded time.

A server that is starting answers before it knows its roles and its CRDs: with 403, with 404, and with lists of kinds
that are too short. Taken for "absent", those would let a check pass or a destroy leave things behind.
"""

import itertools
import json
import math
import random
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass

from flux_components.clients.http.transport import Limits, NoReplyError, TooSlowError
from flux_components.clients.kube.endpoint import open_endpoint
from flux_components.clients.kube.kubeconfig import Selection
from flux_components.errors import ApiError, ClusterError, OutageError, UnreachableError
from flux_components.model.marks import FIELD_MANAGER
from flux_components.model.objects import Object

_PAUSES = (0.1, 0.4, 1.0, 2.0)
_BRIEF_SECONDS = 15
_PATIENT_SECONDS = 90
_LIMITS = Limits(connect=8, silence=45, total=300)
# No server stops and serves again in less time, so answers that follow each other closer come from the same one.
_RESTART_SECONDS = 0.5
_UNFINISHED_START = re.compile(rb"^\[-\](poststarthook/|informer-sync|autoregister-completion)", re.MULTILINE)
_WAYS_ON = {
    401: " Renew the kubeconfig's credentials.",
    403: " Use a user who may, such as a cluster admin.",
    429: " Run again when it is less busy.",
}


@dataclass(frozen=True, repr=False)
class _Reply:
    status: int
    content: bytes
    document: Object | None
    retry_after: int

    @property
    def is_about_an_object(self) -> bool:
        """Such a 404 comes from storage. Any other says only that nothing serves the path."""
        return bool(((self.document or {}).get("details") or {}).get("name"))

    @property
    def reason(self) -> str:
        message = (self.document or {}).get("message")
        return str(message or f"HTTP {self.status}{'' if self.document else ', not a JSON answer'}").rstrip(".")


class _Outage(Exception):
    """The server as a whole is not serving, whatever the request."""

    def __init__(self, cause: str, reply: _Reply | None = None) -> None:
        super().__init__(cause)
        self.reply = reply


class ApiServer:
    """One that has never answered gets a few seconds. One that has is given time to restart."""

    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self.has_answered = False
        self._is_given_up = False
        self._known_started_at = -math.inf
        self._authenticate()

    @property
    def address(self) -> str:
        return self._endpoint.server

    def request(
        self,
        method: str,
        path: str,
        body: Object | None = None,
        content_type: str = "application/json",
        *,
        accept: str | None = None,
        is_discovery: bool = False,
    ) -> Object | None:
        """None for what is not there. The request may arrive more than once."""
        headers = {"Accept": accept or "application/json", "Content-Type": content_type}
        content = None if body is None else json.dumps(body, ensure_ascii=False).encode()
        started = time.monotonic()
        own_pauses = iter(_PAUSES)
        may_renew, saw_outage = True, False
        for attempt in itertools.count():
            pause = _PAUSES[min(attempt, len(_PAUSES) - 1)]
            try:
                reply = self._ask(method, path, content, headers, is_discovery=is_discovery)
                if reply.status == 401 and may_renew:
                    may_renew = False
                    self._authenticate()
                    continue
                if reply.status == 401 and saw_outage and self.has_answered:
                    # An identity provider's keys are fetched some time after the start.
                    raise _Outage(reply.reason, reply)
            except _Outage as outage:
                saw_outage = True
                if not self._may_wait(attempt, time.monotonic() - started):
                    raise self._giving_up(outage, method, path) from None
            else:
                left = started + _PATIENT_SECONDS - time.monotonic()
                if reply.status == 429:
                    pause = min(max(pause, reply.retry_after), left)
                else:
                    # The server is well, so this is a webhook or an extension server that may be down for good.
                    pause = next(own_pauses, 0) if reply.status >= 500 else 0
                if min(pause, left) <= 0:
                    break
            # Threads that were turned away together should not come back together.
            time.sleep(pause * random.uniform(1, 1.2))
        if reply.status == 404:
            return None
        if reply.status < 300 and reply.document is not None:
            return reply.document
        raise self._refusal(reply, method, path)

    def _may_wait(self, attempt: int, waited: float) -> bool:
        # The steps that follow must not each wait as long again.
        if self.has_answered and not self._is_given_up:
            return waited < _PATIENT_SECONDS
        return attempt < len(_PAUSES) and waited < _BRIEF_SECONDS

    def _ask(
        self, method: str, path: str, content: bytes | None, headers: Mapping[str, str], *, is_discovery: bool
    ) -> _Reply:
        """A reply that does not come from a server that is still starting."""
        reply = self._send(method, path, content, headers)
        is_same_server = time.monotonic() - self._known_started_at < _RESTART_SECONDS
        is_absence = reply.status == 404 and not reply.is_about_an_object
        is_doubtful = is_absence or reply.status == 403 or (is_discovery and reply.status < 300)
        if reply.status >= 500:
            self._require_started(reply, and_healthy=True)
        elif is_doubtful and not is_same_server:
            self._require_started(reply)
            # It may have finished starting only after that reply.
            reply, is_same_server = self._send(method, path, content, headers), True
        if is_same_server:
            self._known_started_at = time.monotonic()
        if reply.status == 429 or (reply.status < 300 and reply.document is not None):
            self.has_answered, self._is_given_up = True, False
        return reply

    def _require_started(self, doubted: _Reply, *, and_healthy: bool = False) -> None:
        readiness = self._send("GET", "/readyz")
        # Some gateways pass on only the API itself. Whoever may read that may otherwise read the readiness too.
        if 300 <= readiness.status < 500 and self._send("GET", "/api").status == 200:
            readiness = self._send("GET", "/readyz")
            if readiness.status < 500 and readiness.status != 429:
                return
        if _UNFINISHED_START.search(readiness.content):
            self.has_answered = True
            cause = "it has not finished starting"
            doubted = readiness
        elif readiness.status == 200 or (b"[-]" in readiness.content and not and_healthy):
            return
        else:
            cause = doubted.reason if doubted.status >= 300 else f"it answers HTTP {readiness.status} for /readyz"
        self._known_started_at = -math.inf
        raise _Outage(cause, doubted)

    def _send(
        self, method: str, path: str, content: bytes | None = None, headers: Mapping[str, str] | None = None
    ) -> _Reply:
        endpoint = self._endpoint
        fields = [*endpoint.headers, ("User-Agent", FIELD_MANAGER), *(headers or {}).items()]
        try:
            response = endpoint.transport.send(method, self.address + path, fields, content, _LIMITS)
        except (NoReplyError, TooSlowError) as error:
            self._known_started_at = -math.inf
            if isinstance(error, TooSlowError):
                raise _Outage(f"its answer took more than {_LIMITS.total:g} s") from None
            raise _Outage(str(error.cause.__cause__ or error.cause)) from None
        try:
            document = json.loads(response.content)
        except ValueError:
            document = None
        wait = response.headers.get("Retry-After", "")
        return _Reply(
            response.status,
            response.content,
            document if isinstance(document, dict) else None,
            int(wait) if wait.isdecimal() else 0,
        )

    def _authenticate(self) -> None:
        try:
            self._endpoint = open_endpoint(self._selection)
        except UnreachableError as error:
            raise (OutageError(str(error)) if self.has_answered else error) from None

    def _giving_up(self, outage: _Outage, method: str, path: str) -> ClusterError:
        self._is_given_up = True
        status = outage.reply and outage.reply.status
        if outage.reply and status in (401, 403):
            return self._refusal(outage.reply, method, path)
        if self.has_answered:
            return OutageError(
                f"The cluster at {self.address} stopped serving, and was not back within {_PATIENT_SECONDS} s: "
                f"{outage}.\nRun the same command again when it is back."
            )
        doubt = " Is it a Kubernetes cluster?" if status == 404 else ""
        return UnreachableError(f"The cluster at {self.address} cannot be reached: {outage}.{doubt}")

    def _refusal(self, reply: _Reply, method: str, path: str) -> ApiError:
        way_on = " Run again when that is put right." if reply.status >= 500 else _WAYS_ON.get(reply.status, "")
        return ApiError(
            f"The cluster at {self.address} refused {method} {path.partition('?')[0]}: {reply.reason}.{way_on}",
            status=reply.status,
        )
