"""Takes manifests from Flux's release server, from a mirror of it, or from one file on a web server."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self
from urllib.parse import unquote, unquote_to_bytes, urlsplit

from flux_components import archives
from flux_components.clients import cache
from flux_components.clients.http.downloads import Downloader
from flux_components.clients.http.errors import DownloadError
from flux_components.clients.http.proxies import basic_authorization
from flux_components.clients.http.transport import Reply
from flux_components.errors import DistributionError
from flux_components.releases.checksums import (
    checksum_file_name,
    listed_checksum,
    operator_checksum_file_name,
    required_checksum,
    verify_checksum,
)
from flux_components.releases.layouts import (
    RELEASE_ARCHIVE,
    YAML_SUFFIXES,
    decode_text,
    manifests_in_archive,
    manifests_in_export,
)

RELEASE_SERVER = "https://github.com/fluxcd/flux2/releases/download"

_CHECKSUMS_LIMIT = archives.MEBIBYTE


@dataclass(frozen=True)
class _Address:
    """A URL with its credentials and its query set apart, so that printing it shows neither."""

    public: str
    query: str = field(repr=False)
    authorization: str | None = field(repr=False)

    @classmethod
    def parse(cls, url: str) -> Self:
        try:
            parts = urlsplit(url)
            # An "@" after the host means that a "/", "?" or "#" in a password has cut the host short.
            valid = parts.hostname and parts.port != 0 and "@" not in parts.path + parts.query + parts.fragment
        except ValueError:
            valid = False
        if not valid or not url.isprintable():
            raise DistributionError(
                "the URL is malformed. Write it as https://[user:password@]host[:port]/path, "
                'and percent-encode any "@", "/", "?" or "#" in a password and any "@" in the path.'
            )
        login, _, host = parts.netloc.rpartition("@")
        user, _, password = login.partition(":")
        basic = basic_authorization(unquote_to_bytes(f"{user}:{password}"))
        return cls(f"{parts.scheme}://{host}{parts.path.rstrip('/')}", parts.query, basic if login else None)

    @property
    def url(self) -> str:
        return f"{self.public}?{self.query}" if self.query else self.public

    @property
    def name(self) -> str:
        return unquote(urlsplit(self.public).path.rpartition("/")[2])

    def below(self, path: str) -> Self:
        return replace(self, public=f"{self.public}/{path}")

    def beside(self, name: str) -> Self:
        return replace(self, public=f"{self.public.rpartition('/')[0]}/{name}")


def manifests_on_server(url: str, version: str) -> dict[str, str]:
    address = _Address.parse(url)
    is_mirror = not address.name.lower().endswith(archives.ARCHIVE_SUFFIXES + YAML_SUFFIXES)
    if is_mirror:
        address = address.below(f"v{version}/{RELEASE_ARCHIVE}")
    cache_name = f"release {version} {address.url}"
    if (content := cache.recall(cache_name)) is not None:
        return _read(content, address, version)

    try:
        with Downloader() as downloader:
            reply = _get(downloader, address, archives.SIZE_LIMIT)
            content = _content(reply, address, version)
            expected = _published_checksum(
                downloader, address, checksum_file_name(version), version, required=is_mirror
            )
    except DownloadError as error:
        offline = " Without internet access, set distribution to a mirror, an oci:// artifact, a folder or flux."
        raise DistributionError(f"{error}{offline if url == RELEASE_SERVER else ''}") from None
    if expected:
        verify_checksum(content, expected, address.public)
    manifests = _read(content, address, version)
    # A URL such as .../latest.tar.gz, which nothing ties to the version, may hold something else tomorrow.
    if expected or _names_version(address, version):
        cache.remember(cache_name, content)
    return manifests


def file_on_server(url: str, version: str, name: str, read: Callable[[bytes, str], str]) -> str:
    """A file of a Flux Operator release, from a mirror or from a URL of its own. A checksum beside it is checked."""
    address = _Address.parse(url)
    if not address.name.lower().endswith(archives.ARCHIVE_SUFFIXES + YAML_SUFFIXES):
        address = address.below(f"v{version}/{name}")
    cache_name = f"operator {version} {address.url}"
    if (content := cache.recall(cache_name)) is not None:
        return read(content, address.public)

    try:
        with Downloader() as downloader:
            content = _content(_get(downloader, address, archives.SIZE_LIMIT), address, version, "Flux Operator")
            checksums = operator_checksum_file_name(version)
            expected = _published_checksum(downloader, address, checksums, version, required=False)
    except DownloadError as error:
        raise DistributionError(str(error)) from None
    if expected:
        verify_checksum(content, expected, address.public)
    text = read(content, address.public)
    # A login page must not be remembered.
    if (expected or _names_version(address, version)) and f":v{version}" in text:
        cache.remember(cache_name, content)
    return text


def _names_version(address: _Address, version: str) -> bool:
    return bool(re.search(rf"(?<![\d.]){re.escape(version)}(?!\.?\d)", urlsplit(address.public).path))


def _read(content: bytes, address: _Address, version: str) -> dict[str, str]:
    if address.name.lower().endswith(YAML_SUFFIXES):
        return manifests_in_export(content, address.public)
    return manifests_in_archive(content, version, address.public)


def _published_checksum(
    downloader: Downloader, file: _Address, name: str, version: str, *, required: bool
) -> str | None:
    address = file.beside(name)
    reply = _get(downloader, address, _CHECKSUMS_LIMIT)
    if reply.status != 200 and not required:
        return None
    if reply.status == 404:
        raise DistributionError(
            f"{file.public} cannot be verified, because {address.public} is not there (HTTP 404). "
            "Copy that file from the release to the mirror."
        )
    checksums = decode_text(_content(reply, address, version), address.public)
    if required:
        return required_checksum(checksums, file.name, address.public)
    return listed_checksum(checksums, file.name)


def _get(downloader: Downloader, address: _Address, size_limit: int) -> Reply:
    return downloader.request("GET", address.url, authorization=address.authorization, size_limit=size_limit)


def _content(reply: Reply, address: _Address, version: str, product: str = "Flux") -> bytes:
    if reply.status == 200:
        return reply.content
    if reply.status == 404:
        raise DistributionError(
            f"{product} {version} is not there: {address.public} answered HTTP 404. "
            f"Check that the version is a {product} release, and that this server has it."
        )
    if reply.status not in (401, 403):
        way_on = "Check the address."
    elif reply.from_other_host:
        way_on = (
            "The refusal came after a redirect to another host, which gets no credentials. Name that host directly."
        )
    elif address.authorization:
        way_on = "Check the user and the password in the URL."
    else:
        way_on = "If it needs a login, write the URL as https://user:password@host/path."
    raise DistributionError(f"{address.public} answered HTTP {reply.status}. {way_on}")
