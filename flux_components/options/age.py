"""The text form of age's keys, which is Bech32 as in BIP 173."""

from collections.abc import Iterable

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

_DIGITS = "qpzry9x8gf2tvdw0s3jn54khce6mua7l"
_GENERATOR = (0x3B6A57B2, 0x26508E6D, 0x1EA119FA, 0x3D4233DD, 0x2A1462B3)
# They hold 260 bits, of which the last four are padding.
_KEY_DIGITS = 52
_CHECKSUM_DIGITS = 6


def identity_of(key: X25519PrivateKey) -> str:
    return _encoded("age-secret-key-", key.private_bytes_raw()).upper()


def recipient_of(identity: str) -> str:
    return _encoded("age", key_of(identity).public_key().public_bytes_raw())


def key_of(identity: str) -> X25519PrivateKey:
    digits = identity.lower().rpartition("1")[2][:_KEY_DIGITS]
    number = sum(_DIGITS.index(digit) << 5 * place for place, digit in enumerate(reversed(digits)))
    return X25519PrivateKey.from_private_bytes((number >> 4).to_bytes(32))


def has_checksum(identity: str) -> bool:
    prefix, _, digits = identity.rpartition("1")
    return set(digits) <= set(_DIGITS.upper()) and _remainder(prefix.lower(), map(_DIGITS.index, digits.lower())) == 1


def _encoded(prefix: str, key: bytes) -> str:
    values = _in_fives(int.from_bytes(key) << 4, _KEY_DIGITS)
    values += _in_fives(_remainder(prefix, values + [0] * _CHECKSUM_DIGITS) ^ 1, _CHECKSUM_DIGITS)
    return f"{prefix}1{''.join(_DIGITS[value] for value in values)}"


def _in_fives(number: int, count: int) -> list[int]:
    return [number >> 5 * place & 31 for place in reversed(range(count))]


def _remainder(prefix: str, values: Iterable[int]) -> int:
    codes, remainder = prefix.encode(), 1
    for value in (*(code >> 5 for code in codes), 0, *(code & 31 for code in codes), *values):
        top, remainder = divmod(remainder, 2**25)
        remainder = remainder << 5 | value
        for bit, term in enumerate(_GENERATOR):
            remainder ^= term * (top >> bit & 1)
    return remainder
