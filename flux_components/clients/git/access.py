"""The settings and the environment with which Git reaches a remote."""

import os
from dataclasses import dataclass, field

from flux_components.clients.git.remote import Remote

_REPOSITORY_VARIABLES = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_GRAFT_FILE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_QUARANTINE_PATH",
    "GIT_REFERENCE_BACKEND",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
)
_TRACING_PREFIXES = ("GIT_TRACE", "GIT_CURL_VERBOSE")
_INSTALLATION_PREFIXES = ("GIT_EXEC_PATH", "GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "GIT_PROXY_SSL_CAINFO")
_NO_PROMPTS = {
    "GCM_INTERACTIVE": "never",
    # Empty, not unset, or Git would go on to core.askPass and SSH_ASKPASS.
    "GIT_ASKPASS": "",
    "GIT_TERMINAL_PROMPT": "0",
    # OpenSSH before 8.4 knows no SSH_ASKPASS_REQUIRE.
    "SSH_ASKPASS": "false",
    "SSH_ASKPASS_REQUIRE": "never",
}
_OVERRIDES = {
    "core.fsmonitor": "false",
    "core.hooksPath": os.devnull,
    "credential.interactive": "false",
    "fetch.bundleURI": "",
    "fetch.writeCommitGraph": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "push.negotiate": "false",
}


@dataclass(repr=False)
class Access:
    variables: dict[str, str | None]
    settings: dict[str, str]
    secrets: list[str] = field(default_factory=list)
    """What no error may show."""
    unasked_login: dict[str, str] = field(default_factory=dict)
    """Settings that send the password before the server asks for it."""

    def git(self, *arguments: str, **more_settings: str) -> tuple[list[str], dict[str, str | None]]:
        """A command and its variables. The settings' values travel in the latter, which other users cannot see."""
        command, variables = ["git"], dict(self.variables)
        for number, (name, value) in enumerate((self.settings | more_settings).items()):
            command.append(f"--config-env={name}=FLUX_GIT_SETTING_{number}")
            variables[f"FLUX_GIT_SETTING_{number}"] = value
        return [*command, *arguments], variables


def isolated_variables() -> dict[str, str | None]:
    """Variables under which the user's Git set-up plays no part."""
    unwanted = (name for name in os.environ if name.startswith("GIT_") and not name.startswith(_INSTALLATION_PREFIXES))
    return {**dict.fromkeys(unwanted), "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}


def without_login(remote: Remote, repository: str) -> Access:
    if remote.uses_own_setup:
        # Other GIT_ variables stay, since a credential helper may read its token from one.
        tracing = (name for name in os.environ if name.startswith(_TRACING_PREFIXES))
        variables: dict[str, str | None] = dict.fromkeys((*_REPOSITORY_VARIABLES, *tracing))
    else:
        variables = {**isolated_variables(), "GIT_ALLOW_PROTOCOL": "ssh:https:http", "SSH_AUTH_SOCK": None}
    if not remote.may_use_own_setup:
        variables["KRB5CCNAME"] = "MEMORY:"  # Or curl could log in with the user's Kerberos ticket.
    secrets = [remote.credentials.get(key, "").strip() for key in ("password", "bearerToken", "proxy.password")]
    return Access({**variables, **_NO_PROMPTS, "GIT_DIR": repository}, dict(_OVERRIDES), secrets)
