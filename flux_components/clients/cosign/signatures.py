"""Signatures under the tag `sha256-<digest>.sig`, the one form that every supported Flux reads."""

import functools

from flux_components.clients.cosign.methods import Method
from flux_components.clients.oci import documents
from flux_components.clients.oci.documents import Blob, Descriptor, dig
from flux_components.clients.oci.references import MANIFEST_TYPE
from flux_components.clients.oci.registry import DOCUMENT_LIMIT, AbsentError, DamagedError, Repository

_PAYLOAD_TYPE = "application/vnd.dev.cosign.simplesigning.v1+json"
_CONFIG_TYPE = "application/vnd.oci.image.config.v1+json"


class Signatures:
    def __init__(self, repository: Repository, digest: str, method: Method) -> None:
        self._repository = repository
        self._digest = digest
        self._method = method
        self._tag = f"{digest.replace(':', '-')}.sig"

    def lack_ours(self) -> bool:
        # All signatures of an artifact tend to share one payload.
        payload_of = functools.cache(functools.partial(intact_blob, self._repository))
        return not any(self._is_ours(payload_of(layer["digest"]), layer) for layer in self._layers())

    def add_ours(self) -> None:
        layer = self._our_layer
        layers = [*(other for other in self._layers() if other != layer), layer]
        config = documents.image_config(_CONFIG_TYPE, [each["digest"] for each in layers])
        config.push_if_absent(self._repository)
        self._repository.push_manifest(self._tag, documents.manifest(config, layers), MANIFEST_TYPE)

    @functools.cached_property
    def _our_layer(self) -> Descriptor:
        claim = {
            "identity": {"docker-reference": self._repository.name.removeprefix("oci://")},
            "image": {"docker-manifest-digest": self._digest},
            "type": "cosign container image signature",
        }
        payload = documents.encode({"critical": claim, "optional": self._method.mark or None})
        annotations = self._method.sign(payload)
        blob = Blob.of(_PAYLOAD_TYPE, payload)
        blob.push_if_absent(self._repository)
        self._repository.pull_blob(blob.digest, size_limit=DOCUMENT_LIMIT)
        return blob.descriptor() | {"annotations": annotations}

    def _layers(self) -> list[Descriptor]:
        return documents.descriptors(self._repository.find_manifest(self._tag), "layers")

    def _is_ours(self, payload: bytes, layer: Descriptor) -> bool:
        return (
            dig(payload, "critical", "image", "docker-manifest-digest") == self._digest
            and all(dig(payload, "optional", key) == value for key, value in self._method.mark.items())
            and self._method.has_signed(payload, layer.get("annotations"))
        )


def intact_blob(repository: Repository, digest: str) -> bytes:
    """Empty when it is lost or damaged: Flux passes over such a signature, and so it must not stop ours."""
    try:
        return repository.pull_blob(digest, size_limit=DOCUMENT_LIMIT)
    except (AbsentError, DamagedError):
        return b""
