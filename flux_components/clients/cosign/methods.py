"""The ways to sign bytes, and to recognise one's own signature."""

import base64
import functools
import hashlib
import os
from collections.abc import Callable
from typing import Protocol

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.types import PublicKeyTypes

from flux_components.clients.cosign import binary, identities, keys
from flux_components.clients.oci.documents import dig, encode
from flux_components.clients.oci.errors import ArtifactError

BUNDLE_TYPE = "application/vnd.dev.sigstore.bundle.v0.3+json"

_SIGNATURE = "dev.cosignproject.cosign/signature"
_CERTIFICATE = "dev.sigstore.cosign/certificate"
_LOG_RECEIPT = "dev.sigstore.cosign/bundle"
_STATEMENT_TYPE = "application/vnd.in-toto+json"
_IDENTITY_CLAIMS = ("iss", "sub", "email", "job_workflow_ref")


class Method(Protocol):
    public_key: str | None
    mark: dict[str, str]
    """Goes into whatever is signed, for a signer that its key does not identify."""

    def sign(self, payload: bytes) -> dict[str, str]:
        """Return the annotations that make `payload` a layer of a signature manifest."""

    def has_signed(self, payload: bytes, annotations: object) -> bool: ...

    def attest(self, statement: bytes) -> bytes:
        """Return a Sigstore bundle that holds `statement`."""

    def has_attested(self, bundle: bytes) -> bool: ...


def for_key(text: str, passphrase: str | None, public_half: str | None) -> Method:
    """Given its public half, the key is opened only to sign."""
    opened = functools.partial(keys.load_private_key, text, passphrase)
    public = serialization.load_pem_public_key(public_half.encode()) if public_half else opened().public_key()
    return WithKey(public, lambda message: keys.sign(opened(), message))


def for_kms(uri: str) -> Method:
    try:
        key = serialization.load_pem_public_key(binary.public_key(uri))
    except (ValueError, UnsupportedAlgorithm):
        raise ArtifactError("`cosign public-key` printed no public key. Check the KMS URI, and cosign.") from None

    def sign(message: bytes) -> bytes:
        signature = from_base64(binary.sign_with_kms(uri, message).decode(errors="replace"))
        if not keys.verifies(key, signature, message):
            raise ArtifactError(
                "Flux could not verify what this KMS key signs. "
                "Use a key that signs over SHA-256: ECDSA P-256, or RSA with PKCS#1 v1.5 padding."
            )
        return signature

    return WithKey(key, sign)


class WithKey:
    def __init__(self, key: PublicKeyTypes, sign: Callable[[bytes], bytes]) -> None:
        self.public_key: str | None = keys.public_pem(key)
        self.mark: dict[str, str] = {}
        self._key = key
        self._sign = sign

    def sign(self, payload: bytes) -> dict[str, str]:
        return {_SIGNATURE: _to_base64(self._sign(payload))}

    def has_signed(self, payload: bytes, annotations: object) -> bool:
        return keys.verifies(self._key, from_base64(dig(annotations, _SIGNATURE)), payload)

    def attest(self, statement: bytes) -> bytes:
        der = self._key.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
        envelope = {
            "payload": _to_base64(statement),
            "payloadType": _STATEMENT_TYPE,
            "signatures": [{"sig": _to_base64(self._sign(_enveloped(statement)))}],
        }
        material = {"publicKey": {"hint": _to_base64(hashlib.sha256(der).digest())}}
        return encode({"mediaType": BUNDLE_TYPE, "verificationMaterial": material, "dsseEnvelope": envelope})

    def has_attested(self, bundle: bytes) -> bool:
        return _signed_envelope(self._key, bundle)


class Keyless:
    """Knows its signatures by their mark. Whether a certificate and a log receipt are genuine is for Flux to say."""

    def __init__(self, token: str | None, accepted: identities.Identities) -> None:
        self._accepted = accepted
        self._token = (token or os.environ.get(binary.TOKEN_VARIABLE, "")).strip() or None
        self.public_key: str | None = None
        self.mark = {"flux-components/identity": _fingerprint(self._token) if self._token else "ambient"}

    def sign(self, payload: bytes) -> dict[str, str]:
        result = binary.sign_keyless(payload, self._token)
        annotations = {
            _SIGNATURE: str(dig(result, "base64Signature")),
            _CERTIFICATE: from_base64(dig(result, "cert")).decode(errors="replace"),
            _LOG_RECEIPT: encode(dig(result, "rekorBundle")).decode(),
        }
        certificate = _certificate(x509.load_pem_x509_certificate, annotations[_CERTIFICATE].encode())
        if certificate and not identities.is_accepted(certificate, self._accepted):
            issuer, subject = identities.identity_of(certificate)
            raise ArtifactError(
                f'verify: cosign signed as "{subject}" of "{issuer}", whom Flux would not accept, so the tag was not '
                "moved. Add that identity, or run where an accepted one signs."
            )
        if not self.has_signed(payload, annotations):
            raise _incomplete()
        return annotations

    def has_signed(self, payload: bytes, annotations: object) -> bool:
        certificate, receipt = (
            str(dig(annotations, key)).encode(errors="replace") for key in (_CERTIFICATE, _LOG_RECEIPT)
        )
        key = self._certified_key(x509.load_pem_x509_certificate, certificate)
        if key is None or not dig(receipt, "SignedEntryTimestamp"):
            return False
        return keys.verifies(key, from_base64(dig(annotations, _SIGNATURE)), payload)

    def attest(self, statement: bytes) -> bytes:
        bundle = binary.attest_keyless(statement, self._token)
        if not self.has_attested(bundle):
            raise _incomplete()
        return bundle

    def has_attested(self, bundle: bytes) -> bool:
        material = dig(bundle, "verificationMaterial")
        key = self._certified_key(x509.load_der_x509_certificate, from_base64(dig(material, "certificate", "rawBytes")))
        return key is not None and bool(dig(material, "tlogEntries")) and _signed_envelope(key, bundle)

    def _certified_key(self, load: Callable[[bytes], x509.Certificate], encoded: bytes) -> PublicKeyTypes | None:
        certificate = _certificate(load, encoded)
        return certificate.public_key() if certificate and identities.is_accepted(certificate, self._accepted) else None


def from_base64(text: object) -> bytes:
    """Anything that is not base64 gives no bytes."""
    try:
        return base64.b64decode(text) if isinstance(text, str) else b""
    except ValueError:
        return b""


def _to_base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _enveloped(statement: bytes) -> bytes:
    return f"DSSEv1 {len(_STATEMENT_TYPE)} {_STATEMENT_TYPE} {len(statement)} ".encode() + statement


def _signed_envelope(key: PublicKeyTypes, bundle: bytes) -> bool:
    envelope = dig(bundle, "dsseEnvelope")
    signatures = dig(envelope, "signatures")
    if not isinstance(signatures, list) or len(signatures) != 1 or dig(envelope, "payloadType") != _STATEMENT_TYPE:
        return False
    return keys.verifies(key, from_base64(dig(signatures[0], "sig")), _enveloped(from_base64(dig(envelope, "payload"))))


def _certificate(load: Callable[[bytes], x509.Certificate], encoded: bytes) -> x509.Certificate | None:
    try:
        certificate = load(encoded)
        # Its parts are parsed only when they are read.
        _ = certificate.public_key(), certificate.extensions
    except (ValueError, UnsupportedAlgorithm, x509.InvalidVersion, x509.DuplicateExtension):
        return None
    return certificate


def _fingerprint(token: str) -> str:
    """The same for every token of one identity. The rest of a token differs from run to run."""
    claims = from_base64(token.partition(".")[2].partition(".")[0].replace("-", "+").replace("_", "/") + "==")
    if not dig(claims, "iss"):
        raise ArtifactError("The identity token is not an OIDC token. Pass the JWT itself, not a path to it.")
    return hashlib.sha256(encode([dig(claims, name) for name in _IDENTITY_CLAIMS])).hexdigest()


def _incomplete() -> ArtifactError:
    return ArtifactError(
        "cosign gave no signature with a certificate and a transparency log entry, and Flux needs all three. "
        "Check cosign, and any COSIGN_ variables in the environment."
    )
