"""Sigstore bundles, which cosign 3 attaches to an artifact as referrers.

Once an artifact has any bundle, whoever made it, cosign 3 and Flux from 2.8 on look at nothing else. So ours is
needed exactly when there is another.
"""

import functools

from flux_components.clients.cosign.methods import BUNDLE_TYPE, Method, from_base64
from flux_components.clients.cosign.signatures import intact_blob
from flux_components.clients.oci import documents
from flux_components.clients.oci.documents import Blob, Descriptor, dig
from flux_components.clients.oci.references import INDEX_TYPE, MANIFEST_TYPE
from flux_components.clients.oci.registry import DOCUMENT_LIMIT, Repository

_BUNDLE_TYPE_PREFIX = "application/vnd.dev.sigstore.bundle"
_PREDICATE_TYPE = "https://sigstore.dev/cosign/sign/v1"
_EMPTY_CONFIG = Blob.of("application/vnd.oci.empty.v1+json", b"{}")


class Bundles:
    def __init__(self, repository: Repository, digest: str, method: Method) -> None:
        self._repository = repository
        self._digest = digest
        self._method = method
        self._index_tag = digest.replace(":", "-")

    def lack_ours(self) -> bool:
        layers = self._layers()
        # Ours is far below the limit; someone's attestation of a bill of materials may be above it.
        candidates = (layer["digest"] for layer in layers if layer["size"] <= DOCUMENT_LIMIT)
        return bool(layers) and not any(self._is_ours(intact_blob(self._repository, each)) for each in candidates)

    def add_ours(self) -> None:
        referrer = self._our_referrer
        if self._repository.pull_referrers(self._digest) is not None:
            return
        listed = documents.descriptors(self._repository.find_manifest(self._index_tag), "manifests")
        manifests = [*(other for other in listed if other != referrer), referrer]
        index = documents.encode({"schemaVersion": 2, "mediaType": INDEX_TYPE, "manifests": manifests})
        self._repository.push_manifest(self._index_tag, index, INDEX_TYPE)

    @functools.cached_property
    def _our_referrer(self) -> Descriptor:
        statement = {
            "_type": "https://in-toto.io/Statement/v1",
            "subject": [{"digest": {"sha256": self._digest.removeprefix("sha256:")}}],
            "predicateType": _PREDICATE_TYPE,
            "predicate": self._method.mark,
        }
        bundle = Blob.of(BUNDLE_TYPE, self._method.attest(documents.encode(statement)))
        for blob in (_EMPTY_CONFIG, bundle):
            blob.push_if_absent(self._repository)
        subject = Blob.of(MANIFEST_TYPE, self._repository.pull_manifest(self._digest))
        annotations = {
            "dev.sigstore.bundle.content": "dsse-envelope",
            "dev.sigstore.bundle.predicateType": _PREDICATE_TYPE,
        }
        shared = {"artifactType": BUNDLE_TYPE, "annotations": annotations}
        manifest = documents.manifest(_EMPTY_CONFIG, [bundle.descriptor()], subject=subject.descriptor(), **shared)
        referrer = Blob.of(MANIFEST_TYPE, manifest)
        self._repository.push_manifest(referrer.digest, manifest, MANIFEST_TYPE)
        return referrer.descriptor() | shared

    def _layers(self) -> list[Descriptor]:
        index = self._repository.pull_referrers(self._digest) or self._repository.find_manifest(self._index_tag)
        found = []
        # Each manifest is read, as cosign does, since registries disagree on the type that they list for it.
        for referrer in documents.descriptors(index, "manifests"):
            layers = documents.descriptors(self._repository.find_manifest(referrer["digest"]), "layers")
            if len(layers) == 1 and str(layers[0].get("mediaType")).startswith(_BUNDLE_TYPE_PREFIX):
                found += layers
        return found

    def _is_ours(self, bundle: bytes) -> bool:
        statement = dig(from_base64(dig(bundle, "dsseEnvelope", "payload")))
        subjects = dig(statement, "subject")
        return (
            isinstance(subjects, list)
            and any(f"sha256:{dig(subject, 'digest', 'sha256')}" == self._digest for subject in subjects)
            and all(dig(statement, "predicate", key) == value for key, value in self._method.mark.items())
            and self._method.has_attested(bundle)
        )
