"""A small client for one repository of an OCI registry."""

import contextlib
import json
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import urlencode, urlsplit

from flux_components.clients.http.downloads import Downloader, Stream, redirect_target, same_server
from flux_components.clients.http.errors import DownloadError, NotTlsError
from flux_components.clients.http.proxies import basic_authorization, is_loopback
from flux_components.clients.http.routes import Route
from flux_components.clients.http.transport import Reply
from flux_components.clients.oci.docker_logins import Login, LoginError, find_login
from flux_components.clients.oci.references import INDEX_TYPE, MANIFEST_TYPE, Reference, digest_of
from flux_components.options.usable.registries import DOCKER_HUB_HOSTS

INSECURE_VARIABLE = "FLUX_COMPONENTS_INSECURE_REGISTRIES"
DOCUMENT_LIMIT = 4 * 1024 * 1024

_MANIFEST_TYPES = (
    MANIFEST_TYPE,
    INDEX_TYPE,
    "application/vnd.docker.distribution.manifest.v2+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
)
_QUOTE_LIMIT = 300
_MOST_PAGES = 200
_CHALLENGE_FIELD = re.compile(r'\b(\w+)=(?:"([^"]*)"|([^\s,]*))')
_NEXT_PAGE = re.compile(r'<[^>?]*(\?[^>]*)> *; *rel="?next')


class RegistryError(DownloadError):
    """A registry refused a request, or sent something other than what was asked for."""


class RefusedError(RegistryError):
    """A registry wants a login, or a better one."""


class AbsentError(RegistryError):
    """A manifest or a blob is not there."""


class DamagedError(RegistryError):
    """What a registry sent does not match its digest."""


@dataclass(frozen=True)
class Access:
    login: Login | None = None
    """In place of Docker's."""
    plain_http: bool | None = None
    """With None, plain HTTP is the fallback for loopback and the hosts in INSECURE_VARIABLE."""
    route: Route = field(default_factory=Route)
    push: bool = False
    seconds: float | None = None
    """For all requests together."""


class Repository:
    """The repository of `reference`, by default with the login that Docker has for its host."""

    def __init__(self, reference: Reference, access: Access | None = None) -> None:
        self._access = access or Access()
        self._host = reference.host
        self.name = f"oci://{reference.host}/{reference.repository}"
        self._path = reference.repository
        self._server = "registry-1.docker.io" if self._host in DOCKER_HUB_HOSTS else self._host
        self._scheme = "http" if self._access.plain_http else "https"
        self._authorization: str | None = None
        self._secrets: set[str] = set()
        self._login_advice = f"Check the name, and log in with `docker login {self._host}`."
        self._downloader = Downloader(self._access.route, self._access.seconds)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._downloader.__exit__()

    def pull_manifest(self, tag_or_digest: str) -> bytes:
        """Return a manifest's exact bytes, checked against the digest asked for, or else the one announced."""
        name = self._name_of(tag_or_digest)
        endpoint = f"manifests/{tag_or_digest}"
        reply = self._request("GET", endpoint, headers={"Accept": ", ".join(_MANIFEST_TYPES)})
        self._check_pulled(reply, name)
        expected = tag_or_digest if ":" in tag_or_digest else reply.headers.get("Docker-Content-Digest", "")
        if expected.startswith("sha256:"):
            _check_digest(reply.content, expected, f"the manifest of {name}")
        return reply.content

    def find_manifest(self, tag_or_digest: str) -> bytes | None:
        try:
            return self.pull_manifest(tag_or_digest)
        except AbsentError:
            return None

    def pull_blob(self, digest: str, *, size_limit: int) -> bytes:
        """Return a blob, checked against its digest."""
        name = f"a layer of {self.name}"
        reply = self._request("GET", f"blobs/{digest}", size_limit=size_limit)
        self._check_pulled(reply, name)
        _check_digest(reply.content, digest, name)
        return reply.content

    def has_blob(self, digest: str) -> bool:
        # A refusal counts as no: an answer to HEAD has no body, so the upload's own refusal says more.
        return self._request("HEAD", f"blobs/{digest}").status == 200

    def pull_referrers(self, digest: str) -> bytes | None:
        """Return the index of what refers to a manifest, or None when the registry does not keep such indexes."""
        endpoint = f"referrers/{digest}"
        reply = self._request("GET", endpoint, headers={"Accept": INDEX_TYPE})
        is_index = reply.status == 200 and reply.headers.get("Content-Type", "").startswith(INDEX_TYPE)
        return reply.content if is_index else None

    def list_tags(self) -> list[str]:
        tags: list[str] = []
        query = ""
        for _ in range(_MOST_PAGES):
            reply = self._request("GET", f"tags/list{query}")
            if reply.status == 404 and not tags:
                return []
            self._check_pulled(reply, f"the list of tags of {self.name}")
            try:
                tags += [str(tag) for tag in json.loads(reply.content).get("tags") or ()]
            except (ValueError, TypeError, AttributeError, RecursionError):
                raise RegistryError(f"{self.name} sent no list of tags. Check the registry.") from None
            # Only the link's query is followed, so that the login stays with this repository.
            if not (link := _NEXT_PAGE.search(reply.headers.get("Link", ""))):
                return tags
            query = link[1]
        raise RegistryError(f"{self.name} has more than {_MOST_PAGES} pages of tags. Use a repository with fewer.")

    def push_manifest(self, tag_or_digest: str, manifest: bytes, media_type: str) -> None:
        name = self._name_of(tag_or_digest)
        endpoint = f"manifests/{tag_or_digest}"
        reply = self._request("PUT", endpoint, headers={"Content-Type": media_type}, body=manifest)
        self._check_pushed(reply, name, digest_of(manifest))

    def push_blob(self, digest: str, content: Stream) -> None:
        name = f"a layer of {self.name}"
        endpoint = "blobs/uploads/"

        def upload() -> Reply:
            # Each attempt opens its own upload, since a registry may have kept a part of a failed one.
            opened = self._request("POST", endpoint)
            self._check_pushed(opened, name)
            if "Location" not in opened.headers:
                raise RegistryError(f"{self._host} named no address to upload to. Check that it is an OCI registry.")
            location = redirect_target(opened.url, opened.headers["Location"]).partition("#")[0]
            return self._downloader.upload(
                f"{location}{'&' if '?' in location else '?'}{urlencode({'digest': digest})}",
                content,
                authorization=self._authorization,
                to_other_host=not same_server(self._url(endpoint), location),
            )

        reply = self._downloader.retry(self._url(endpoint), upload)
        if self._renew_authorization(reply):
            reply = self._downloader.retry(self._url(endpoint), upload)
        self._check_pushed(reply, name, digest)

    def _name_of(self, tag_or_digest: str) -> str:
        return f"{self.name}{'@' if ':' in tag_or_digest else ':'}{tag_or_digest}"

    def _url(self, endpoint: str) -> str:
        return f"{self._scheme}://{self._server}/v2/{self._path}/{endpoint}"

    def _request(
        self,
        method: str,
        endpoint: str,
        *,
        size_limit: int = DOCUMENT_LIMIT,
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
    ) -> Reply:
        def send() -> Reply:
            url, authorization = self._url(endpoint), self._authorization
            return self._downloader.request(
                method, url, size_limit=size_limit, headers=headers, authorization=authorization, body=body
            )

        try:
            reply = send()
        except NotTlsError:
            if not self._allows_plain_http(self._host):
                by_variable = self._access.plain_http is None
                way_on = f"add {self._host} to {INSECURE_VARIABLE}" if by_variable else "pass insecure=True"
                raise RegistryError(f"{self._host} does not speak TLS. To use plain HTTP, {way_on}.") from None
            self._scheme = "http"
            reply = send()
        if not _is_challenge(reply):
            return reply
        challenge, login = reply.headers.get("WWW-Authenticate", ""), self._find_login()
        # Docker keeps a login that has expired, and a registry refuses that even for what anyone may read.
        may_be_public = login is not None and self._access.login is None and not self._access.push
        try:
            reply = send() if self._authorize(challenge, login) else reply
        except RefusedError:
            if may_be_public and (public := self._anonymously(challenge, send)):
                return public
            raise
        if may_be_public and reply.status in (401, 403):
            return self._anonymously(challenge, send) or reply
        return reply

    def _anonymously(self, challenge: str, send: Callable[[], Reply]) -> Reply | None:
        """Only a success counts: to a stranger, a registry may say that what is private is not there."""
        with contextlib.suppress(RefusedError):
            if self._authorize(challenge, None) and (reply := send()).status == 200:
                return reply
        self._authorization = None
        return None

    def _allows_plain_http(self, host: str) -> bool:
        if self._access.plain_http is not None:
            return self._access.plain_http
        listed = os.environ.get(INSECURE_VARIABLE, "").lower().replace(",", " ").split()
        return host in listed or is_loopback(urlsplit(f"//{host}").hostname or "")

    def _renew_authorization(self, reply: Reply) -> bool:
        """Answer the challenge in `reply`, if it has one, and say whether the request is worth repeating."""
        return _is_challenge(reply) and self._authorize(reply.headers.get("WWW-Authenticate", ""), self._find_login())

    def _authorize(self, challenge: str, login: Login | None) -> bool:
        login = login or Login()
        if login.bearer_token:
            self._authorization = f"Bearer {login.bearer_token}"
        elif challenge.lower().startswith("bearer"):
            self._authorization = f"Bearer {self._fetch_token(challenge, login)}"
        else:
            self._authorization = _basic_authorization(login)
        self._secrets |= {login.password, login.identity_token, (self._authorization or "").partition(" ")[2]}
        return self._authorization is not None

    def _find_login(self) -> Login | None:
        rights = "may push to it" if self._access.push else "may read it"
        if self._access.login is not None:
            self._login_advice = f"Check the name, and that the credentials are valid for {self._host} and {rights}."
            return self._access.login
        try:
            login = find_login(self._host, self._path)
        except LoginError as error:
            # A public artifact needs no login, so a broken helper matters only once the registry refuses.
            self._login_advice = str(error)
            return None
        if login:
            self._login_advice = f"Check the name, and that Docker's login for {self._host} is valid and {rights}."
        return login

    def _fetch_token(self, challenge: str, login: Login) -> str:
        asked = {name.lower(): quoted or bare for name, quoted, bare in _CHALLENGE_FIELD.findall(challenge)}
        realm = self._checked_realm(asked.get("realm", ""))
        fields = {"service": asked.get("service", ""), "scope": self._scopes(asked.get("scope", ""))}
        if login.identity_token:
            grant = {
                "scope": " ".join(fields["scope"]),
                "grant_type": "refresh_token",
                "refresh_token": login.identity_token,
                "client_id": "flux-components",
            }
            reply = self._downloader.request(
                "POST",
                realm,
                size_limit=DOCUMENT_LIMIT,
                headers={"Content-Type": "application/x-www-form-urlencoded"},
                body=urlencode(fields | grant).encode(),
            )
        else:
            url = f"{realm}{'&' if '?' in realm else '?'}{urlencode(fields, doseq=True)}"
            reply = self._downloader.request(
                "GET", url, size_limit=DOCUMENT_LIMIT, authorization=_basic_authorization(login)
            )
        if reply.status != 200:
            raise RefusedError(f"access to {self.name} was refused (HTTP {reply.status}). {self._login_advice}")
        try:
            answer = json.loads(reply.content)
            return str(answer.get("token") or answer["access_token"])
        except (ValueError, AttributeError, KeyError, RecursionError):
            raise RegistryError(f"the token service of {self._host} sent no token. Check the registry.") from None

    def _scopes(self, asked: str) -> list[str]:
        own = f"repository:{self._path}:"
        if not self._access.push:
            return asked.split() or [f"{own}pull"]
        # From the first request on: some registries answer a token that only pulls with no second challenge.
        actions, others = ["pull", "push"], []
        for scope in asked.split():
            if scope.startswith(own):
                # Azure has a right of its own for listing tags.
                actions += scope.removeprefix(own).split(",")
            else:
                others.append(scope)
        return [own + ",".join(dict.fromkeys(actions)), *others]

    def _checked_realm(self, realm: str) -> str:
        try:
            parts = urlsplit(realm)
            plain_allowed = parts.scheme == self._scheme == "http" and self._allows_plain_http(parts.netloc)
            if parts.hostname and parts.port != 0 and (parts.scheme == "https" or plain_allowed):
                return realm
        except ValueError:
            pass
        raise RegistryError(
            f"{self._host} names no token service with TLS, so no login was sent. Check the registry's settings."
        )

    def _check_pulled(self, reply: Reply, name: str) -> None:
        if reply.status == 404:
            raise AbsentError(f"{name} is not there (HTTP 404). Check the name, or copy the artifact there.")
        if reply.status != 200:
            raise self._failure(reply, name, "pulled")

    def _check_pushed(self, reply: Reply, name: str, digest: str | None = None) -> None:
        if 200 <= reply.status < 300:
            stored = reply.headers.get("Docker-Content-Digest", "")
            if digest and stored.startswith("sha256:") and stored != digest:
                raise DamagedError(f"{name} was stored under another digest than {digest}. Check the registry.")
            return
        said = self._quote(reply)
        if "NAME_UNKNOWN" in said:
            raise RegistryError(
                f"the repository {self.name} does not exist ({said}). "
                "This registry makes none on a first push, as is the case with Amazon ECR: create it first."
            )
        if "immutab" in said.lower() or "cannot be overwritten" in said:
            raise RegistryError(
                f"{name} cannot be moved, because tags are immutable there ({said}). "
                "Let this tag be overwritten, or publish new content under a new tag."
            )
        raise self._failure(reply, name, "pushed")

    def _failure(self, reply: Reply, name: str, verb: str) -> RegistryError:
        said = self._quote(reply)
        if reply.status in (401, 403):
            elsewhere = "The refusal came after a redirect to another host, which gets no login. Check the registry."
            advice = elsewhere if reply.from_other_host else self._login_advice
            return RefusedError(f"access to {name} was refused ({said}). {advice}")
        hint = " If it speaks TLS, leave out insecure=True." if reply.status == 400 and self._access.plain_http else ""
        return RegistryError(f"{name} could not be {verb} ({said}). Check the name and the registry.{hint}")

    def _quote(self, reply: Reply) -> str:
        """The status and the registry's own words, less any credential that it echoes."""
        try:
            error = json.loads(reply.content)["errors"][0]
            words = f"{error['code']}: {error.get('message', '')}"
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
            return f"HTTP {reply.status}"
        for secret in sorted(filter(None, self._secrets), key=len, reverse=True):
            words = words.replace(secret, "***")
        printable = "".join(character if character.isprintable() else " " for character in words[:_QUOTE_LIMIT])
        return f"HTTP {reply.status}, {printable.rstrip(': ')}"


def _is_challenge(reply: Reply) -> bool:
    # One from a host that we were redirected to would have the login sent wherever that host likes.
    return reply.status == 401 and not reply.from_other_host


def _basic_authorization(login: Login) -> str | None:
    return basic_authorization(f"{login.username}:{login.password}".encode()) if login.password else None


def _check_digest(content: bytes, expected: str, name: str) -> None:
    if (actual := digest_of(content)) != expected:
        raise DamagedError(
            f"{name} does not match its digest: it is {actual}, not {expected}. "
            "It is damaged or was altered; delete it from the registry, and put the artifact there again."
        )
