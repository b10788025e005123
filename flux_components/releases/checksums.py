"""The checksum file that is published with each release of Flux and of Flux Operator."""

import hashlib
import re

from flux_components.errors import DistributionError

CHECKSUM_FILE = re.compile(r"flux_(?P<version>.+)_checksums\.txt")

_LINE = re.compile(r"^([0-9a-fA-F]{64})[ \t]++\*?(?:\./)?(.+)", re.MULTILINE)


def checksum_file_name(version: str) -> str:
    return f"flux_{version}_checksums.txt"


def operator_checksum_file_name(version: str) -> str:
    return f"flux-operator_{version}_checksums.txt"


def listed_checksum(checksums: str, name: str) -> str | None:
    """Return the SHA-256 that the text of a checksum file gives for the file `name`, if any."""
    return next((line[1].lower() for line in _LINE.finditer(checksums) if line[2].rstrip() == name), None)


def required_checksum(checksums: str, name: str, label: str) -> str:
    """Like `listed_checksum`, for a file that has to be listed. `label` names the checksum file in errors."""
    if (digest := listed_checksum(checksums, name)) is None:
        raise DistributionError(f"{label} has no SHA-256 for {name}. Replace it with the release's own checksum file.")
    return digest


def verify_checksum(content: bytes, expected: str, label: str) -> None:
    actual = hashlib.sha256(content).hexdigest()
    if actual != expected:
        raise DistributionError(
            f"{label} does not match its checksum file: its SHA-256 is {actual}, not {expected}. "
            "It is damaged or was altered; copy both files again from the release."
        )
