"""Asks an SSH server for its host keys."""

from flux_components.clients import processes
from flux_components.errors import OptionError

_ARGUMENT = "SshAuth.scan_host_keys"
_SCAN_SECONDS = 10


def scan(host: str) -> str:
    """The host is spelt as in `known_hosts`: `name` or `[name]:port`."""
    name, _, port = host.removeprefix("[").partition("]:")
    command = ["ssh-keyscan", "-T", str(_SCAN_SECONDS), "-p", port or "22", "--", name]
    try:
        run = processes.run(command, seconds=2 * _SCAN_SECONDS, output_limit=2**20)
    except processes.ProcessError as error:
        raise OptionError(_ARGUMENT, f"`ssh-keyscan` {error}. Install OpenSSH, or pass known_hosts.") from None
    keys = sorted(line for line in run.stdout.decode(errors="replace").splitlines() if line and line[0] != "#")
    if not keys:
        raise OptionError(_ARGUMENT, f"{host} showed no host key. Check the URL's host and port, or pass known_hosts.")
    return "".join(f"{line}\n" for line in keys)
