"""TLS contexts that accept what Go's clients accept."""

import contextlib
import os
import ssl
from pathlib import Path

from flux_components.clients.temporary import private_folder

# Where systems keep their authorities. A Python that brings its own OpenSSL looks only in that one's folder.
_MACHINE_BUNDLES = (
    Path("/etc/ssl/certs/ca-certificates.crt"),
    Path("/etc/pki/tls/certs/ca-bundle.crt"),
    Path("/etc/ssl/ca-bundle.pem"),
    Path("/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem"),
    Path("/etc/ssl/cert.pem"),
)
_MACHINE_FOLDERS = (Path("/etc/ssl/certs"), Path("/etc/pki/tls/certs"))


def context(authority: bytes = b"", certificate_and_key: bytes = b"") -> ssl.SSLContext:
    """It trusts only `authority`. Raises OSError, of which SSLError is one, or ValueError."""
    # Not the default context: newer Pythons make that refuse the CAs of many clusters, which kubectl accepts.
    made = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # An intermediate certificate or the server's own may stand for the CA.
    made.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if authority:
        # Bundles name their authorities in comments, and ssl takes only ASCII.
        made.load_verify_locations(cadata=authority.decode("ascii", "ignore"))
    if certificate_and_key:
        # ssl reads a key only from a file.
        with private_folder("flux-components-") as folder:
            (file := folder.path / "client.pem").write_bytes(certificate_and_key)
            # With no password at all, OpenSSL would prompt for one.
            made.load_cert_chain(file, password="")
    return made


def system_context() -> ssl.SSLContext:
    """It trusts the machine's authorities."""
    made = context()
    trust_machine(made)
    return made


def trust_machine(made: ssl.SSLContext) -> None:
    """As in Go, SSL_CERT_FILE stands for the system's bundle and SSL_CERT_DIR for its folders, and neither for both."""
    made.load_default_certs()
    with contextlib.suppress(OSError):
        for folder in () if os.environ.get("SSL_CERT_DIR") else filter(Path.is_dir, _MACHINE_FOLDERS):
            made.load_verify_locations(capath=folder)
        bundle = None if os.environ.get("SSL_CERT_FILE") else next(filter(Path.is_file, _MACHINE_BUNDLES), None)
        loaded = ssl.get_default_verify_paths().cafile
        if bundle and not (loaded and bundle.samefile(loaded)):
            made.load_verify_locations(bundle)
