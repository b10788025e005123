"""Takes manifests from an artifact in an OCI registry."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

from flux_components import archives
from flux_components.clients import cache
from flux_components.clients.http.errors import DownloadError
from flux_components.clients.oci.references import DIGEST, Reference
from flux_components.clients.oci.registry import Repository
from flux_components.errors import DistributionError
from flux_components.releases.folders import Folder, MemoryFolder
from flux_components.releases.layouts import RELEASE_ARCHIVE

T = TypeVar("T")

LAYER_LIMIT = 64


@dataclass(frozen=True)
class _Layer:
    digest: str
    size: int
    file_name: str | None
    """Set when the layer is one file, as `oras push` writes it, and not an archive to look into."""


def folder_in_artifact(url: str, version: str, search: Callable[[Folder, str], T]) -> T:
    """What `search` finds in it for the version."""
    reference = Reference.parse(url)
    if reference is None:
        raise DistributionError(
            "the oci:// URL is malformed. Write it as oci://host/repository[:tag|@sha256:digest], with the repository "
            "in lower case and no credentials; those come from `docker login`."
        )
    reference = replace(reference, tag=None if reference.digest else reference.tag or f"v{version}")
    is_fixed = reference.digest is not None or reference.tag in (version, f"v{version}")
    if is_fixed and (manifest := cache.recall(str(reference))) is not None:
        layers = _layers(manifest, reference)
        blobs = _cached_blobs(layers)
        if all(layer.digest in blobs for layer in layers):
            return search(_folder(layers, blobs, reference), version)

    manifest, blobs = _pull(reference)
    manifests = search(_folder(_layers(manifest, reference), blobs, reference), version)
    # Only now, so that a wrong artifact can be put right by pushing again.
    for digest, blob in blobs.items():
        cache.remember(digest, blob)
    if is_fixed:
        cache.remember(str(reference), manifest)
    return manifests


def _pull(reference: Reference) -> tuple[bytes, dict[str, bytes]]:
    try:
        with Repository(reference) as repository:
            manifest = repository.pull_manifest(reference.digest or reference.tag or "")
            layers = _layers(manifest, reference)
            blobs = _cached_blobs(layers)
            for layer in layers:
                if layer.digest not in blobs:
                    blobs[layer.digest] = repository.pull_blob(layer.digest, size_limit=layer.size)
            return manifest, blobs
    except DownloadError as error:
        raise DistributionError(str(error)) from None


def _cached_blobs(layers: list[_Layer]) -> dict[str, bytes]:
    found = {layer.digest: cache.load(layer.digest.removeprefix("sha256:")) for layer in layers}
    return {digest: blob for digest, blob in found.items() if blob is not None}


def _layers(manifest: bytes, reference: Reference) -> list[_Layer]:
    try:
        layers = [
            _Layer(entry["digest"], int(entry["size"]), _file_name(entry.get("annotations") or {}))
            for entry in json.loads(manifest)["layers"]
        ]
        usable = layers and all(DIGEST.fullmatch(layer.digest) and layer.size >= 0 for layer in layers)
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError):
        usable = False
    if not usable:
        raise DistributionError(
            f"{reference} is not an artifact with layers of files; it may be a container image or an index. "
            "Name a copy of Flux's flux-manifests artifact, or one made by `flux push artifact`."
        )
    with archives.in_distribution(str(reference)):
        if len(layers) > LAYER_LIMIT:
            raise archives.TooLargeError(f"has more than {LAYER_LIMIT} layers")
        archives.check_size(sum(layer.size for layer in layers))
    return layers


def _file_name(annotations: dict[str, str]) -> str | None:
    title = annotations.get("org.opencontainers.image.title", "").removeprefix("./")
    is_folder = annotations.get("io.deis.oras.content.unpack") == "true"
    # The release's own archive stays a file, to be checked against a checksum file that was pushed with it.
    is_bundle = title.endswith(archives.ARCHIVE_SUFFIXES) and title.rpartition("/")[2] != RELEASE_ARCHIVE
    return None if is_folder or is_bundle else title or None


def _folder(layers: list[_Layer], blobs: dict[str, bytes], reference: Reference) -> Folder:
    label = str(reference)
    files: dict[str, bytes] = {}
    for layer in layers:
        blob = blobs[layer.digest]
        files |= {layer.file_name: blob} if layer.file_name else archives.read_archive(blob, label)
        with archives.in_distribution(label):
            archives.check_expansion(sum(map(len, files.values())), archives.EXPANDED_LIMIT)
    return MemoryFolder(label, files)
