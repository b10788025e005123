"""Files packed as `flux push artifact` packs them, but with a digest that is the same everywhere."""

import functools
import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from flux_components.clients.oci import directories, documents, layers
from flux_components.clients.oci.documents import Blob
from flux_components.clients.oci.errors import ArtifactError
from flux_components.clients.oci.layers import Member
from flux_components.clients.oci.references import digest_of

_CONFIG_TYPE = "application/vnd.cncf.flux.config.v1+json"
_CONTENT_TYPE = "application/vnd.cncf.flux.content.v1.tar+gzip"
_CREATED = "org.opencontainers.image.created"
_REVISION = "org.opencontainers.image.revision"


@dataclass(frozen=True)
class Package:
    digest: str
    """Of the manifest."""
    file_count: int
    manifest_count: int
    """Of the files that Flux could apply."""
    manifest: bytes = field(repr=False)
    blobs: tuple[Blob, ...] = field(repr=False)


def pack_files(files: Mapping[str, bytes], annotations: Mapping[str, str]) -> Package:
    """Pack `files`, whose keys are relative paths with `/` between names."""
    if not files:
        raise ArtifactError("An artifact needs at least one file, or Flux would prune all that it applied from it.")
    members = [
        Member(layers.portable_name(name), len(content), functools.partial(list, [content]))
        for name, content in files.items()
    ]
    return _pack("The content", lambda: members, annotations)


def pack_directory(directory: str | os.PathLike[str], ignore: str | None, annotations: Mapping[str, str]) -> Package:
    """Read the folder for its digest, and keep none of it: a push reads it again."""
    if not os.fspath(directory):
        raise ArtifactError('The folder\'s path is empty. Name the folder, or pass "." for the working directory.')
    folder = Path(directory).absolute()
    return _pack(str(folder), lambda: directories.list_members(folder, ignore), annotations)


def _pack(label: str, list_members: Callable[[], list[Member]], annotations: Mapping[str, str]) -> Package:
    members = list_members()
    content_hash, layer_hash = hashlib.sha256(), hashlib.sha256()
    size = sum(map(len, _tapped(layers.gzip(_tapped(layers.tar(members), content_hash.update)), layer_hash.update)))
    content_digest = f"sha256:{content_hash.hexdigest()}"

    def stream_again() -> Iterator[bytes]:
        new_hash, remaining = hashlib.sha256(), size
        for chunk in _tapped(layers.gzip(layers.tar(list_members())), new_hash.update):
            remaining -= len(chunk)
            # Before the last chunk leaves, so that the registry never gets a whole upload of other content.
            if remaining <= 0 and new_hash.digest() != layer_hash.digest():
                break
            yield chunk
        if new_hash.digest() != layer_hash.digest():
            raise ArtifactError(f"{label} changed after its digest was taken. Run again once nothing writes to it.")

    layer = Blob(_CONTENT_TYPE, f"sha256:{layer_hash.hexdigest()}", size, stream_again)
    config = documents.image_config(_CONFIG_TYPE, [content_digest])
    annotations = {_REVISION: f"content@{content_digest}", **annotations, _CREATED: "1970-01-01T00:00:00Z"}
    manifest = documents.manifest(config, [layer.descriptor()], annotations=annotations)
    applicable = sum(member.name.endswith((".yaml", ".yml", ".json", "Kustomization")) for member in members)
    return Package(digest_of(manifest), len(members), applicable, manifest, (config, layer))


def _tapped(chunks: Iterable[bytes], observe: Callable[[bytes], None]) -> Iterator[bytes]:
    for chunk in chunks:
        observe(chunk)
        yield chunk
