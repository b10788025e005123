"""Signs with `gpg`, in a temporary home that knows one key ring."""

import contextlib
import functools
import os
import tempfile
from collections.abc import Callable, Iterator

from flux_components.clients.git import failures
from flux_components.clients.git.errors import GitError
from flux_components.clients.git.workspace import Workspace, open_workspace, require_program
from flux_components.clients.processes import Outcome

# The path of the agent's socket, some 40 bytes longer, must fit in 104.
_LONGEST_PARENT = 60
# Left to itself, the agent spends a second on choosing how slowly to protect its copy of the key.
_AGENT_SETTINGS = "s2k-count 65536\ndisable-scdaemon\n"


@contextlib.contextmanager
def signer(key_ring: str, key_id: str | None, passphrase: str | None) -> Iterator[Callable[[bytes], bytes]]:
    for program in ("gpg", "gpgconf"):
        require_program(program, "Install GnuPG 2.2 or newer, or sign with an SSH key.")
    with open_workspace("/tmp" if len(os.fsencode(tempfile.gettempdir())) > _LONGEST_PARENT else None) as home:
        home.write("gpg-agent.conf", _AGENT_SETTINGS)
        home.write("passphrase", f"{passphrase or ''}\n")
        try:
            imported = _gpg(home, "--import", stdin=key_ring.encode(errors="replace"))
            listing = _gpg(home, "--with-colons", "--list-secret-keys").stdout.decode(errors="replace")
            if "sec:" not in listing:
                raise GitError(
                    "The OpenPGP key ring holds no private key. Pass what `gpg --armor --export-secret-keys` prints."
                    + failures.quoted(imported.stderr if imported.timed_out or "agent" in imported.stderr else "")
                )
            yield functools.partial(_sign, home, _chosen_key(listing, key_id))
        finally:
            # The agent leaves the process group, and may have its sockets in a folder under /run.
            for action in (["--kill", "gpg-agent"], ["--remove-socketdir"]):
                home.run(["gpgconf", "--homedir", str(home.folder), *action], {"GNUPGHOME": str(home.folder)})


def _chosen_key(listing: str, key_id: str | None) -> str:
    wanted = (key_id or "").replace(" ", "").upper().removeprefix("0X")
    rows = [line.split(":") for line in listing.splitlines() if line.startswith(("sec:", "ssb:", "fpr:"))]
    for key, fingerprint in zip(rows[::2], (row[9] for row in rows[1::2]), strict=False):
        if fingerprint.endswith(wanted):
            # A capital means that the key, or one of its subkeys, can sign today.
            if key[0] == "sec" and "S" in key[11]:
                return fingerprint
            if key[0] == "ssb" and wanted and "s" in key[11]:
                return f"{fingerprint}!"
    raise GitError(
        f"The OpenPGP key ring has no key {'with that ID ' if key_id else ''}that can sign. "
        "Check with `gpg --list-secret-keys --keyid-format long` that it has one, and that it has not expired."
    )


def _sign(home: Workspace, key: str, payload: bytes) -> bytes:
    outcome = _gpg(home, "--local-user", key, "--armor", "--detach-sign", stdin=payload)
    if outcome.succeeded:
        return outcome.stdout
    if "passphrase" in outcome.stderr.lower():
        raise GitError("The OpenPGP key cannot be opened: its passphrase is wrong or missing. Pass the right one.")
    raise GitError(f"`gpg` {outcome.timed_out or 'could not sign'}. Check the key.{failures.quoted(outcome.stderr)}")


def _gpg(home: Workspace, *arguments: str, stdin: bytes = b"") -> Outcome:
    unattended = ["--batch", "--no-tty", "--pinentry-mode", "loopback", "--trust-model", "always"]
    files = ["--homedir", str(home.folder), "--passphrase-file", str(home.folder / "passphrase")]
    return home.run(["gpg", *unattended, *files, *arguments], {}, stdin)
