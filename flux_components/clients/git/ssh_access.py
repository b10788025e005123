"""Sets up the `ssh` command that Git runs."""

import os
import re
import shlex
import sys
from pathlib import Path
from urllib.parse import urlsplit

from flux_components.clients.git import private_keys
from flux_components.clients.git.access import Access
from flux_components.clients.git.errors import GitError
from flux_components.clients.git.remote import Remote
from flux_components.clients.git.workspace import Workspace, require_program
from flux_components.options import addresses
from flux_components.options.usable import ssh

_SYSTEM_KNOWN_HOSTS = "/etc/ssh/ssh_known_hosts"
_STARTS_WITH_OPENSSH = re.compile(r"""\s*["']?(\S*/)?ssh["']?(\s|$)""")


def use_identity(access: Access, remote: Remote, workspace: Workspace) -> None:
    from cryptography.hazmat.primitives.asymmetric import rsa

    credentials = remote.credentials
    if "identity" not in credentials:
        raise GitError(f"{remote.url} needs an SSH key, and the credential is for HTTPS. Change one of the two.")
    if "known_hosts" not in credentials:
        raise GitError(f"No host key is known for {remote.url}. Pass known_hosts, as `ssh-keyscan HOST` prints it.")
    require_program("ssh", "Install OpenSSH's client, or use an https:// URL.")
    key = private_keys.load("The SSH key", credentials["identity"], credentials.get("password"))
    if addresses.is_azure_devops(remote.url) and not isinstance(key, rsa.RSAPrivateKey):
        raise GitError(f"The SSH key {ssh.NOT_FOR_AZURE_DEVOPS}")
    options = {
        "BatchMode": "yes",
        "IdentityFile": _quoted(workspace.write("identity", private_keys.in_openssh_format(key))),
        "IdentitiesOnly": "yes",
        "IdentityAgent": "none",
        "PreferredAuthentications": "publickey",
        "UserKnownHostsFile": _quoted(workspace.write("known_hosts", credentials["known_hosts"] + "\n")),
        "GlobalKnownHostsFile": os.devnull,
        "StrictHostKeyChecking": "yes",
        "CheckHostIP": "no",
        "UpdateHostKeys": "no",
        **_proxy_options(access, remote),
    }
    if urlsplit(remote.url).username is None:
        options["User"] = "git"  # As in Flux.
    if remote.check_host:
        # The host that was checked. Git decodes a URL before it splits it, and so may find another there.
        options["HostName"] = urlsplit(remote.url).hostname or ""
    access.variables["GIT_SSH_COMMAND"] = f"ssh -F {os.devnull} {_as_arguments(options)}"


def extend_own_command(access: Access, remote: Remote, workspace: Workspace) -> None:
    """Also for an HTTPS URL, which the user's `insteadOf` may turn into one for SSH."""
    command = (
        os.environ.get("GIT_SSH_COMMAND")
        or os.fsdecode(workspace.run(*access.git("config", "--get", "core.sshCommand")).stdout).strip()
        or shlex.quote(os.environ.get("GIT_SSH") or "ssh")
    )
    options = _proxy_options(access, remote) if remote.is_ssh else {}
    # Another program may not know the option. Having no terminal and no askpass, it cannot prompt either.
    if _STARTS_WITH_OPENSSH.match(command):
        options["BatchMode"] = "yes"
    if known_hosts := remote.credentials.get("known_hosts"):
        file = workspace.write("known_hosts", known_hosts + "\n")
        options |= {"GlobalKnownHostsFile": f'"{file}" {_SYSTEM_KNOWN_HOSTS}', "StrictHostKeyChecking": "yes"}
    if options:
        access.variables["GIT_SSH_COMMAND"] = f"{command} {_as_arguments(options)}"


def _proxy_options(access: Access, remote: Remote) -> dict[str, str]:
    if (proxy := remote.proxy) is None:
        return {}
    if proxy.startswith("https://"):
        raise GitError("SSH cannot pass through an https:// proxy. Use a socks5:// or http:// proxy.")
    access.variables["FLUX_GIT_PROXY"] = proxy
    tunnel = shlex.join([sys.executable, "-P", str(Path(__file__).with_name("ssh_tunnel.py"))])
    return {"ProxyCommand": f"{tunnel.replace('%', '%%')} '%h' %p"}


def _quoted(file: Path) -> str:
    return '"' + str(file).replace("%", "%%") + '"'


def _as_arguments(options: dict[str, str]) -> str:
    return shlex.join(f"-o{name}={value}" for name, value in options.items())
