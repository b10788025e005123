"""Parsers for keys, certificates and `known_hosts`. No error shows what it was given."""

import base64
import functools
import re
from typing import TYPE_CHECKING, Any

from flux_components.errors import OptionError
from flux_components.options import scalars

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.serialization import SSHPrivateKeyTypes

_PEM_BLOCK = re.compile(r"-----BEGIN ([A-Z0-9 ]+)-----\n(?:(?!-----)[^\n]*\n)+-----END \1-----\n")
_NOT_CONTENT = re.compile(r"=....$|.*:")
_OPENSSH = "BEGIN OPENSSH"
_HOST_KEY_TYPE = re.compile(r"(ssh|ecdsa|sk|rsa)-\S+")


def _armoured(argument: str, value: Any, label: str) -> str:
    """The blocks of that kind, without the comments and other blocks around them."""
    content = scalars.lines(argument, value)
    if content.count("\n") == 1:
        # Environment variables and JSON often deliver a key on one line.
        content = scalars.lines(argument, content.replace("\\r", "").replace("\\n", "\n"))
    blocks = [block[0] for block in _PEM_BLOCK.finditer(content) if label in block[1]]
    if not blocks:
        raise OptionError(
            argument,
            f'holds no whole "-----BEGIN ... {label}-----" block. '
            f"Pass the contents of the {label.lower()}'s file, not its path and not another kind of key.",
        )
    return "".join(blocks)


def private_key(argument: str, value: Any) -> str:
    return _armoured(argument, value, "PRIVATE KEY")


def public_key(argument: str, value: Any) -> str:
    return _armoured(argument, value, "PUBLIC KEY")


def certificates(argument: str, value: Any) -> str:
    return _armoured(argument, value, "CERTIFICATE")


def age_keys(argument: str, value: Any) -> str:
    found = [line for line in scalars.lines(argument, value).splitlines() if line and not line.startswith("#")]
    if not found or not all(line.startswith("AGE-SECRET-KEY-") for line in found):
        raise OptionError(argument, 'expected private age keys, which start with "AGE-SECRET-KEY-", one to a line.')
    return "".join(f"{line}\n" for line in found)


def blocks(text: str) -> list[tuple[str, bytes]]:
    """The label and the content of each block, without its headers and OpenPGP's checksum."""
    return [
        (block[1], from_base64("".join(line for line in block[0].splitlines()[1:-1] if not _NOT_CONTENT.match(line))))
        for block in _PEM_BLOCK.finditer(text)
    ]


def from_base64(text: str) -> bytes:
    """Empty if it is damaged."""
    try:
        return base64.b64decode(text)
    except ValueError:
        return b""


def unreadable() -> tuple[type[Exception], ...]:
    """What `cryptography` raises for a key that it cannot load. It is slow to import, and many runs read no key."""
    from cryptography.exceptions import InternalError, InvalidTag, UnsupportedAlgorithm

    return ValueError, TypeError, NotImplementedError, InternalError, InvalidTag, UnsupportedAlgorithm


# A passphrase is slow to try by design, and many syncs may share one key.
@functools.lru_cache(maxsize=8)
def ssh_key(argument: str, key: str, passphrase: str | None) -> "SSHPrivateKeyTypes":
    """A passphrase that the key does not need is ignored."""
    from cryptography.hazmat.primitives import serialization

    is_locked = _is_encrypted(key)
    if is_locked and passphrase is None:
        raise OptionError(argument, "is protected by a passphrase. Pass that as passphrase=.")
    load = serialization.load_ssh_private_key if _OPENSSH in key else serialization.load_pem_private_key
    try:
        opened: SSHPrivateKeyTypes = load(key.encode(), str(passphrase).encode() if is_locked else None)  # type: ignore[assignment]
        _public_line(opened)
    except unreadable():
        raise OptionError(
            argument,
            f"{'does not open with this passphrase, ' if is_locked else ''}is damaged, or is of a kind that SSH "
            "cannot use. Pass a whole Ed25519, RSA, or ECDSA (P-256 and up) key.",
        ) from None
    return opened


def ssh_public_key(argument: str, key: str, passphrase: str | None) -> str | None:
    """The public half of a private key, or None where a passphrase hides it."""
    return None if passphrase and _is_encrypted(key) else _public_line(ssh_key(argument, key, passphrase))


def _public_line(key: "SSHPrivateKeyTypes") -> str:
    from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

    return key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode() + "\n"


def _is_encrypted(key: str) -> bool:
    if _OPENSSH in key:
        body = blocks(key)[0][1]
        return body.startswith(b"openssh-key-v1\0") and body[19:23] != b"none"
    return "BEGIN ENCRYPTED" in key or "Proc-Type: 4,ENCRYPTED" in key


def known_hosts(argument: str, value: Any) -> str:
    entries = []
    for number, line in enumerate(scalars.lines(argument, value).splitlines(), start=1):
        fields = line.split()
        if not fields or line.startswith("#"):
            continue
        length = 4 if line.startswith("@") else 3
        if len(fields) < length or not _is_host_key(*fields[length - 2 : length]):
            raise OptionError(
                argument,
                f'line {number} is not "host key-type key". Pass what `ssh-keyscan HOST` prints, not a path, '
                "a fingerprint or a bare public key.",
            )
        entries.append(" ".join(fields[:length]) + "\n")
    if not entries:
        raise OptionError(argument, "holds only comments. Pass what `ssh-keyscan HOST` prints.")
    return "".join(entries)


def _is_host_key(key_type: str, key: str) -> bool:
    try:
        return bool(_HOST_KEY_TYPE.fullmatch(key_type) and base64.b64decode(key, validate=True))
    except ValueError:
        return False
