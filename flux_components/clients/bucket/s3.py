"""A small client that reads one bucket. It has no login but the keys that it is given."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import quote, unquote_plus, urlencode
from xml.etree import ElementTree

from flux_components.clients.bucket import signatures
from flux_components.clients.http.downloads import Downloader
from flux_components.clients.http.errors import DownloadError
from flux_components.clients.http.transport import Reply

PAGE_LIMIT = 8 * 2**20

_ENDPOINT = re.compile(r"(https?)://((?:[a-z0-9][a-z0-9.-]*|\[[0-9a-f:]+\])(?::[0-9]{1,5})?)/?")
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._:-]*")
_REGION = re.compile(r"[A-Za-z0-9_-]{1,64}")
_AMAZON = re.compile(r"(?<=^https://)s3([.-][a-z]+(-[a-z]+)+-[0-9]+)?(?=\.amazonaws\.com$)")


class BucketError(DownloadError):
    """A bucket could not be read. The message holds no credential."""


class NoBucketError(BucketError):
    """The server has no bucket of that name."""


@dataclass(frozen=True)
class Listed:
    key: str
    etag: str
    size: int


class Bucket:
    def __init__(self, http: Downloader, endpoint: str, name: str, region: str, keys: signatures.Keys | None) -> None:
        """`endpoint` is a URL with no path. A region that is wrong or empty is learnt from the server."""
        server = _ENDPOINT.fullmatch(endpoint.lower())
        if not server or not _NAME.fullmatch(name) or (region and not _REGION.fullmatch(region)):
            raise BucketError("The bucket's endpoint, name or region is malformed. Correct it.")
        # The signature covers the Host header, which has no default port.
        host = server[2].removesuffix(":443" if server[1] == "https" else ":80")
        self._server, self._name, self._region = f"{server[1]}://{host}", name, region or "us-east-1"
        self._http, self._keys = http, keys

    def objects(self, prefix: str) -> Iterator[Listed]:
        query = {"encoding-type": "url", "list-type": "2", "prefix": prefix}
        while True:
            reply = self._get(f"?{urlencode(sorted(query.items()), quote_via=quote)}", PAGE_LIMIT)
            listed, token = self._page(self._content(reply))
            yield from listed
            if token is None:
                return
            query["continuation-token"] = token

    def read(self, key: str, size_limit: int) -> bytes | None:
        """None if there is no such object."""
        if {".", ".."} & set(key.split("/")):
            raise BucketError('The bucket has a key with "." or ".." for a folder. Rename that object.')
        reply = self._get(quote(key), size_limit)
        return None if reply.status == 404 and not _lacks_bucket(reply) else self._content(reply)

    def _get(self, rest: str, size_limit: int) -> Reply:
        reply = self._send(rest, size_limit)
        if reply.status in (301, 400) and (region := _named_region(reply)):
            self._region, self._server = region, _AMAZON.sub(f"s3.{region}", self._server)
            return self._send(rest, size_limit)
        return reply

    def _send(self, rest: str, size_limit: int) -> Reply:
        url = f"{self._server}/{quote(self._name)}/{rest}"
        headers, login = signatures.sign(url, self._keys, self._region, datetime.now(UTC)) if self._keys else ({}, None)
        return self._http.request("GET", url, size_limit=size_limit, headers=headers, authorization=login)

    def _content(self, reply: Reply) -> bytes:
        if reply.status == 200:
            return reply.content
        if _lacks_bucket(reply):
            raise NoBucketError(f"{self._server} has no such bucket. Check its name.")
        if reply.status in (401, 403):
            raise BucketError(f"access to {self._server} was refused. Check the keys, and this machine's clock.")
        raise BucketError(f"{self._server} answered HTTP {reply.status}. Check the endpoint and the region.")

    def _page(self, content: bytes) -> tuple[list[Listed], str | None]:
        """The objects, and the token for the next page."""
        try:
            # Only a document type can declare entities, which may expand without end.
            if "<!DOCTYPE" in (text := content.decode()):
                raise ValueError
            page = ElementTree.fromstring(text)
            token = page.findtext("{*}NextContinuationToken") if page.findtext("{*}IsTruncated") == "true" else None
            if not page.tag.endswith("ListBucketResult") or (page.findtext("{*}IsTruncated") == "true" and not token):
                raise ValueError
            is_escaped = page.findtext("{*}EncodingType") == "url"
            return [_listed(item, is_escaped) for item in page.iterfind("{*}Contents")], token
        except (ValueError, ElementTree.ParseError):
            raise BucketError(f"{self._server} sent no list of objects. Check the endpoint.") from None


def _listed(item: ElementTree.Element, is_escaped: bool) -> Listed:
    key, etag, size = (item.findtext(f"{{*}}{name}", "") for name in ("Key", "ETag", "Size"))
    return Listed(unquote_plus(key) if is_escaped else key, etag.strip('"'), abs(int(size)))


def _lacks_bucket(reply: Reply) -> bool:
    return reply.status == 404 and b"<Code>NoSuchBucket<" in reply.content


def _named_region(reply: Reply) -> str | None:
    in_body = re.search(r"<Region>([^<]*)<", reply.content.decode(errors="replace"))
    region = reply.headers.get("x-amz-bucket-region") or (in_body[1] if in_body else "")
    return region if _REGION.fullmatch(region) else None
