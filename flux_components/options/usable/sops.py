"""The keys with which kustomize-controller decrypts."""

import io
from collections.abc import Iterator

from flux_components.errors import OptionError
from flux_components.options import age, keys

_SECRET_KEY_PACKETS = (5, 7)
_SIGNING_ALGORITHMS = (3, 17, 19, 22, 27, 28)
# The public fields of RSA, Elgamal and ECDH keys (RFC 9580): a number, or bytes after their count.
_PUBLIC_FIELDS = {1: "nn", 2: "nn", 16: "nnn", 18: "bnb"}


def age_keys(text: str) -> str:
    for number, key in enumerate(text.splitlines(), start=1):
        if not age.has_checksum(key):
            raise OptionError(
                "Sops.age_key",
                f"key {number} is mistyped or cut short, and Flux then reads none of them. "
                "Copy it again from what `age-keygen` wrote.",
            )
    return text


def pgp_keys(text: str) -> str:
    rings = [content for label, content in keys.blocks(text) if label == "PGP PRIVATE KEY BLOCK"]
    try:
        if any(tag in _SECRET_KEY_PACKETS and _may_decrypt(body) for ring in rings for tag, body in _packets(ring)):
            return text
    except EOFError:
        pass
    raise OptionError(
        "Sops.pgp_key",
        "holds no whole OpenPGP key that decrypts without a passphrase, and Flux cannot enter one. "
        "Pass what `gpg --armor --export-secret-keys` prints for an encryption key that has none.",
    )


class _Reader(io.BytesIO):
    def take(self, size: int) -> bytes:
        if len(content := self.read(size)) < size:
            raise EOFError
        return content

    def number(self, size: int = 1) -> int:
        return int.from_bytes(self.take(size))


def _packets(ring: bytes) -> Iterator[tuple[int, _Reader]]:
    reader = _Reader(ring)
    while reader.tell() < len(ring):
        header = reader.number()
        if not header & 0x40:
            tag, size = header >> 2 & 0x0F, reader.number(2 ** (header & 3))
        elif (size := reader.number()) < 192:
            tag = header & 0x3F
        else:
            tag, size = header & 0x3F, reader.number(4) if size == 255 else (size - 192) * 256 + reader.number() + 192
        yield tag, _Reader(reader.take(min(size, len(ring))))


def _may_decrypt(key: _Reader) -> bool:
    version, _created, algorithm = key.number(), key.take(4), key.number()
    if version != 4 or algorithm not in _PUBLIC_FIELDS:
        return algorithm not in _SIGNING_ALGORITHMS
    for field in _PUBLIC_FIELDS[algorithm]:
        key.take((key.number(2) + 7) // 8 if field == "n" else key.number())
    # How the secret part is protected.
    return key.number() == 0
