"""Questions to a registry. None of them writes."""

from flux_components import archives
from flux_components.clients.oci import documents
from flux_components.clients.oci.errors import ArtifactError, RegistryRefusedError
from flux_components.clients.oci.generations import Claims
from flux_components.clients.oci.references import digest_of
from flux_components.clients.oci.signer import Signer
from flux_components.clients.oci.target import Target, connect
from flux_components.model.objects import CHART_LAYER

# Short, since a preview waits for these.
LOOKUP_SECONDS = 45.0
READ_SECONDS = 120.0


def tagged_digest(target: Target, tag: str, *, may_create: bool = False) -> str | None:
    """None when the tag or the repository is not there.

    Some registries tell only a pusher that a repository is missing, and may make it when one asks.
    """
    try:
        with connect(target, seconds=LOOKUP_SECONDS) as repository:
            manifest = repository.find_manifest(tag)
    except RegistryRefusedError:
        if not may_create:
            raise
        with connect(target, seconds=LOOKUP_SECONDS, push=True) as repository:
            manifest = repository.find_manifest(tag)
    return None if manifest is None else digest_of(manifest)


def read_annotation(target: Target, digest: str, key: str) -> object:
    with connect(target, seconds=LOOKUP_SECONDS) as repository:
        return documents.dig(repository.pull_manifest(digest), "annotations", key)


def read_manifest(target: Target, digest: str) -> bytes:
    with connect(target, seconds=LOOKUP_SECONDS) as repository:
        return repository.pull_manifest(digest)


def read_claims(target: Target, tag: str, *, may_create: bool = False) -> Claims:
    with connect(target, seconds=LOOKUP_SECONDS, push=may_create) as repository:
        return Claims.read(repository, tag)


def is_signed(target: Target, digest: str, signer: Signer) -> bool:
    """Whether every supported Flux would find a signature by `signer`."""
    from flux_components.clients.cosign.bundles import Bundles
    from flux_components.clients.cosign.signatures import Signatures

    method = signer.method()
    with connect(target, seconds=LOOKUP_SECONDS) as repository:
        return not any(form(repository, digest, method).lack_ours() for form in (Signatures, Bundles))


def read_chart(target: Target, tag_or_digest: str) -> bytes:
    """Return a Helm chart's archive."""
    with connect(target, seconds=READ_SECONDS) as repository:
        layers = documents.descriptors(repository.pull_manifest(tag_or_digest), "layers")
        for layer in (layer for layer in layers if layer.get("mediaType") == CHART_LAYER):
            return repository.pull_blob(layer["digest"], size_limit=min(layer["size"], archives.SIZE_LIMIT))
    raise ArtifactError(f"{target.url} holds no Helm chart at {tag_or_digest}. Push one with `helm push`.")


def read_files(target: Target, digest: str) -> dict[str, bytes]:
    """Return the files of an artifact's first layer, which is the one that Flux unpacks."""
    name = f"{target.url}@{digest}"
    try:
        with connect(target, seconds=READ_SECONDS) as repository:
            layers = documents.descriptors(repository.pull_manifest(digest), "layers")
            if not layers:
                raise archives.ArchiveError("has no layer of files")
            archives.check_size(layers[0]["size"])
            content = repository.pull_blob(layers[0]["digest"], size_limit=layers[0]["size"])
        return archives.unpack(content, strict=True)
    except archives.ArchiveError as error:
        raise ArtifactError(f"{name} {error}, so it was not read. Check who pushed it, and replace it.") from None
