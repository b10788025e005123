"""Finds a registry's login where Docker or Podman keeps it. Only ever reads."""

import base64
import json
import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from flux_components import bounded_files
from flux_components.clients import processes
from flux_components.errors import FluxError
from flux_components.options.usable.registries import DOCKER_HUB_HOSTS, closeness

HELPER_TIMEOUT_SECONDS = 30.0

_DOCKER_HUB_KEY = "https://index.docker.io/v1/"
_IDENTITY_TOKEN_USER = "<token>"


class LoginError(FluxError):
    """Docker's configuration or a credential helper could not be used."""


@dataclass(frozen=True)
class Login:
    username: str = field(default="", repr=False)
    password: str = field(default="", repr=False)
    identity_token: str = field(default="", repr=False)
    """Buys a token from the registry's token service."""
    bearer_token: str = field(default="", repr=False)
    """Goes to the registry as it is."""


def find_login(host: str, repository: str = "") -> Login | None:
    """Look in Docker's order: the host's own helper, the general credential store, then the file itself."""
    try:
        path = _config_file()
        content = bounded_files.read(path)
    except (FileNotFoundError, NotADirectoryError, RuntimeError):
        return None
    except OSError as error:
        raise LoginError(f"{path} cannot be read ({error.strerror}). Correct it, or set DOCKER_CONFIG.") from None
    try:
        config = json.loads(content) if content.strip() else {}
        helper = _entry(config.get("credHelpers"), host, repository) or config.get("credsStore")
        if helper and (login := _ask_helper(f"docker-credential-{helper}", host)):
            return login
        return _inline_login(_entry(config.get("auths"), host, repository) or {})
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise LoginError(f"{path} is not a valid Docker configuration. Correct it, or set DOCKER_CONFIG.") from None


def _config_file() -> Path:
    """As for `flux push` and cosign, Podman's serves where Docker has none."""
    if folder := os.environ.get("DOCKER_CONFIG"):
        return Path(folder).expanduser() / "config.json"
    dockers = Path.home() / ".docker" / "config.json"
    folders = (os.environ.get("XDG_RUNTIME_DIR"), os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    podmans = (os.environ.get("REGISTRY_AUTH_FILE"), *(Path(each, "containers/auth.json") for each in folders if each))
    # Unlike pathlib, it does not raise for a folder that is another user's.
    return next((Path(file) for file in (dockers, *podmans) if file and os.path.exists(file)), dockers)  # noqa: PTH110


def login_in_config(text: str, host: str, repository: str = "") -> Login | None:
    """Read a pull Secret's `.dockerconfigjson`. As in a cluster, no helper that it names is run."""
    try:
        return _inline_login(_entry(json.loads(text).get("auths"), host, repository) or {})
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise LoginError('The Docker configuration is not valid. Pass the JSON text, with its "auths".') from None


def _entry(entries: dict[str, Any] | None, host: str, repository: str) -> Any:
    entries = entries or {}
    ranks = {key: rank for key in entries if (rank := closeness(key, host, repository))}
    # Docker itself takes a key of this host whatever its path.
    of_host = (key for key in entries if key.split("://")[-1].partition("/")[0].lower() == host)
    return entries.get(max(ranks, key=ranks.__getitem__) if ranks else next(of_host, host))


def _inline_login(entry: dict[str, str]) -> Login | None:
    username, password = _text(entry.get("username")), _text(entry.get("password"))
    if entry.get("auth"):
        username, _, password = base64.b64decode(entry["auth"]).decode().partition(":")
    login = Login(username, password, _text(entry.get("identitytoken")), _text(entry.get("registrytoken")))
    return None if login == Login() else login


def _text(value: Any) -> str:
    """Raises TypeError or ValueError for what cannot be sent as text."""
    return "" if value is None else str.encode(value).decode()


def _ask_helper(program: str, host: str) -> Login | None:
    way_on = "Repair it, or set DOCKER_CONFIG to a folder whose config.json does not name it."
    path = shutil.which(program)
    if path is None:
        raise LoginError(f"The credential helper {program} is not on PATH. {way_on}")
    server = _DOCKER_HUB_KEY if host in DOCKER_HUB_HOSTS else host
    try:
        result = processes.run([path, "get"], stdin=server.encode(), seconds=HELPER_TIMEOUT_SECONDS, output_limit=2**20)
    except processes.ProcessError as error:
        raise LoginError(f"The credential helper {program} {error}. {way_on}") from None
    # What a helper prints may be a secret, so none of it goes into a message.
    if result.status != 0:
        if b"credentials not found" in result.stdout or "credentials not found" in result.stderr:
            return None
        raise LoginError(f"The credential helper {program} exited with status {result.status}. {way_on}")
    try:
        answer = json.loads(result.stdout)
        username, secret = _text(answer["Username"]), _text(answer["Secret"])
    except (ValueError, TypeError, KeyError, RecursionError):
        raise LoginError(f"The credential helper {program} gave no usable answer. {way_on}") from None
    if not secret:
        return None
    return Login(identity_token=secret) if username == _IDENTITY_TOKEN_USER else Login(username, secret)
