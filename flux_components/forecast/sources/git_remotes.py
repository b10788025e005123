"""The addresses and the credentials with which a GitRepository and its submodules are read."""

import posixpath
import re
from urllib.parse import unquote, urlsplit

from flux_components.clients.git import Remote
from flux_components.forecast.outcomes import FluxFailsError, NotForeseenError
from flux_components.forecast.sources import hosts
from flux_components.forecast.sources.request import Request
from flux_components.model.github_apps import APP_ID_KEYS, app_of

_SSH_KEYS = ("identity", "known_hosts", "password")
_HTTP_KEYS = ("username", "password", "bearerToken", "ca.crt", "tls.crt", "tls.key")
_APP_KEYS = (
    *APP_ID_KEYS,
    "githubAppInstallationID",
    "githubAppInstallationOwner",
    "githubAppPrivateKey",
    "githubAppBaseURL",
)
_LOGIN_IN_URL = re.compile(r"(https?://)([^/:?#]*)(?::([^/?#]*))?@(.*)", re.DOTALL)
_AS_FOR_SCP = re.compile(r"([\w.+@-]+@[\w.-]+):/?(.+)")


def of_source(request: Request) -> Remote:
    url, provider = request.spec["url"], request.spec.get("provider", "generic")
    request.refuse_identity(needs_provider=provider not in ("generic", "github"))
    keys = _SSH_KEYS if url.startswith("ssh://") else (*_HTTP_KEYS, *_APP_KEYS)
    credentials = request.credentials("secretRef", *keys) | request.proxy()
    if app_of(credentials) and provider != "github":
        raise FluxFailsError("its source has a GitHub App's Secret, and not the provider github")
    url, login = _split_login(url)
    return Remote(url, login | credentials, may_use_own_setup=request.is_programs, check_host=request.check_host)


def of_submodule(parent: Remote, url: str) -> Remote:
    """The repository chose this address, even if the program chose the parent's."""
    home = urlsplit(parent.url)
    if url.startswith(("./", "../")):
        url = home._replace(path=posixpath.normpath(f"{home.path}/{url}")).geturl()
    elif short := _AS_FOR_SCP.fullmatch(url):
        url = f"ssh://{short[1]}/{short[2]}"
    url, login = _split_login(url)
    there = urlsplit(Remote(url, {}).url)
    # Flux would log in to any host, but a preview may run on a branch that nobody has reviewed.
    is_same_server = (there.scheme, there.hostname, there.port) == (home.scheme, home.hostname, home.port)
    if there.scheme == "ssh" and not (is_same_server and "identity" in parent.credentials):
        raise NotForeseenError("its source has a submodule that needs an SSH key of its own")
    shared = {
        key: value
        for key, value in parent.credentials.items()
        if is_same_server or key == "ca.crt" or key.startswith("proxy.")
    }
    return Remote(url, login | shared, may_use_own_setup=False, check_host=hosts.refuse_metadata)


def _split_login(url: str) -> tuple[str, dict[str, str]]:
    if not (found := _LOGIN_IN_URL.fullmatch(url)):
        return url, {}
    return found[1] + found[4], {"username": unquote(found[2]), "password": unquote(found[3] or "")}
