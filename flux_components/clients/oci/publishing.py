"""Pushes an artifact in an order that never shows Flux an unsigned one."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from flux_components.clients.oci import generations
from flux_components.clients.oci.errors import ArtifactError
from flux_components.clients.oci.packages import Package
from flux_components.clients.oci.references import MANIFEST_TYPE
from flux_components.clients.oci.registry import Repository
from flux_components.clients.oci.signer import Signer
from flux_components.clients.oci.target import Target, connect

if TYPE_CHECKING:
    from flux_components.clients.cosign.methods import Method

# Leaves room for cosign. A server that falls silent is given up on far sooner.
BASE_SECONDS = 420.0
SLOWEST_BYTES_PER_SECOND = 128 * 1024
READ_BACK_LIMIT = 16 * 1024 * 1024
SIGNING_PAUSES = (0.0, 1.0, 3.0)


def publish(
    target: Target,
    package: Package,
    tag: str,
    signer: Signer | None,
    *,
    witnesses: Sequence[str] = (),
    generation: int = 0,
) -> None:
    """Push by digest, sign, then move the tag. Each is left out when the registry already has it so.

    `witnesses` are more tags that move along, and so tell who moved the first. With a `generation` the tag is
    shared instead: it moves only forwards, and to one artifact for each generation.
    """
    method = signer.method() if signer else None
    seconds = BASE_SECONDS + sum(blob.size for blob in package.blobs) // SLOWEST_BYTES_PER_SECOND
    with connect(target, seconds=seconds, push=True) as repository:
        for blob in package.blobs:
            blob.push_if_absent(repository)
        if repository.find_manifest(package.digest) is None:
            repository.push_manifest(package.digest, package.manifest, MANIFEST_TYPE)
        if method:
            _sign(repository, package.digest, method)
        if repository.find_manifest(tag) != package.manifest:
            _read_back(repository, package)
            if generation:
                generations.move_tag(repository, tag, generation, package)
            else:
                for name in (*witnesses, tag):
                    repository.push_manifest(name, package.manifest, MANIFEST_TYPE)


def _sign(repository: Repository, digest: str, method: "Method") -> None:
    from flux_components.clients.cosign.bundles import Bundles
    from flux_components.clients.cosign.signatures import Signatures

    for form in (Signatures(repository, digest, method), Bundles(repository, digest, method)):
        # A registry cannot append to a list, so another signer's write at the same moment may undo ours.
        pauses = list(SIGNING_PAUSES)
        while form.lack_ours():
            if not pauses:
                raise ArtifactError(
                    f"{repository.name} does not serve the signature of {digest} that it was sent, "
                    "so the tag was not moved. Check the registry, and whatever else signs there."
                )
            form.add_ours()
            time.sleep(pauses.pop(0))


def _read_back(repository: Repository, package: Package) -> None:
    # Moving the tag to a blob that the registry has damaged would stop Flux, where the old artifact still works.
    for blob in package.blobs:
        if blob.size <= READ_BACK_LIMIT:
            repository.pull_blob(blob.digest, size_limit=blob.size)
