"""TLS contexts that accept what Go's clients accept."""

import ssl

from flux_components.clients.temporary import private_folder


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
    made.load_default_certs()
    return made
