"""Trades a GitHub App's key for an installation token."""

import json
import time
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

from flux_components.clients.git import private_keys
from flux_components.clients.git.errors import GitError, GitUnavailableError
from flux_components.clients.http.downloads import Downloader
from flux_components.clients.http.errors import DownloadError, UntrustedError
from flux_components.clients.http.routes import HostCheck, Route
from flux_components.model.github_apps import app_of

DEADLINE_SECONDS = 60.0

_PUBLIC_API = "https://api.github.com"
_SIZE_LIMIT = 2**20
_CLOCK_SKEW_SECONDS = 60
_LIFETIME_SECONDS = 540


def installation_token(
    credentials: Mapping[str, str], ca_bundle: str | None, proxy: str | None, check_host: HostCheck | None = None
) -> str:
    installation, owner = (credentials.get(f"githubAppInstallation{end}", "").strip() for end in ("ID", "Owner"))
    if not (installation or owner):
        raise GitError("The GitHub App has no installation. Pass the installation's ID or its owner.")
    api = credentials.get("githubAppBaseURL", _PUBLIC_API).strip().rstrip("/")
    authorization = f"Bearer {_web_token(credentials)}"

    def ask(method: str, path: str, name: str) -> str:
        """One field of the answer, or nothing if there is no such path."""
        accept = {"Accept": "application/vnd.github+json"}
        reply = http.request(method, api + path, size_limit=_SIZE_LIMIT, headers=accept, authorization=authorization)
        return "" if reply.status == 404 else _field(api, reply.status, reply.content, name)

    try:
        route = Route(proxy, Path(ca_bundle).read_bytes() if ca_bundle else b"", check_host=check_host)
        with Downloader(route, DEADLINE_SECONDS) as http:
            installation = (
                installation
                or ask("GET", f"/orgs/{quote(owner, safe='')}/installation", "id")
                or ask("GET", f"/users/{quote(owner, safe='')}/installation", "id")
            )
            token = installation and ask("POST", f"/app/installations/{quote(installation)}/access_tokens", "token")
    except UntrustedError as error:
        raise GitUnavailableError(f"GitHub's API: {error.problem}. For a private CA, pass its certificate.") from None
    except (DownloadError, OSError) as error:
        raise GitUnavailableError(f"GitHub's API could not be reached: {error}") from None
    if not token:
        raise GitUnavailableError(
            f"{api} knows no such installation of the GitHub App. "
            "Check the installation's ID or owner and the base URL, and that the app is installed there."
        )
    return token


def _web_token(credentials: Mapping[str, str]) -> str:
    key = private_keys.load("The GitHub App's key", credentials.get("githubAppPrivateKey", ""), None)
    if not isinstance(key, rsa.RSAPrivateKey):
        raise GitError("The GitHub App's key is not an RSA key. Pass the .pem file's contents as GitHub made them.")
    now = int(time.time())
    period = {"iat": now - _CLOCK_SKEW_SECONDS, "exp": now + _LIFETIME_SECONDS}
    return jwt.encode({"iss": app_of(credentials), **period}, key, algorithm="RS256")


def _field(api: str, status: int, content: bytes, name: str) -> str:
    if status in (401, 403):
        raise GitUnavailableError(
            f"{api} refused the GitHub App (HTTP {status}). "
            "Check the app's ID and key, that it is not suspended, and this machine's clock."
        )
    try:
        return str(json.loads(content)[name])
    except (ValueError, LookupError, TypeError, RecursionError):
        raise GitUnavailableError(
            f"{api} gave the GitHub App no {name} (HTTP {status}). Check the base URL, or try again later."
        ) from None
