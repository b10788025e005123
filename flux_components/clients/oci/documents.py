"""Blobs, and the JSON documents that list them."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from flux_components.clients.http.downloads import Stream
from flux_components.clients.oci.references import DIGEST, MANIFEST_TYPE, digest_of
from flux_components.clients.oci.registry import Repository

Descriptor = dict[str, Any]


@dataclass(frozen=True)
class Blob:
    media_type: str
    digest: str
    size: int
    chunks: Callable[[], Iterator[bytes]] = field(repr=False, compare=False)

    @classmethod
    def of(cls, media_type: str, content: bytes) -> Self:
        return cls(media_type, digest_of(content), len(content), lambda: iter([content]))

    def descriptor(self) -> Descriptor:
        return {"mediaType": self.media_type, "digest": self.digest, "size": self.size}

    def push_if_absent(self, repository: Repository) -> None:
        if not repository.has_blob(self.digest):
            repository.push_blob(self.digest, Stream(self.size, self.chunks))


def encode(document: object) -> bytes:
    return json.dumps(document, sort_keys=True, separators=(",", ":")).encode()


def image_config(media_type: str, content_digests: Sequence[str]) -> Blob:
    config = {"architecture": "", "os": "", "config": {}, "rootfs": {"type": "layers", "diff_ids": content_digests}}
    return Blob.of(media_type, encode(config))


def manifest(config: Blob, layers: Sequence[Descriptor], **fields: object) -> bytes:
    return encode(
        {"schemaVersion": 2, "mediaType": MANIFEST_TYPE, "config": config.descriptor(), "layers": layers, **fields}
    )


def dig(document: object, *keys: str) -> Any:
    """Return what lies under `keys` in JSON that anyone may have written, or None. Bytes are parsed first."""
    try:
        value = json.loads(document) if isinstance(document, bytes) else document
    except (ValueError, RecursionError):
        return None
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def descriptors(document: bytes | None, key: str) -> list[Descriptor]:
    """Return the entries under `key` that have a well-formed digest and size."""
    entries = dig(document, key)
    return [
        entry
        for entry in (entries if isinstance(entries, list) else [])
        if DIGEST.fullmatch(str(dig(entry, "digest"))) and isinstance(dig(entry, "size"), int)
    ]
