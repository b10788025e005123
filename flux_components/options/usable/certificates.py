"""Certificates and their keys, as Go's TLS library reads them."""

import contextlib
import ssl

from flux_components.errors import OptionError
from flux_components.options import keys


def authority(text: str) -> str:
    if not any(map(_is_certificate, _certificates(text))):
        raise OptionError("Tls.ca", "holds no certificate that can be read. Pass the CA's whole PEM file.")
    return text


def client_key(text: str, chain: str) -> str:
    from cryptography import x509
    from cryptography.hazmat.primitives.serialization import load_der_private_key

    own = next(iter(_certificates(chain)), b"")
    if not _is_certificate(own):
        raise OptionError("Tls.certificate", "does not start with a certificate that can be read. Pass its PEM file.")
    try:
        key = load_der_private_key(keys.blocks(text)[0][1], None)
    except keys.unreadable():
        raise OptionError(
            "Tls.key",
            "is encrypted, damaged or in OpenSSH's format, and Flux reads none of those. "
            "Pass what `openssl pkey -in FILE` prints.",
        ) from None
    # This library is stricter about a certificate's encoding than Go, so what it cannot read passes.
    with contextlib.suppress(*keys.unreadable(), x509.InvalidVersion):
        if x509.load_der_x509_certificate(own).public_key() != key.public_key():
            raise OptionError(
                "Tls.key",
                "does not belong to the certificate. Pass its own key, and put it before the rest of its chain.",
            )
    return text


def _certificates(text: str) -> list[bytes]:
    return [content for label, content in keys.blocks(text) if label == "CERTIFICATE"]


def _is_certificate(content: bytes) -> bool:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=content)
    except (ssl.SSLError, ValueError):
        return False
    return True
