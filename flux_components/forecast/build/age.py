"""Opens the short age files in which SOPS keeps a data key. See https://age-encryption.org/v1."""

import base64
import contextlib
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from flux_components.options import age

_IDENTITY = re.compile(rb"^\s*(AGE-SECRET-KEY-1[02-9AC-HJ-NP-Z]{58})\s*$", re.MULTILINE)
_ARMOR = re.compile(r"-----(BEGIN|END) AGE ENCRYPTED FILE-----")
_STANZA = re.compile(rb"^-> X25519 (\S{43})\n(\S{43})$", re.MULTILINE)
_HEADER_END = re.compile(rb"\n--- \S{43}\n")


@dataclass(frozen=True, repr=False)
class Identities:
    held: Sequence[X25519PrivateKey]
    taken: Sequence[X25519PrivateKey]
    """Those that Flux has now, and will not have after this run."""


def identities_in(secret: Mapping[str, bytes], taken: Collection[bytes] = ()) -> Identities:
    return Identities(_keys([content for name, content in secret.items() if name.endswith(".agekey")]), _keys(taken))


def _keys(texts: Collection[bytes]) -> list[X25519PrivateKey]:
    return [age.key_of(key.decode()) for text in texts for key in _IDENTITY.findall(text)]


def decrypt(armored: str, identities: Sequence[X25519PrivateKey]) -> bytes | None:
    """None if none of them opens it."""
    try:
        header, payload = _HEADER_END.split(base64.b64decode(_ARMOR.sub("", armored)), maxsplit=1)
    except ValueError:
        return None
    for stanza in _STANZA.findall(header):
        for identity in identities:
            with contextlib.suppress(ValueError, InvalidTag):
                share, wrapped = (base64.b64decode(part + b"=") for part in stanza)
                shared = identity.exchange(X25519PublicKey.from_public_bytes(share))
                salt = share + identity.public_key().public_bytes_raw()
                file_key = _cipher(shared, salt, b"age-encryption.org/v1/X25519").decrypt(bytes(12), wrapped, None)
                # The nonce says: the first chunk, and the last.
                return _cipher(file_key, payload[:16], b"payload").decrypt(bytes(11) + b"\1", payload[16:], None)
    return None


def _cipher(secret: bytes, salt: bytes, purpose: bytes) -> ChaCha20Poly1305:
    return ChaCha20Poly1305(HKDF(SHA256(), 32, salt, purpose).derive(secret))
