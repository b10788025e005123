"""Opens keys, and signs and verifies as Flux does: over SHA-256, whatever the size of the key."""

import base64
import functools
import json
import re

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes, PublicKeyTypes
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt
from nacl.exceptions import CryptoError
from nacl.secret import SecretBox

from flux_components.clients.oci.errors import ArtifactError

PrivateKey = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey | ed25519.Ed25519PrivateKey

_COSIGN_KEY = re.compile(r"-----BEGIN ENCRYPTED (?:SIGSTORE|COSIGN) PRIVATE KEY-----([^-]*)-----END")
# cosign's strongest setting. The file names its own costs, and a damaged one could ask for all memory.
_SCRYPT_COST_LIMIT = 2**17 * 8
_CURVES = (ec.SECP224R1, ec.SECP256R1, ec.SECP384R1, ec.SECP521R1)
_SHORTEST_RSA_KEY = 2048


# Opening a key that cosign made takes a quarter of a second, by design.
@functools.lru_cache(maxsize=8)
def load_private_key(text: str, passphrase: str | None) -> PrivateKey:
    """A passphrase that the key does not need is ignored."""
    try:
        key = _parse(text, (passphrase or "").encode())
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError, CryptoError, UnsupportedAlgorithm):
        if "ENCRYPTED" not in text:
            raise ArtifactError(
                "The signing key is damaged, or is no private key. "
                "Pass the whole text of a PEM file, or of the cosign.key from `cosign generate-key-pair`."
            ) from None
        cause = "its passphrase is wrong" if passphrase else "it needs a passphrase"
        raise ArtifactError(f"The signing key cannot be opened: {cause}, or it is damaged. Check both.") from None
    if (
        isinstance(key, ed25519.Ed25519PrivateKey)
        or (isinstance(key, ec.EllipticCurvePrivateKey) and isinstance(key.curve, _CURVES))
        or (isinstance(key, rsa.RSAPrivateKey) and key.key_size >= _SHORTEST_RSA_KEY)
    ):
        return key
    raise ArtifactError(
        "The signing key is of a kind that cannot be used. "
        f"Pass ECDSA on a NIST curve such as P-256, RSA of at least {_SHORTEST_RSA_KEY} bits, or Ed25519."
    )


def _parse(text: str, passphrase: bytes) -> PrivateKeyTypes:
    if not (match := _COSIGN_KEY.search(text)):
        return serialization.load_pem_private_key(text.encode(), passphrase if "ENCRYPTED" in text else None)
    envelope = json.loads(base64.b64decode(match[1]))
    costs = envelope["kdf"]["params"]
    n, r, p = int(costs["N"]), int(costs["r"]), int(costs["p"])
    if min(n, r, p) < 1 or n * r * p > _SCRYPT_COST_LIMIT:
        raise ValueError("not cosign's costs")
    salt, nonce, box = map(
        base64.b64decode, (envelope["kdf"]["salt"], envelope["cipher"]["nonce"], envelope["ciphertext"])
    )

    def open_with(password: bytes) -> PrivateKeyTypes:
        secret = Scrypt(salt, 32, n, r, p).derive(password)
        return serialization.load_der_private_key(SecretBox(secret).decrypt(box, nonce), None)

    try:
        return open_with(passphrase)
    except CryptoError:
        if not passphrase:
            raise
        return open_with(b"")


def public_pem(key: PublicKeyTypes) -> str:
    return key.public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo).decode()


def sign(key: PrivateKey, message: bytes) -> bytes:
    if isinstance(key, ec.EllipticCurvePrivateKey):
        return key.sign(message, ec.ECDSA(hashes.SHA256()))
    if isinstance(key, rsa.RSAPrivateKey):
        return key.sign(message, padding.PKCS1v15(), hashes.SHA256())
    return key.sign(message)


def verifies(key: PublicKeyTypes, signature: bytes, message: bytes) -> bool:
    try:
        if isinstance(key, ec.EllipticCurvePublicKey):
            key.verify(signature, message, ec.ECDSA(hashes.SHA256()))
        elif isinstance(key, rsa.RSAPublicKey):
            key.verify(signature, message, padding.PKCS1v15(), hashes.SHA256())
        elif isinstance(key, ed25519.Ed25519PublicKey):
            key.verify(signature, message)
        else:
            return False
    except InvalidSignature:
        return False
    return True
