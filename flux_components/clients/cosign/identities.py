"""Whether Flux would accept the identity in a keyless signature's certificate."""

import re
from collections.abc import Sequence

from cryptography import x509

Identities = Sequence[Sequence[str]]
"""Pairs of patterns: the issuer's and the subject's."""

_OIDC_ISSUER = x509.ObjectIdentifier("1.3.6.1.4.1.57264.1.1")


def identity_of(certificate: x509.Certificate) -> tuple[str, str]:
    issuer, subject = "", ""
    for extension in certificate.extensions:
        if extension.oid == _OIDC_ISSUER:
            issuer = extension.value.public_bytes().decode(errors="replace")
        elif isinstance(extension.value, x509.SubjectAlternativeName):
            subject = next((name.value for name in extension.value if isinstance(name.value, str)), "")
    return issuer, subject


def is_accepted(certificate: x509.Certificate, accepted: Identities) -> bool:
    identity = identity_of(certificate)
    return not accepted or any(all(map(_may_match, patterns, identity)) for patterns in accepted)


def _may_match(pattern: str, text: str) -> bool:
    """A pattern that only Go can read is left for Flux to match."""
    try:
        return "[:" in pattern or bool(re.search(pattern, text))
    except re.error:
        return True
