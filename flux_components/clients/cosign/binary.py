"""Runs the cosign binary. It only ever signs bytes, so it never meets the registry or its credentials."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from flux_components.clients import processes
from flux_components.clients.oci.errors import ArtifactError

TIMEOUT_SECONDS = 120.0
TOKEN_VARIABLE = "SIGSTORE_ID_TOKEN"

# Flux 2.6 and 2.7 read only signatures in the old form, and cosign takes no signing configuration for that form.
_OLD_FORM = ("--new-bundle-format=false", "--use-signing-config=false")
_QUOTE_LIMIT = 500


def public_key(kms: str) -> bytes:
    return _run(["public-key", f"--key={kms}"])


def sign_with_kms(kms: str, message: bytes) -> bytes:
    """Return the signature in base64. No transparency log is told, since Flux asks none about a key."""
    return _run(["sign-blob", f"--key={kms}", *_OLD_FORM, "--tlog-upload=false", "--yes", "-"], stdin=message).strip()


def sign_keyless(message: bytes, token: str | None) -> bytes:
    """Return cosign's JSON of the signature, the certificate and the log's receipt."""
    return _run_keyless(["sign-blob", *_OLD_FORM, "{input}"], message, token)


def attest_keyless(statement: bytes, token: str | None) -> bytes:
    """Return a Sigstore bundle."""
    form = ("--new-bundle-format=true", "--use-signing-config=false")
    return _run_keyless(["attest-blob", *form, "--statement={input}", "{input}"], statement, token)


def _run_keyless(arguments: Sequence[str], content: bytes, token: str | None) -> bytes:
    # With any other flow, cosign would wait for someone to log in through a browser.
    identity = ["--fulcio-auth-flow=token", *(["--oidc-provider=envvar"] if token else [])]
    try:
        with tempfile.TemporaryDirectory(prefix="flux-components-") as folder:
            source, bundle = Path(folder, "input.json"), Path(folder, "bundle.json")
            source.write_bytes(content)
            command, *rest = (argument.format(input=source) for argument in arguments)
            _run([command, *identity, f"--bundle={bundle}", "--yes", *rest], token=token)
            return bundle.read_bytes()
    except OSError as error:
        raise ArtifactError(f"cosign's result could not be read ({error.strerror}). Check cosign and TMPDIR.") from None


def _run(arguments: Sequence[str], *, stdin: bytes = b"", token: str | None = None) -> bytes:
    program = shutil.which("cosign")
    if program is None:
        raise ArtifactError(
            "KMS and keyless signing need cosign, which is not on PATH. Install it, or sign with a key."
        )
    variables = {TOKEN_VARIABLE: token} if token else None
    way_on = "Check that cosign is 2.6 or newer, and that it has access to the KMS key or an OIDC token."
    try:
        result = processes.run(
            [program, *arguments], stdin=stdin, variables=variables, seconds=TIMEOUT_SECONDS, output_limit=2**20
        )
    except processes.ProcessError as error:
        raise ArtifactError(f"`cosign {arguments[0]}` {error}. {way_on}") from None
    if result.status != 0:
        complaint = result.stderr
        last_line = (complaint.replace(token, "***") if token else complaint).strip().rpartition("\n")[2]
        raise ArtifactError(f"`cosign {arguments[0]}` failed ({last_line[:_QUOTE_LIMIT]}). {way_on}")
    return result.stdout
